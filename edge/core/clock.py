"""Time on a unit. A Pi's wall clock may be days out, and jumps when the network returns."""

import os
import time
from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_SYNCHRONISED = Path("/run/systemd/timesync/synchronized")


class Clock:
    """`boot` names the span within which `monotonic` readings can be compared."""

    def __init__(self) -> None:
        self.boot = _BOOT_ID.read_text()[:8] if _BOOT_ID.exists() else os.urandom(4).hex()

    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def synced(self) -> bool:
        """Whether the wall clock has been set from the network since this boot."""
        return _SYNCHRONISED.exists()
