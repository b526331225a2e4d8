"""What the unit's own start button does while pages are open, perhaps on several devices."""

import threading
import time

from edge.core.record import Record, Stamped
from edge.unit.job import Job
from edge.unit.loop import Unit


class Button:
    """It starts the form on the unit's own screen (device `None`) or, if that one is empty, the
    form that was typed in last. With a page open it never starts a nameless delivery."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._forms: dict[str | None, Job | None] = {}
        self._lock = threading.Lock()
        self._open_until = 0.0
        unit.is_watched = lambda: time.monotonic() < self._open_until
        unit.journal.on_append(self._forget_forms)

    def note_open_page(self, for_s: float) -> None:
        self._open_until = time.monotonic() + for_s

    def offer(self, device: str | None, job: Job | None) -> None:
        """`job` is `None` while the form holds something wrong."""
        with self._lock:
            self._forms.pop(device, None)
            self._forms[device] = job
            self._arm()

    def withdraw(self, device: str | None) -> None:
        with self._lock:
            self._forms.pop(device, None)
            self._arm()

    def _forget_forms(self, stamped: Stamped) -> None:
        """After a test, pages in view offer theirs again, and a phone in a pocket does not."""
        if isinstance(stamped.entry, Record):
            with self._lock:
                self._forms.clear()
                self._arm()

    def _arm(self) -> None:
        newest = next(reversed(self._forms.values()), None)
        self._unit.arm(self._forms.get(None, newest))
