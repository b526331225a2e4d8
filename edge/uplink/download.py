"""A file fetched from the hub piece by piece, which goes on where it stopped after a restart."""

import hashlib
import time
from pathlib import Path

from edge.core.commands import Install
from edge.core.errors import InputError
from edge.core.messages import Fetch, Piece

_FIRST_WAIT_S = 5.0
_LONGEST_WAIT_S = 300.0


class Download:
    def __init__(self, folder: Path, order: Install) -> None:
        self._order = order
        self._path = folder / f"{order.sha256}.part"
        folder.mkdir(exist_ok=True)
        for abandoned in set(folder.iterdir()) - {self._path}:
            abandoned.unlink()
        self._path.touch()
        self._held = self._path.stat().st_size
        self._resumed = self._held > 0
        self.hurry()

    def hurry(self) -> None:
        """Ask again at once, as after a reconnection."""
        self._ask_at, self._wait_s = 0.0, _FIRST_WAIT_S

    def request(self) -> Fetch | None:
        """What to ask the hub for, if it is time to ask."""
        if time.monotonic() < self._ask_at:
            return None
        self._ask_at = time.monotonic() + self._wait_s
        self._wait_s = min(2 * self._wait_s, _LONGEST_WAIT_S)
        return Fetch(self._order.sha256, self._held)

    def take(self, piece: Piece) -> None:
        if piece.data and (piece.sha256, piece.offset) == (self._order.sha256, self._held):
            with self._path.open("ab") as file:
                self._held += file.write(piece.data)
            self.hurry()

    def content(self) -> bytes | None:
        """The whole file once it is here. `InputError` if it is not the one that was signed."""
        if self._held < self._order.size:
            return None
        content = self._path.read_bytes()
        if hashlib.sha256(content).hexdigest() == self._order.sha256:
            return content
        if not self._resumed:
            raise InputError("altered: the file is not the one that the command was signed for")
        self._path.write_bytes(b"")  # a power cut can spoil the part that was already here
        self._held, self._resumed = 0, False
        return None

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
