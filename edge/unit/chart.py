"""The daily check sample and its control chart. The chart is read from the journal.

A lot's target is kept as scans, and both it and today's dish go through the bundle of the day,
so that a new bundle or correction moves neither against the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.core.clock import Clock
from edge.core.errors import InputError, UnusableReading
from edge.core.finding import Finding, Screening, Verdict
from edge.core.health import CheckState
from edge.core.reading import Reading, Spectrum
from edge.core.record import Record, Stamped
from edge.core.wording import _
from edge.screening.assay import Assay
from edge.screening.terms import term
from edge.store.journal import Journal
from edge.unit.job import Job

TARGET_DISHES = 3
_WARNING = 2 / 3  # of the action limit


@dataclass
class Chart:
    """`targets` are the records that set the lot's target. `last` is the newest that passed,
    failed or completed a target; it may be of the lot before."""

    lot: str | None = None
    targets: list[int] = field(default_factory=list)
    last: Stamped | None = None

    @classmethod
    def read(cls, journal: Journal) -> "Chart":
        chart = cls()
        for stamped in journal.find(purpose="check"):
            chart.note(stamped)
        return chart

    def note(self, stamped: Stamped) -> None:
        record = stamped.entry
        if isinstance(record, Record) and record.verdict != "invalid":
            if record.lot != self.lot:
                self.lot, self.targets = record.lot, []
            if record.verdict == "measured":
                self.targets.append(stamped.seq)
            if not self.needs:
                self.last = stamped

    @property
    def needs(self) -> int:
        """The dishes still wanted for the lot's target."""
        return max(0, TARGET_DISHES - len(self.targets)) if self.lot else 0

    @property
    def failure(self) -> str | None:
        record = self._last_record()
        return " ".join(record.reasons) if record and record.verdict == "fail" else None

    def age_s(self, clock: Clock) -> float | None:
        """`None` if there was no check, or if no clock can be trusted across the reboot since."""
        if (last := self.last) and last.boot == clock.boot:
            return clock.monotonic() - last.uptime_s
        return clock.time() - last.time if last and last.synced and clock.synced() else None

    def state(self, clock: Clock, every_h: float) -> CheckState:
        if self.last is None:
            return "none"
        if self.failure:
            return "failed"
        age_s = self.age_s(clock)
        return "passed" if age_s is not None and 0 <= age_s < 3600 * every_h else "due"

    def lot_for(self, job: Job) -> str:
        """Raise `InputError` unless the job names a lot that may be measured now."""
        lot = job.lot or self.lot
        if not lot:
            raise InputError(_("Name the lot of the check material."))
        if lot != self.lot and self.failure and not job.operator:
            raise InputError(
                _(
                    "The last check failed, and a new lot would hide a fault of the instrument. "
                    "If the old lot has spoiled, give your name to start a new one."
                )
            )
        return lot

    def judge(
        self, record: Record, scans: Sequence[Reading], assays: Sequence[Assay], journal: Journal
    ) -> Screening:
        """The action limits are the target plus and minus the bundle's 95 % half-width: past them,
        its intervals no longer hold. Two checks running past two thirds of that fail too."""
        today = _quantities(scans, assays)
        earlier = self.targets if record.lot == self.lot else []
        try:
            dishes = [_quantities(journal.readings(seq), assays) for seq in earlier] or [today]
        except UnusableReading as error:
            text = _("This lot's target does not suit the installed bundle. Start a new lot.")
            raise UnusableReading(text) from error
        setting = len(earlier) < TARGET_DISHES
        last = self._last_record()
        before = last.findings if last and last.lot == record.lot else {}
        findings, faults = {}, []
        for name, (value, limit) in today.items():
            target = float(np.mean([dish[name][0] for dish in dishes]))
            findings[name] = Finding(
                *(round(v, 4) for v in (value, target - limit, target + limit))
            )
            now, then = _position(findings[name]), _position(before.get(name))
            if abs(now) > 1 or (abs(now) > _WARNING and np.sign(now) * then > _WARNING):
                text = _(
                    "{name} of the check sample reads {value:.2f}; its target is {target:.2f}."
                )
                faults.append(text.format(name=term(name), value=value, target=target))

        verdict: Verdict = "pass"
        reasons = []
        if setting and faults:
            text = _("This dish is unlike the lot's first. Refill it, or start under a new name.")
            raise UnusableReading(f"{faults[0]} {text}")
        if setting:
            text = _("Dish {number} of {count} for the target of this lot.")
            verdict, reasons = (
                "measured",
                [text.format(number=len(earlier) + 1, count=TARGET_DISHES)],
            )
        elif faults:
            text = _("Clean the window and the tile, renew the reference and check a fresh dish.")
            verdict, reasons = "fail", [*faults, text]
        return Screening(record.sample, verdict, reasons, findings, simulated=record.simulated)

    def _last_record(self) -> Record | None:
        return self.last.entry if self.last and isinstance(self.last.entry, Record) else None


def charted(assays: Sequence[Assay]) -> list[Assay]:
    """The assays that a control chart can follow."""
    return [assay for assay in assays if assay.kind is Spectrum and assay.quantities]


def _quantities(
    scans: Sequence[Reading], assays: Sequence[Assay]
) -> dict[str, tuple[float, float]]:
    """Each quantity's value and its limit. Unfamiliar milk will do, so long as it is stable."""
    found = {}
    for assay in assays:
        outcome = assay.measure(scans)
        if outcome.unusable:
            raise UnusableReading(outcome.unusable)
        for target, *_rest in assay.quantities:
            found[target.name] = float(outcome.findings[target.name].value), target.half_width
    return found


def _position(finding: Finding | None) -> float:
    """0 on the target, and 1 or -1 on an action limit."""
    if finding is None:
        return 0.0
    low, high = finding.bounds()
    return (2 * float(finding.value) - low - high) / (high - low)
