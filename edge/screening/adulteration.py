"""Added water from solids-not-fat, and skimming from the ratio of fat to protein.

Each is the share by which a marker falls short of honest milk's. Honest milk varies, so the
interval holds that variation as well as the instrument's error.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from edge.core.finding import Z95, Baseline, Finding
from edge.core.record import LabResult, Record
from edge.screening.pooling import interval
from edge.screening.rules import Natural, Rules

WATER = "added_water_pct"
SKIMMING = "fat_removed_pct"
MINERALS_PCT = 0.72

_KNOWN_AFTER = 5  # deliveries, before a supplier's own level is used
_MEMORY = 20  # deliveries in the running mean

History = Sequence[Record | LabResult]


class Marker(NamedTuple):
    """A measured value that fraud lowers. A `relative` one's spreads are in its logarithm."""

    value: float
    half_width: float
    relative: bool

    def shifted(self, value: float, by: float) -> float:
        return value * math.exp(by) if self.relative else value + by

    def shortfall(self, mean: float, sd: float) -> Finding:
        """In percent, against honest milk of this `mean` and spread."""
        margin = math.hypot(Z95 * sd, self.half_width)
        value, low, high = (
            round(min(100.0, max(0.0, 100 * (1 - self.value / max(honest, 1e-9)))), 1)
            for honest in (mean, self.shifted(mean, -margin), self.shifted(mean, margin))
        )
        return Finding(value, low, high)


class Estimate(NamedTuple):
    """The shortfall against honest milk in `general`, and against the supplier's `own`."""

    general: Finding
    own: Finding | None
    marker: Marker
    baseline: Baseline


def solids_not_fat(findings: Mapping[str, Finding]) -> Finding | None:
    """As measured or, failing that, from protein and lactose."""
    if "snf_pct" in findings:
        return findings["snf_pct"]
    protein, lactose = _number(findings, "protein_pct"), _number(findings, "lactose_pct")
    if protein is None or lactose is None:
        return None
    return interval(protein[0] + lactose[0] + MINERALS_PCT, math.hypot(protein[1], lactose[1]))


def estimates(
    findings: Mapping[str, Finding], rules: Rules, history: History
) -> Iterator[tuple[str, Estimate]]:
    """Added water and fat removed, as far as the findings and the rules' baselines allow."""
    for name, natural in (WATER, rules.baseline.snf_pct), (SKIMMING, rules.baseline.fat_to_protein):
        if natural and (marker := _marker(name, findings)):
            yield name, _estimate(marker, natural, _baseline(name, rules, history))


def after_honest_delivery(estimate: Estimate) -> Baseline:
    """The supplier's baseline with this delivery in it.

    The level follows the mean of the first few deliveries and from then on only rises, so that
    water added little by little does not become the supplier's normal.
    """
    before = estimate.baseline
    count = before.count + 1
    recent = before.recent + (estimate.marker.value - before.recent) / min(count, _MEMORY)
    level = recent if count <= _KNOWN_AFTER else max(before.level, recent)
    return Baseline(count, round(recent, 3), round(level, 3), before.checked)


def _estimate(marker: Marker, natural: Natural, baseline: Baseline) -> Estimate:
    general = marker.shortfall(natural.mean, natural.sd)
    if baseline.checked is not None and baseline.checked < natural.mean:
        # The cleared delivery is itself one milking, measured once.
        spread = math.hypot(math.sqrt(2) * natural.supplier_sd, marker.half_width / Z95)
        general = min(general, marker.shortfall(baseline.checked, spread), key=Finding.bounds)
    own = None
    if baseline.count >= _KNOWN_AFTER:
        spread = natural.supplier_sd * math.sqrt(1 + 1 / min(baseline.count, _MEMORY))
        own = marker.shortfall(baseline.level, spread)
    return Estimate(general, own, marker, baseline)


def _baseline(name: str, rules: Rules, history: History) -> Baseline:
    """The last record's baseline, started afresh if a laboratory has since cleared a delivery.

    Only a result for the fraud itself clears one. Composition does not: a laboratory would
    confirm the low solids of watered milk too.
    """
    allowed = rules.adulterants[name].max if name in rules.adulterants else 0.0
    baseline = Baseline()
    records: dict[str, Record] = {}
    for entry in history:
        if isinstance(entry, Record):
            records[entry.sample] = entry
            baseline = entry.baseline.get(name, baseline)
        elif entry.sample in records:
            found = entry.values.get(name)
            marker = _marker(name, records[entry.sample].findings)
            if marker and isinstance(found, int | float) and found <= allowed:
                value = round(marker.value, 3)
                baseline = Baseline(1, value, value, value)
    return baseline


def _marker(name: str, findings: Mapping[str, Finding]) -> Marker | None:
    if name == WATER:
        snf = _number(findings, "snf_pct")
        return Marker(*snf, relative=False) if snf else None
    fat, protein = _number(findings, "fat_pct"), _number(findings, "protein_pct")
    if fat is None or protein is None:
        return None
    fat_pct, protein_pct = max(*fat, 0.01), max(*protein, 0.01)  # as can be told from none
    error = math.hypot(fat[1] / fat_pct, protein[1] / protein_pct)
    return Marker(fat_pct / protein_pct, error, relative=True)


def _number(findings: Mapping[str, Finding], name: str) -> tuple[float, float] | None:
    """A finding's value and half-width."""
    if name not in findings or isinstance(value := findings[name].value, str):
        return None
    low, high = findings[name].bounds()
    return value, (high - low) / 2
