"""Exclusive use of a folder, which the kernel ends when the process does."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.core.errors import DeviceError


@contextmanager
def locked(folder: Path, *, wait: bool) -> Iterator[None]:
    """Lock the folder itself, so that this works on a full or read-only card too."""
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise DeviceError(f"a unit is already running on {folder}; stop it first") from None
        yield
    finally:
        os.close(handle)
