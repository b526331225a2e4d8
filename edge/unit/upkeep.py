"""What a unit keeps up between samples: its bundles, its control chart and its alerts."""

from collections import deque
from concurrent.futures import Executor

from edge.core.errors import InputError
from edge.core.reading import Spectrum
from edge.core.record import Event, Record, Stamped
from edge.core.wording import _
from edge.runtimes import Runner
from edge.screening.screener import Screener
from edge.store.installed import FOLDER, Index, Installed
from edge.store.rules import shipped_rules
from edge.unit.chart import Chart, charted
from edge.unit.config import UnitConfig
from edge.unit.desk import Desk
from edge.unit.fitting import SEEN, Seen
from edge.unit.job import Job
from edge.unit.recorder import Recorder
from edge.unit.shelf import Shelf

_IN_USE = "in use"
_RECENT, _FEWEST, _TOO_ABNORMAL = 50, 20, 0.2


class Upkeep:
    """Only the loop's thread calls it. Any may read `shelf`, `seen`, `chart` and the share."""

    def __init__(
        self, config: UnitConfig, desk: Desk, recorder: Recorder, workers: Executor
    ) -> None:
        self._config, self._desk, self._recorder, self._workers = config, desk, recorder, workers
        self._started = desk.clock.monotonic()
        self._abnormal: deque[bool] = deque(maxlen=_RECENT)
        self._recalled = False
        self.installed = Installed(config.data_dir / FOLDER)
        self.vetted: dict[str, Runner] = {}  # by an install, so that the loop need not again
        self.shelf, self.seen, self.chart = Shelf(), Seen(), Chart()
        self.abnormal_share: float | None = None

    def recall(self) -> None:
        """Take up from the journal where the last run left off."""
        if not self._recalled:
            journal = self._recorder.journal
            self.seen, self.chart = Seen.recall(journal), Chart.read(journal)
            for stamped in [*journal.find(purpose="delivery", newest_first=True, limit=_RECENT)][
                ::-1
            ]:
                self.note(stamped)
            self._recalled = True

    def restock(self) -> None:
        """Change to what is installed now. Raises `BundleFault` if that does not work."""
        if self.shelf.revision == self.installed.revision():
            return
        loading = self._workers.submit(
            self.shelf.reloaded, self.installed, self._config.data_dir, self.vetted
        )
        shelf = self._desk.wait_for(loading)
        journal, index = self._recorder.journal, shelf.index
        in_use = Index(index.current, corrections=index.corrections)
        if journal.recall(_IN_USE, Index, Index()) != in_use:
            details = {
                "bundles": {slot.name: slot.sha256 for slot in index.current.bundles},
                "rules": index.current.rules,
                "corrections": index.corrections,
            }
            self._recorder.store(Event("installed", details))
            journal.remember(_IN_USE, in_use)
        self.shelf = shelf
        self._desk.board.show(
            calibrated=bool(shelf.assays), preparation=shelf.preparation(self._config.milk)
        )

    def screener_for(self, job: Job, record: Record) -> Screener:
        """Raise `InputError` if the unit cannot do this job. A check's record gets its lot."""
        rules = None
        if job.rules:
            if not (path := shipped_rules().get(job.rules)):
                raise InputError(_("There are no rules named {name}.").format(name=job.rules))
            rules = self.installed.keep_rules(path.read_bytes(), job.rules)
        screener = self.shelf.screener(record.milk or "", self.seen.serial, rules)
        if job.purpose == "check":
            record.lot = self.chart.lot_for(job)
            if not charted(screener.assays):
                raise InputError(_("A check needs a bundle that measures a quantity by spectrum."))
        elif job.purpose != "calibration":
            if self.chart.failure:
                raise InputError(_("The check sample failed, so the unit gives no verdicts."))
            if not screener.assays:
                text = _("No bundle is installed for {milk} milk. Calibrate the unit first.")
                raise InputError(text.format(milk=record.milk))
        return screener

    def see(self, scan: Spectrum) -> None:
        if (seen := Seen.of(scan)) != self.seen:
            self._recorder.journal.remember(SEEN, seen)
            self.seen = seen

    def note(self, stamped: Stamped) -> None:
        record = stamped.entry
        if isinstance(record, Record) and record.purpose == "check":
            if self.chart.failure and record.verdict == "measured" and record.lot != self.chart.lot:
                text = _("{operator} started lot {lot} after a failed check. Ask the laboratory.")
                self._recorder.alert(
                    "check-reset", text.format(operator=record.operator, lot=record.lot)
                )
            elif record.verdict == "pass":
                self._recorder.clear("check-reset")
            self.chart.note(stamped)
            self.review()
        elif isinstance(record, Record) and record.purpose == "delivery" and record.findings:
            self._abnormal.append("unfamiliar" in record.causes)
            self.abnormal_share = sum(self._abnormal) / len(self._abnormal)

    def review(self) -> None:
        """Bring the check's state and the standing alerts up to date."""
        clock, every_h, chart = self._desk.clock, self._config.routine.check_h, self.chart
        state = chart.state(clock, every_h)
        self._desk.board.show(check=state, lot=chart.lot, lot_needs=chart.needs)
        never = state == "none" and clock.monotonic() - self._started > 3600 * every_h
        self._stand("check-failed", state == "failed", chart.failure or "")
        self._stand("check-due", state == "due" or never, _("Measure the check sample."))
        self._stand(
            "abnormal-milk",
            len(self._abnormal) >= _FEWEST and (self.abnormal_share or 0) > _TOO_ABNORMAL,
            _("Much of the recent milk is unlike the calibration. Send samples to the laboratory."),
        )

    def _stand(self, code: str, holds: bool, message: str) -> None:
        if holds:
            self._recorder.alert(code, message)
        else:
            self._recorder.clear(code)
