"""What the emulators share: a thread of their own, and faults to inject."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, TypeVar, get_args

Fault = Literal["split", "stray", "silence", "hang", "unplug"]
FAULTS: tuple[Fault, ...] = get_args(Fault)
STRAY = b"\xff\x00AB\xfe"

E = TypeVar("E", bound="Emulator")


class Emulator(ABC):
    """A device at the far end of a real link. It runs inside a `with` block."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self.pending: Fault | None = None

    def inject(self, fault: Fault) -> None:
        """Spoil the next reading. The device is well again afterwards.

        split: it comes in small pieces. stray: noise comes before it. silence: it never comes.
        hang: it stops halfway. unplug: the link goes away halfway.
        """
        self.pending = fault

    def __enter__(self: E) -> E:
        self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stopped.set()
        self._wake()
        self._thread.join()

    @abstractmethod
    def _serve(self) -> None:
        """Play the device until `_stopped` is set, then free the link."""

    @abstractmethod
    def _wake(self) -> None:
        """End whatever wait `_serve` is in."""

    def _send_reading(
        self, data: bytes, write: Callable[[bytes], object], unplug: Callable[[], None]
    ) -> None:
        fault, self.pending = self.pending, None
        match fault:
            case "split":
                step = 1 + len(data) // 40
                for start in range(0, len(data), step):
                    write(data[start : start + step])
                    self._stopped.wait(0.001)
            case "stray":
                write(STRAY + data)
            case "hang" | "unplug":
                write(data[: len(data) // 2])
                if fault == "unplug":
                    unplug()
            case None:
                write(data)
