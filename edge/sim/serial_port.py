"""The device's end of a serial line: a pseudo-terminal that can be unplugged."""

import os
import select
import tempfile
import tty
from contextlib import suppress
from pathlib import Path

from edge.sim.emulator import Emulator


class SerialEmulator(Emulator):
    """`port` is a link to the terminal, and outlives unplugging as a udev name does."""

    def __init__(self) -> None:
        super().__init__()
        self._folder = tempfile.TemporaryDirectory(prefix="lactoscreen-")
        self.port = str(Path(self._folder.name, "tty"))
        self._alarm, self._bell = os.pipe()
        self._ends = self._plug()

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        for end in (*self._ends, self._alarm, self._bell):
            os.close(end)
        self._folder.cleanup()

    def _wake(self) -> None:
        os.write(self._bell, b"!")

    def _plug(self) -> tuple[int, int]:
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        draft = Path(self._folder.name, "draft")
        draft.symlink_to(os.ttyname(theirs))
        draft.replace(self.port)
        return ours, theirs

    def _replug(self) -> None:
        old, self._ends = self._ends, self._plug()
        for end in old:
            os.close(end)

    def _read(self, timeout_s: float | None = None) -> bytes:
        """What the host has sent; nothing if the time runs out or the emulator is stopped."""
        ours = self._ends[0]
        if ours in select.select([ours, self._alarm], [], [], timeout_s)[0]:
            with suppress(BlockingIOError):
                return os.read(ours, 4096)
        return b""

    def _write(self, data: bytes) -> None:
        with suppress(BlockingIOError):  # what nobody reads is lost, as on a wire
            os.write(self._ends[0], data)

    def _write_reading(self, data: bytes) -> None:
        self._send_reading(data, self._write, self._replug)
