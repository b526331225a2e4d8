"""A unit: its loop for one thread to run, and the requests that any other may make of it."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress

from edge.core.bundle import Bundle
from edge.core.clock import Clock
from edge.core.errors import DeviceError, InputError
from edge.core.health import Health
from edge.core.record import Entry, Stamped
from edge.core.wording import _
from edge.screening.rules import Rules
from edge.store.installed import Correction, milk_key
from edge.store.lock import locked
from edge.unit.config import UnitConfig
from edge.unit.desk import Desk, Stopped
from edge.unit.devices import Devices, Hooks, open_devices
from edge.unit.fitting import Seen, vet
from edge.unit.job import Job, Ticket
from edge.unit.recorder import Recorder
from edge.unit.report import health, self_test
from edge.unit.states import Machine
from edge.unit.status import Board, Status
from edge.unit.watchdog import Watchdog

_LOW_BATTERY = "low-battery"


class Unit:
    """Holds its data folder until closed: a second unit on the same folder is refused."""

    def __init__(
        self,
        config: UnitConfig,
        clock: Clock | None = None,
        open_devices: Callable[[UnitConfig, Hooks], Devices] = open_devices,
        watchdog: Watchdog | None = None,
    ) -> None:
        self.config, self.clock = config, clock or Clock()
        self.low_battery = False
        self.is_watched: Callable[[], bool] = bool  # a panel that is open says so
        self._watchdog = watchdog or Watchdog()
        self._board = Board()
        self._desk = desk = Desk(self._board, self.clock, self._watchdog)
        self._busy = threading.Lock()
        self._armed: Job | None = None
        self.devices = open_devices(config, Hooks(desk.beat, self._press, self._battery_flat))
        self._board.show(attached=frozenset(self.devices.attached()) - {"pins"})
        with ExitStack() as held:
            held.enter_context(locked(config.data_dir, wait=False))
            self._recorder = Recorder(
                config.data_dir, self.clock, self._board, config.routine.disk_reserve_mb
            )
            self.journal = held.enter_context(self._recorder.journal)
            workers = held.enter_context(ThreadPoolExecutor(2, "worker"))
            self._machine = Machine(config, self.devices, desk, self._recorder, workers)
            self._held = held.pop_all()
        self._upkeep = self._machine.upkeep
        self.installed = self._upkeep.installed

    def __enter__(self) -> "Unit":
        return self

    def __exit__(self, *exception: object) -> None:
        self._desk.close()
        self._held.close()

    def run(self) -> None:
        """Run the loop until `stop`, or until the battery is low. It ends with all lamps out."""
        self.watch(lambda status: self._watchdog.notify(f"STATUS={status.state}"))
        self._watchdog.notify("READY=1")
        with ExitStack() as ending, suppress(Stopped):
            for device in self.devices.attached().values():
                ending.callback(device.close)
            ending.callback(self._machine.end_job, DeviceError(_("The unit has stopped.")))
            ending.callback(self._desk.close)
            ending.callback(self._watchdog.notify, "STOPPING=1")
            self._recorder.clear(_LOW_BATTERY)
            self._machine.run()

    def stop(self) -> None:
        self._desk.request(_stop)

    def measure(self, job: Job) -> "Future[Stamped]":
        """The job's record, once stored. Raises `InputError` while another job is under way."""
        if not self._busy.acquire(blocking=False):
            raise InputError(_("A test is under way. Wait for it, or cancel it."))
        self._armed = None
        ticket = Ticket(job, self._busy.release)

        def pass_on_refusal(admitted: "Future[None]") -> None:
            if refusal := admitted.exception():
                ticket.end(refusal)

        self._desk.request(lambda: self._machine.admit(ticket)).add_done_callback(pass_on_refusal)
        return ticket.future

    def arm(self, job: Job | None) -> None:
        """Choose what the start button does next, once."""
        self._armed = job

    def proceed(self) -> None:
        """The operator has done what the prompt asks."""
        self._desk.request(self._desk.confirm)

    def cancel(self) -> None:
        self._desk.request(self._machine.cancel)

    def renew_reference(self) -> None:
        self._desk.request(self._machine.renew_reference)

    def append(self, entry: Entry) -> "Future[Stamped]":
        return self._desk.request(lambda: self._recorder.store(entry))

    def alert(self, code: str, message: str) -> None:
        self._desk.request(lambda: self._recorder.alert(code, message))

    def clear_alert(self, code: str) -> None:
        self._desk.request(lambda: self._recorder.clear(code))

    def self_test(self) -> "Future[dict[str, str]]":
        """Each part's name with "ok" or its fault. It is tried between samples."""
        return self._desk.request(
            lambda: self_test(self.config, self.devices, self._recorder, self._upkeep), idle=True
        )

    def install_bundle(
        self, content: bytes, milk: str | None = None, corrections: Sequence[Correction] = ()
    ) -> Bundle:
        """Raise `InputError` or `DeviceError`, with nothing changed, if it does not suit."""
        bundle = Bundle.parse(content)
        for correction in corrections:
            self._require_attached(correction.serial)
        runner = vet(bundle, self.config, Seen.recall(self.journal), self.status().attached)
        self._upkeep.vetted = {bundle.sha256: runner}
        self.installed.add_bundle(bundle, milk, corrections)
        self._nudge()
        return bundle

    def install_rules(self, content: bytes, milk: str | None = None) -> Rules:
        rules = self.installed.add_rules(content, milk)
        self._nudge()
        return rules

    def roll_back(self) -> None:
        self.installed.roll_back()
        self._nudge()

    def correct(
        self,
        serial: str,
        target: str,
        slope: float = 1.0,
        offset: float = 0.0,
        milk: str | None = None,
    ) -> None:
        """Set a finding's correction on the attached spectrometer. It outlives the bundle."""
        self._require_attached(serial)
        slots = self.installed.selection().bundles
        if not any(slot.kind == "spectrum" and target in slot.targets for slot in slots):
            raise InputError(f"no installed bundle measures {target} from a spectrum")
        self.installed.correct(Correction(serial, target, milk_key(milk), slope, offset))
        self._nudge()

    def status(self) -> Status:
        return self._board.status

    def wait_status(self, version: int, timeout_s: float) -> Status:
        """The status, as soon as it is no longer that `version`."""
        return self._board.wait(version, timeout_s)

    def watch(self, watcher: Callable[[Status], None]) -> None:
        """Call `watcher`, which must be quick, on the loop's thread at each change."""
        self._board.watchers.append(watcher)

    def health(self) -> Health:
        return health(self.config, self._desk, self._recorder, self._machine)

    def _require_attached(self, serial: str) -> None:
        if serial != (attached := Seen.recall(self.journal).serial):
            raise InputError(f"the correction is for spectrometer {serial}, not {attached}")

    def _nudge(self) -> None:
        self._desk.request(lambda: None)

    def _press(self) -> None:
        """The button starts an armed job at any time; with no panel open, a nameless delivery."""

        def press() -> None:
            if self._desk.asking:
                self._desk.confirm()
            elif self._armed or (
                self.status().state in ("ready", "result") and not self.is_watched()
            ):
                with suppress(InputError):
                    self.measure(self._armed or Job())

        self._desk.request(press)

    def _battery_flat(self) -> None:
        self.low_battery = True
        self.alert(_LOW_BATTERY, _("The battery is low, so the unit has shut down. Charge it."))
        self.stop()


def _stop() -> None:
    raise Stopped
