"""systemd's notify protocol: readiness, status and the watchdog."""

import os
import socket
import time
from collections.abc import Mapping
from contextlib import suppress


class Watchdog:
    """Silent unless systemd has named a socket in the environment."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        address = environment.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._limit_s = int(environment.get("WATCHDOG_USEC", 0)) / 1e6
        self._due = 0.0

    def feed(self) -> None:
        """Cheap enough to call at every turn of the loop."""
        if self._limit_s and (now := time.monotonic()) >= self._due:
            self._due = now + self._limit_s / 4
            self.notify("WATCHDOG=1")

    def notify(self, message: str) -> None:
        if self._address:
            # If systemd cannot be reached, its own watchdog deals with that.
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
