"""When a unit sends its health, which is also how it asks the hub for a receipt."""

import time


class Pulse:
    """Every `every_s`; and `settle_s` after there is something to confirm, doubling for as long
    as that brings nothing, so that a unit with no hub spends little of its data plan."""

    def __init__(self, every_s: float, settle_s: float) -> None:
        self._every_s, self._first_settle_s = every_s, settle_s
        self._settle_s = settle_s
        self._beaten_at = self._calm_at = time.monotonic()
        self._waiting = False
        self._urgent = True

    def hasten(self) -> None:
        self._urgent = True

    def answered(self) -> None:
        self._settle_s = self._first_settle_s

    def wait_s(self) -> float:
        due = self._beaten_at + self._every_s
        if self._waiting:
            due = min(due, self._calm_at + self._settle_s)
        return 0.0 if self._urgent else max(0.0, due - time.monotonic())

    def beat(self, *, waiting: bool) -> bool:
        """Whether to send now. `waiting` says that something is unconfirmed."""
        now = time.monotonic()
        if not self._waiting:
            self._calm_at = now
        self._waiting = waiting
        if self.wait_s() > 0:
            return False
        self._urgent = False
        self._beaten_at = self._calm_at = now
        if waiting:
            self._settle_s = min(2 * self._settle_s, self._every_s)
        return True
