"""The sensor loop. Each state is a method that does its work and names the next.

warm-up -> reference -> ready -> measuring -> result -> measuring ...
ready, result -> reference    when the white reference has expired
any -> fault -> warm-up, reference or ready
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import get_args

from edge.core.errors import DeviceError, InputError, LactoscreenError
from edge.core.health import State
from edge.core.reading import Photo
from edge.core.record import Record, Stamped
from edge.core.wording import _
from edge.screening.screener import invalid
from edge.store.schema import StorageCode, StorageError
from edge.unit.accessories import Accessories
from edge.unit.config import UnitConfig
from edge.unit.desk import IDLE_S, Cancelled, Desk
from edge.unit.devices import Devices
from edge.unit.job import Ticket
from edge.unit.measuring import Measuring, completed, open_record
from edge.unit.recorder import Recorder
from edge.unit.reference import Reference
from edge.unit.shelf import BundleFault
from edge.unit.status import Fault
from edge.unit.upkeep import Upkeep

_RETRY_S = 3.0
_TIDY_S = 60.0
_FAULT_CODES = (*get_args(StorageCode), "bundle", "instrument")


class Machine:
    """Everything here runs on the loop's thread."""

    def __init__(
        self,
        config: UnitConfig,
        devices: Devices,
        desk: Desk,
        recorder: Recorder,
        workers: Executor,
    ) -> None:
        self._config, self._devices, self._desk, self._recorder = config, devices, desk, recorder
        self._board, self._clock = desk.board, desk.clock
        self._measuring = Measuring(config, devices, desk, recorder.journal, workers)
        self.accessories = Accessories(devices, recorder)
        self.reference = Reference(devices.spectrometer, desk, config.routine)
        self.upkeep = Upkeep(config, desk, recorder, workers)
        self.ticket: Ticket | None = None
        self._turning_away: str | None = None  # why deliveries cannot be tested just now
        self._retrying = False
        self._last_work = self._next_tidy = desk.clock.monotonic()

    def run(self) -> None:
        """Go from state to state until a request raises `Stopped`."""
        states: dict[State, Callable[[], State]] = {
            "warm-up": self._warm_up,
            "reference": self._take_reference,
            "ready": self._wait,
            "measuring": self._measure,
            "result": self._wait,
            "fault": self._recover,
        }
        state: State = "warm-up"
        while True:
            try:
                state = states[state]()
            except Cancelled:
                state = self._show(self._resume())
            except LactoscreenError as error:
                state = self._fail(error)

    def admit(self, ticket: Ticket) -> None:
        """Take a job on. A delivery that cannot be tested is recorded at once."""
        self.ticket = ticket
        self._board.show(job=ticket.job)
        self._turn_away(self._turning_away)

    def cancel(self) -> None:
        if self.ticket:
            self.end_job(None)
            status = self._board.status
            if status.state == "measuring" or (status.prompt and status.prompt.code == "sample"):
                raise Cancelled

    def renew_reference(self) -> None:
        self.reference.expire()
        self._wake()

    def end_job(self, outcome: Stamped | BaseException | None) -> None:
        ticket, self.ticket = self.ticket, None
        if ticket:
            self._board.show(job=None)
            ticket.end(outcome)

    # The states

    def _warm_up(self) -> State:
        self._show("warm-up")
        self._turning_away = _("The unit was warming up.")
        self._turn_away(self._turning_away)
        self.accessories.lamp(True)
        self._prepare()
        return self._take_reference()

    def _take_reference(self) -> State:
        if not self.reference.fresh() and (check := self.reference.renew(self._tired, self._warm)):
            self.upkeep.see(check)
            self._last_work = self._clock.monotonic()
            if self.ticket:
                self._desk.ask("sample", _("Put the dish of milk on the window."))
        self._turning_away = None
        self._doze()
        return self._show(self._resume())

    def _wait(self) -> State:
        """Ready, or showing the last result."""
        self._keep_up()
        self._doze()
        if self.ticket and self._wake():
            self._desk.pause(self._config.routine.warm_up_interval_s)
        if not self._board.status.asleep and not self.reference.fresh():
            return self._show("reference")
        if self.ticket:
            return self._show("measuring")
        self._desk.beat(IDLE_S)
        return self._board.status.state

    def _measure(self) -> State:
        assert self.ticket
        job, upkeep = self.ticket.job, self.upkeep
        self.accessories.signal(None)
        record = open_record(job, self._config, self._recorder.journal)
        serial = upkeep.seen.serial
        try:
            screener = upkeep.screener_for(job, record)
        except InputError as error:
            if job.purpose == "delivery":
                self._turn_away(str(error))
                return self._show("result")
            self.end_job(error)
            return self._show("ready")
        self.accessories.begin(record, job)
        record, raw, scans, fault = self._measuring.measure(job, record, screener, upkeep.chart)
        if isinstance(fault, StorageError):
            raise fault
        corrections = upkeep.shelf.corrections(record.milk or "", serial)
        if scans and corrections != upkeep.shelf.corrections(record.milk or "", scans[-1].serial):
            text = _("The spectrometer has changed. Measure again.")
            record = completed(record, invalid(record.sample, text))
        record.corrections = {n: c for n, c in corrections.items() if n in record.findings}
        self.accessories.end(record)
        self._conclude(record, raw, state="result", prompt=None, progress=None)
        if scans:
            upkeep.see(scans[-1])
        if fault:
            raise fault
        return "result"

    def _recover(self) -> State:
        """Try at once, which a new job waits for, and then every few seconds."""
        retry = self._clock.monotonic() + _RETRY_S * self._retrying
        while self._clock.monotonic() < retry and not self.ticket and not self._desk.for_idle:
            self._desk.beat(IDLE_S)
        try:
            self._prepare()
        except DeviceError as error:
            if not self._retrying:
                self.accessories.signal("fault")
            self._retrying = True
            return self._fail(error)
        if self._retrying:
            self.accessories.signal(None)
        self._retrying, self._turning_away = False, None
        return self._show(self._resume())

    # What the states share

    def _resume(self) -> State:
        if self._board.status.asleep or self.reference.fresh():
            return "ready"
        return "reference" if self.reference.warm else "warm-up"

    def _show(self, state: State) -> State:
        self._board.show(state=state, prompt=None, progress=None, fault=None)
        return state

    def _fail(self, error: LactoscreenError) -> State:
        code = error.code if isinstance(error, StorageError | BundleFault) else "instrument"
        if self.ticket and (
            self._board.status.state == "measuring" or self.ticket.job.purpose != "delivery"
        ):
            self.end_job(error)
        self._recorder.alert(code, str(error))
        self._board.show(state="fault", fault=Fault(code, str(error)), prompt=None, progress=None)
        self._turning_away = str(error) if self._retrying else None
        self._turn_away(str(error))
        return "fault"

    def _prepare(self) -> None:
        """Raise `DeviceError` unless all that screening needs is in order."""
        self._desk.idle()
        self._recorder.mend(self._desk.watchdog.feed)
        self._keep_up()
        devices = self._devices
        if devices.spectrometer:
            devices.spectrometer.connect()
        if devices.dish_camera and any(a.kind is Photo for a in self.upkeep.shelf.assays.values()):
            devices.dish_camera.connect()
        for code in _FAULT_CODES:
            self._recorder.clear(code)

    def _keep_up(self) -> None:
        self._desk.idle()
        self._recorder.require_sound()
        self.upkeep.recall()
        self.upkeep.restock()
        self.upkeep.review()
        self.accessories.hear_late_analyser()
        if self.ticket is None and self._clock.monotonic() >= self._next_tidy:
            self._recorder.tidy()
            self._next_tidy = self._clock.monotonic() + _TIDY_S

    def _warm(self) -> None:
        self._turning_away = None
        self._show("reference")

    def _tired(self) -> bool:
        """Asked while the unit waits for the white tile, which may be all night."""
        self._keep_up()
        self._doze()
        return self._board.status.asleep

    def _doze(self) -> None:
        """On a battery, put out the lamp when idle. It must then warm up again."""
        idle_s = 0 if self.ticket else self._clock.monotonic() - self._last_work
        tired = self._config.battery and idle_s > 60 * self._config.routine.lamp_sleep_min
        if tired and not self._board.status.asleep:
            self.accessories.lamp(False)
            self.accessories.signal(None)
            self.reference.expire(cold=True)
            self._board.show(asleep=True)

    def _wake(self) -> bool:
        self._last_work = self._clock.monotonic()
        if asleep := self._board.status.asleep:
            self._board.show(asleep=False)
            self.accessories.lamp(True)
        return asleep

    def _turn_away(self, why: str | None) -> None:
        if why and self.ticket and self.ticket.job.purpose == "delivery":
            ticket = self.ticket
            try:
                record = open_record(ticket.job, self._config, self._recorder.journal)
                self.accessories.begin(record, ticket.job)
                record = completed(record, invalid(record.sample, why, "untested"))
                record.action = None
                self.accessories.end(record)
                if self.ticket is ticket:
                    self._conclude(record, b"")
            except LactoscreenError as error:
                if self.ticket is ticket:
                    self.end_job(error)

    def _conclude(self, record: Record, raw: bytes, **shown: object) -> None:
        """Store the record, and only then show it."""
        stamped = self._recorder.store(record, raw)
        self._board.show(result=stamped, **shown)
        self.accessories.signal(record.verdict)
        self.upkeep.note(stamped)
        self._last_work = self._clock.monotonic()
        self.end_job(stamped)
        self._recorder.journal.settle()
