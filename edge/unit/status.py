"""What a unit is doing, as snapshots that any thread may read."""

import threading
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from edge.core.health import CheckState, State
from edge.core.record import Stamped
from edge.unit.job import Job

PromptCode = Literal["white", "settling", "sample", "scanning", "turn", "slide", "field"]


class Prompt(msgspec.Struct, frozen=True):
    """What the operator should do now. With `confirm`, the unit waits to be told it is done."""

    code: PromptCode
    text: str
    confirm: bool = False
    steps: tuple[str, ...] = ()


class Fault(msgspec.Struct, frozen=True):
    code: str
    message: str


class Status(msgspec.Struct, frozen=True):
    """`progress` is the readings taken and the most that may be needed.

    `preparation` holds the steps for the dish, for each milk type that has a bundle; a unit with
    none is not `calibrated`. `lot_needs` is how many more dishes set the lot's target.
    """

    version: int = 0
    state: State = "warm-up"
    prompt: Prompt | None = None
    progress: tuple[int, int] | None = None
    fault: Fault | None = None
    job: Job | None = None
    result: Stamped | None = None
    calibrated: bool = False
    preparation: dict[str, tuple[str, ...]] = {}
    check: CheckState = "none"
    lot: str | None = None
    lot_needs: int = 0
    alerts: dict[str, str] = {}
    attached: frozenset[str] = frozenset()
    asleep: bool = False


class Board:
    """The newest status. Only the loop's thread changes it."""

    def __init__(self) -> None:
        self.status = Status()
        self.watchers: list[Callable[[Status], None]] = []
        self._changed = threading.Condition()

    def show(self, **changes: Any) -> None:
        if all(getattr(self.status, name) == value for name, value in changes.items()):
            return
        with self._changed:
            status = msgspec.structs.replace(
                self.status, version=self.status.version + 1, **changes
            )
            self.status = status
            self._changed.notify_all()
        for watcher in self.watchers:
            watcher(status)

    def wait(self, version: int, timeout_s: float) -> Status:
        with self._changed:
            self._changed.wait_for(lambda: self.status.version != version, timeout_s)
            return self.status
