"""Where the loop meets other threads and the operator. All of the loop's waiting is done here."""

import queue
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

from edge.core.clock import Clock
from edge.core.errors import DeviceError, LactoscreenError
from edge.core.wording import _
from edge.unit.status import Board, Prompt, PromptCode
from edge.unit.watchdog import Watchdog

T = TypeVar("T")
_Request = tuple[Callable[[], Any], "Future[Any]"]

IDLE_S = 1.0
_SLICE_S = 0.1


class Stopped(Exception):
    """The unit was asked to stop."""


class Cancelled(Exception):
    """The operator gave up the job."""


class Desk:
    """A request may raise `Stopped` or `Cancelled`, which ends whatever the loop is waiting for."""

    def __init__(self, board: Board, clock: Clock, watchdog: Watchdog) -> None:
        self.board = board
        self.clock = clock
        self.watchdog = watchdog
        self._requests: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self.for_idle: list[_Request] = []
        self._closed = False

    def request(self, action: Callable[[], T], *, idle: bool = False) -> "Future[T]":
        """Have the loop do `action`: even in mid-scan, or else when it is next `idle`.

        For any thread, and for signal handlers.
        """
        future: Future[T] = Future()
        if idle:
            self.for_idle.append((action, future))
            self.request(lambda: None)
        else:
            self._requests.put((action, future))
        if self._closed:
            self.close()
        return future

    def beat(self, wait_s: float = 0.0) -> None:
        """Feed the watchdog and serve the requests, waiting up to `wait_s` for a first."""
        while True:
            self.watchdog.feed()
            try:
                request = self._requests.get(wait_s > 0, wait_s)
            except queue.Empty:
                return
            wait_s = 0.0
            _serve(*request)

    def idle(self) -> None:
        while self.for_idle:
            _serve(*self.for_idle.pop(0))

    def wait_for(self, work: "Future[T]") -> T:
        """The result of work in another thread. Its driver or its nature must bound its time."""
        while not wait([work], _SLICE_S).done:
            self.beat()
        return work.result()

    def say(self, code: PromptCode, text: str, progress: tuple[int, int] | None = None) -> None:
        self.board.show(prompt=Prompt(code, text), progress=progress)

    def ask(
        self,
        code: PromptCode,
        text: str,
        give_up: Callable[[], bool] = bool,
        steps: tuple[str, ...] = (),
    ) -> bool:
        """Wait until the operator confirms (True), or until `give_up` says so (False)."""
        self.beat()  # an earlier press does not answer this prompt
        self.board.show(prompt=Prompt(code, text, confirm=True, steps=steps), progress=None)
        while self.asking:
            if give_up():
                self.board.show(prompt=None)
                return False
            self.beat(IDLE_S)
        return True

    @property
    def asking(self) -> bool:
        prompt = self.board.status.prompt
        return prompt is not None and prompt.confirm

    def confirm(self) -> None:
        if self.asking:
            self.board.show(prompt=None)

    def pause(self, seconds: float) -> None:
        end = self.clock.monotonic() + seconds
        while (left := end - self.clock.monotonic()) > 0:
            self.beat()
            self.clock.sleep(min(left, _SLICE_S))

    def close(self) -> None:
        """Refuse the requests that are waiting, and all later ones."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._requests.put(self.for_idle.pop())
        with suppress(queue.Empty):
            while True:
                _serve(_refuse, self._requests.get_nowait()[1])


def _serve(action: Callable[[], T], future: "Future[T]") -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(action())
        except LactoscreenError as error:
            future.set_exception(error)
        except (Stopped, Cancelled):
            future.set_exception(DeviceError(_("The unit has stopped.")))
            raise


def _refuse() -> None:
    raise DeviceError(_("The unit has stopped."))
