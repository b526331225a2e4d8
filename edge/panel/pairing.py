"""Letting a phone in: it gives a code that only the unit itself shows, and keeps a token."""

import hashlib
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path

from edge.core.atomic import write_atomically

CODE_LIFE_S = 300
ATTEMPTS = 5


def token_hash(token: str) -> str:
    """What is stored of a token, so that a copy of the store lets nobody in."""
    return hashlib.sha256(token.encode()).hexdigest()


class Pairing:
    """A code serves once, and lapses after five minutes or five wrong tries."""

    def __init__(self, data_dir: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._path = data_dir / "paired.txt"
        self._clock = clock
        self._lock = threading.Lock()
        self._hashes = set(self._path.read_bytes().split()) if self._path.exists() else set()
        self._code = ""
        self._expiry = 0.0
        self._attempts_left = 0

    def __len__(self) -> int:
        return len(self._hashes)

    def offer(self) -> str:
        with self._lock:
            self._code = f"{secrets.randbelow(10**6):06d}"
            self._expiry = self._clock() + CODE_LIFE_S
            self._attempts_left = ATTEMPTS
            return self._code

    def redeem(self, code: str) -> str | None:
        """The new device's token, if `code` is the one on offer."""
        with self._lock:
            self._attempts_left -= 1
            if self._attempts_left < 0 or self._clock() > self._expiry:
                return None
            if not secrets.compare_digest("".join(code.split()).encode(), self._code.encode()):
                return None
            self._attempts_left = 0
            token = secrets.token_urlsafe(32)
            self._keep(self._hashes | {token_hash(token).encode()})
            return token

    def knows(self, token: str) -> bool:
        return token_hash(token).encode() in self._hashes

    def forget_all(self) -> None:
        with self._lock:
            self._keep(set())

    def _keep(self, hashes: set[bytes]) -> None:
        write_atomically(self._path, b"\n".join(sorted(hashes)), mode=0o600)
        self._hashes = hashes
