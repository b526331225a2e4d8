"""How a unit's values compare with the laboratory's, as it would report them now."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from edge.core.finding import Z95, Finding
from edge.core.health import Health
from edge.core.messages import Calibration
from fleet.control.laboratory import Matched, matches

SAMPLES = 10  # for a correction, and again for an acceptance
FEWEST = 5
IDENTITY = (1.0, 0.0)

_LOOKED_AT = 400  # of a unit's newest laboratory samples


class Pair(NamedTuple):
    """`sd` is the standard error that the unit's own interval claims."""

    ours: float
    laboratory: float
    sd: float


class Agreement(NamedTuple):
    samples: int
    bias: float
    rmsep: float
    claimed: float

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Agreement":
        count = len(pairs)
        errors = [pair.ours - pair.laboratory for pair in pairs]
        rms = [math.hypot(*values) / count**0.5 for values in (errors, [p.sd for p in pairs])]
        return cls(count, sum(errors) / count, *rms)

    @property
    def limit(self) -> float:
        """The RMSEP that a unit as good as its claim stays under 199 times in 200: ISO 12099's
        chi-squared test, at a level that suits hundreds of units. Its correction, a mean of
        `SAMPLES` errors, adds to the variance."""
        from scipy.special import chdtri

        ratio = (1 + 1 / SAMPLES) * chdtri(self.samples, 0.005) / self.samples
        return float(self.claimed * math.sqrt(ratio))

    @property
    def is_biased(self) -> bool:
        """Whether the bias exceeds the claimed error, and is more than one wild value or chance."""
        if self.samples < FEWEST or abs(self.bias) <= self.claimed:
            return False
        scatter = (self.rmsep - self.bias) * (self.rmsep + self.bias)  # ** raises on overflow
        spread = math.sqrt(max(0.0, scatter) / (self.samples - 1))
        return abs(self.bias) > 3 * max(spread, self.claimed / self.samples**0.5)


def on_this_spectrometer(db: sa.Connection, unit: str, health: Health) -> list[Matched]:
    """Its audit and calibration samples, newest first.

    One that went to the laboratory because of what the unit read errs one way more often than
    the other, and would show a bias where there is none.
    """
    return [
        match
        for match in matches(db, unit, _LOOKED_AT)
        if match.record.spectrometer == health.spectrometer
        and (match.record.audit or match.record.purpose == "calibration")
    ]


def pairs_of(
    samples: Iterable[Matched], calibration: Calibration, last: int = SAMPLES
) -> dict[str, list[Pair]]:
    """By quantity, the first `last` samples that this bundle measured, corrected as it is now."""
    pairs: dict[str, list[Pair]] = {name: [] for name in calibration.corrections}
    for match in samples:
        record = match.record
        if not any(map(calibration.sha256.startswith, record.bundles.values())):
            continue
        for name, (slope, offset) in calibration.corrections.items():
            old_slope, old_offset = record.corrections.get(name, IDENTITY)
            if old_slope and (pair := pair_of(record.findings.get(name), match.values.get(name))):
                ours = slope * (pair.ours - old_offset) / old_slope + offset
                pairs[name].append(pair._replace(ours=ours))
    return {name: found[:last] for name, found in pairs.items()}


def pair_of(finding: Finding | None, known: object) -> Pair | None:
    match finding, known:
        case Finding(float(value), float(low), float(high)), float(laboratory):
            return Pair(value, laboratory, (high - low) / 2 / Z95)
    return None
