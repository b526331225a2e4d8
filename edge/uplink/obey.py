"""Carrying out commands, one at a time, and reporting how each stands."""

import logging
import threading
from collections import deque
from collections.abc import Callable

import msgspec

from edge.core import commands
from edge.core.commands import Install, SignedCommand
from edge.core.errors import DeviceError, InputError, LactoscreenError
from edge.core.messages import Piece, Report, topic
from edge.store.installed import Correction, milk_key
from edge.unit.loop import Unit
from edge.uplink.credentials import Credentials
from edge.uplink.download import Download
from edge.uplink.link import Link
from edge.uplink.orders import Order, Orders
from edge.uplink.readings import Readings

_log = logging.getLogger(__name__)


class _Named(msgspec.Struct):
    id: str


class Obeyer:
    """Lives in the uplink's thread. The work itself, which may take minutes, has its own."""

    def __init__(
        self, unit: Unit, credentials: Credentials, readings: Readings, wake: Callable[[], None]
    ) -> None:
        self._unit, self._credentials, self._readings = unit, credentials, readings
        self._wake = wake
        self.orders = Orders(unit.config.unit, unit.journal, unit.clock, credentials)
        self._reports: deque[Report] = deque()
        self._current: Order | None = None
        self._download: Download | None = None
        self._working = False
        self._outcome: Report | None = None

    def receive(self, signed: SignedCommand) -> None:
        if self._current and self._current.digest == signed.digest:
            self._reports.append(self._current.report("running" if self._working else "fetching"))
            if self._download:
                self._download.hurry()
            return
        logged = self.orders.logged(signed.digest)
        if logged and logged.report.state != "running":
            self._reports.append(logged.report)
            if not signed.again:
                self._refuse(signed, "replayed: this command was already dealt with")
            return
        try:
            order = self.orders.check(signed)
        except InputError as error:
            self._refuse(signed, str(error))
            return
        if self._working or self._outcome:
            return  # the hub asks again
        self._current, self._download = order, None
        changes = isinstance(order.command.do, Install | commands.RollBack)
        if changes and logged and logged.before != self._unit.installed.index().current:
            self._outcome = order.report("done")  # power was lost just before this was logged
        else:
            self._guarded(order, lambda: self._begin(order))

    def take(self, piece: Piece) -> None:
        if (download := self._download) and self._current and not self._working:
            self._guarded(self._current, lambda: download.take(piece))

    def advance(self, link: Link) -> bool:
        """Move the present command on. True when one has just ended."""
        name, order = self._unit.config.unit, self._current
        if order and (download := self._download) and not (self._working or self._outcome):
            self._guarded(order, lambda: self._install_when_whole(order, download))
            if not (self._working or self._outcome) and (fetch := download.request()):
                link.publish(topic(name, "fetch"), fetch)
        if ended := self._outcome:
            assert order is not None
            self._finish(order, ended)
        while self._reports:
            link.publish(topic(name, "report"), self._reports.popleft())
        return ended is not None

    def _begin(self, order: Order) -> None:
        action = order.command.do
        if isinstance(action, Install):
            self._download = Download(self._unit.config.data_dir / "downloads", action)
            self._reports.append(order.report("fetching"))
        elif isinstance(action, commands.SendReadings):
            self._outcome = order.report("done", self._send_readings(action.seqs))
        else:
            self._start(order, b"")

    def _install_when_whole(self, order: Order, download: Download) -> None:
        self.orders.check_time(order)
        if (content := download.content()) is not None:
            self._start(order, content)

    def _start(self, order: Order, content: bytes) -> None:
        running = order.report("running")
        self.orders.record(order, running, self._unit.installed.index().current)
        self._working = True
        self._reports.append(running)

        def work() -> None:
            self._guarded(order, lambda: self._perform(order, content))
            self._wake()

        threading.Thread(target=work, name="command", daemon=True).start()

    def _perform(self, order: Order, content: bytes) -> None:
        unit, action = self._unit, order.command.do
        match action:
            case Install(what="bundle"):
                corrections = [
                    Correction(c.spectrometer, c.target, milk_key(c.milk), c.slope, c.offset)
                    for c in action.corrections
                ]
                unit.install_bundle(content, action.milk, corrections)
            case Install():
                unit.install_rules(content, action.milk)
            case commands.Adjust():
                unit.correct(
                    action.spectrometer, action.target, action.slope, action.offset, action.milk
                )
            case commands.RollBack():
                unit.roll_back()
            case commands.SelfTest():
                parts = unit.self_test().result()
                if faults := [f"{part}: {fault}" for part, fault in parts.items() if fault != "ok"]:
                    raise DeviceError("; ".join(faults))
            case commands.Trust():
                self._credentials.trust(action.public_key)
            case commands.Renew():
                self._credentials.renew(action.certificate, action.authority)
        self._outcome = order.report("done")

    def _send_readings(self, seqs: tuple[int, ...]) -> str:
        kept = [seq for seq in seqs if self._unit.journal.raw(seq) is not None]
        if not kept:
            raise InputError("the unit has no raw readings for that record; they may be pruned")
        self._readings.want(kept)
        self._readings.save()
        return f"{len(kept)} of {len(seqs)} records still have their readings"

    def _guarded(self, order: Order, step: Callable[[], None]) -> None:
        try:
            step()
        except InputError as error:
            self._outcome = order.report("refused", str(error))
        except Exception as error:
            if not isinstance(error, LactoscreenError | OSError):
                _log.exception("command %s failed", order.command.id)
            self._outcome = order.report("failed", str(error) or type(error).__name__)

    def _finish(self, order: Order, outcome: Report) -> None:
        download, self._download = self._download, None
        self._current, self._outcome, self._working = None, None, False
        self._reports.append(outcome)
        try:
            self.orders.record(order, outcome)
            if download:
                download.discard()
        except OSError as error:
            _log.warning("cannot log command %s: %s", order.command.id, error)

    def _refuse(self, signed: SignedCommand, reason: str) -> None:
        try:
            name = msgspec.json.decode(signed.command, type=_Named).id[:64]
        except (msgspec.DecodeError, RecursionError):
            name = ""
        _log.warning("refused command %r: %s", name, reason)
        self._reports.append(Report(name, signed.digest, "refused", reason))
