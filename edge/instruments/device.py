"""What all drivers share: deadlines, a heartbeat while waiting, and reconnection."""

import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from edge.core.errors import DeviceError, UnusableReading
from edge.core.wording import _

Heartbeat = Callable[[], None]
BEAT_S = 0.2

D = TypeVar("D", bound="Device")


def no_heartbeat() -> None:
    """For a caller that has no watchdog to feed."""


class Deadline:
    """A limit on waiting, which is done in slices with a heartbeat before each."""

    def __init__(self, seconds: float, heartbeat: Heartbeat) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds
        self._heartbeat = heartbeat

    def slice_s(self) -> float:
        """How long the next wait may block. Raises `TimeoutError` once the time is up."""
        self._heartbeat()
        left = self._end - time.monotonic()
        if left <= 0:
            raise TimeoutError(_("no answer within {seconds:.3g} s").format(seconds=self._seconds))
        return min(left, BEAT_S)

    def pause(self, seconds: float) -> None:
        time.sleep(min(seconds, self.slice_s()))

    def receive(self, link: socket.socket, size: int) -> bytearray:
        """Exactly `size` bytes, in however many pieces they come."""
        received = bytearray(size)
        room = memoryview(received)
        while room:
            link.settimeout(self.slice_s())
            with suppress(TimeoutError):
                if not (count := link.recv_into(room)):
                    raise OSError(_("it closed the connection"))
                room = room[count:]
        return received


class Device(ABC):
    """An instrument that connects when it is first used, and again after any fault.

    A driver raises a plain `OSError` that says what went wrong. It reaches the caller as a
    `DeviceError` that also names the device and the remedy.
    """

    def __init__(self, name: str, heartbeat: Heartbeat = no_heartbeat) -> None:
        self.name = name
        self._heartbeat = heartbeat
        self._connected = False

    def connect(self) -> None:
        with self._talking():
            pass

    def close(self) -> None:
        self._connected = False
        self._release()

    def __enter__(self: D) -> D:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @abstractmethod
    def _open(self) -> None:
        """Reach the device and set it up."""

    @abstractmethod
    def _release(self) -> None:
        """Free whatever `_open` took, however far it got."""

    @abstractmethod
    def _remedy(self) -> str:
        """What to try after a fault."""

    def _alive(self) -> bool:
        """False if the link is known to have gone while it lay idle."""
        return True

    def _deadline(self, seconds: float) -> Deadline:
        return Deadline(seconds, self._heartbeat)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """One exchange. If it breaks off, so does the link: a late reply must reach nobody."""
        try:
            if self._connected and not self._alive():
                self.close()
            if not self._connected:
                self._open()
                self._connected = True
            yield
        except UnusableReading:
            raise
        except BaseException as error:
            self.close()
            if isinstance(error, OSError) and not isinstance(error, DeviceError):
                fault = error.strerror or str(error)
                raise DeviceError(f"{self.name}: {fault}. {self._remedy()}") from error
            raise
