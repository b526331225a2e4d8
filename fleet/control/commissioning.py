"""Bringing each spectrometer into line with the laboratory, and proving that it is."""

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from edge.core.adjustment import fit_adjustment
from edge.core.commands import Adjust
from edge.core.messages import Calibration, Heartbeat
from edge.core.reading import Spectrum
from edge.screening.assay import Assay
from edge.store.installed import milk_key
from fleet.control.accuracy import (
    FEWEST,
    IDENTITY,
    SAMPLES,
    Agreement,
    Pair,
    on_this_spectrometer,
    pair_of,
    pairs_of,
)
from fleet.control.dispatch import UNDER_WAY
from fleet.store.files import load_readings
from fleet.store.schema import commands
from fleet.store.units import replace_alerts

ACCEPTED, NOT_ACCEPTED = "accepted", "not accepted"


class Comparison(NamedTuple):
    """One quantity of one unit. `agreement` is `None` where no sample has a value for it."""

    target: str
    agreement: Agreement | None
    outcome: str
    adjust: Adjust | None = None


def adjustments(
    db: sa.Connection, unit: str, health: Heartbeat, last: int, *, with_slope: bool
) -> Iterator[Comparison]:
    """From the newest `last` laboratory samples, a new correction wherever one is significant."""
    samples = on_this_spectrometer(db, unit, health)
    c = commands.c
    changing = _is_pending(
        db, unit, c.summary.startswith("install bundle") | (c.action == "roll-back")
    )
    for calibration in health.calibrations:
        for name, pairs in pairs_of(samples, calibration, last).items():
            agreement = Agreement.of(pairs) if pairs else None
            if changing:  # a correction fitted for this bundle would be applied to the next
                yield Comparison(
                    name, agreement, "its bundle is about to change; adjust after that"
                )
            elif len(pairs) < FEWEST:
                yield Comparison(name, agreement, f"needs {FEWEST} audit or calibration samples")
            elif health.spectrometer is None:
                yield Comparison(name, agreement, "the spectrometer has no serial number")
            elif (change := _fit(pairs, slope=with_slope)) == IDENTITY:
                yield Comparison(name, agreement, "no significant bias")
            else:
                slope, offset = calibration.corrections[name]
                both = round(change[0] * slope, 5), round(change[0] * offset + change[1], 5)
                adjust = Adjust(health.spectrometer, name, *both, calibration.milk or None)
                yield Comparison(name, agreement, "adjusted", adjust)


def acceptance(db: sa.Connection, unit: str, health: Heartbeat) -> list[Comparison]:
    """Judge a unit on samples that played no part in its corrections, and alert if it fails."""
    samples, found = on_this_spectrometer(db, unit, health), []
    pending = _is_pending(db, unit, commands.c.action == "adjust")
    for calibration in health.calibrations:
        fresh = [m for m in samples if _was_corrected_as_now(m.record.corrections, calibration)]
        for name, pairs in pairs_of([] if pending else fresh, calibration).items():
            agreement = Agreement.of(pairs) if pairs else None
            if agreement is None or len(pairs) < SAMPLES:
                outcome = f"needs {SAMPLES} samples measured since the last adjustment"
            else:
                outcome = ACCEPTED if agreement.rmsep <= agreement.limit else NOT_ACCEPTED
            found.append(Comparison(name, agreement, outcome))
    for one in found:
        if one.agreement and one.outcome in (ACCEPTED, NOT_ACCEPTED):
            code = f"not-accepted:{one.target}"
            text = (
                f"{one.target} failed its acceptance: RMSEP {one.agreement.rmsep:.3f}, "
                f"limit {one.agreement.limit:.3f}."
            )
            replace_alerts(db, unit, "hub", code, {} if one.outcome == ACCEPTED else {code: text})
    return found


def refitted(
    db: sa.Connection, unit: str, health: Heartbeat, assay: Assay, milk: str
) -> list[Adjust]:
    """The unit's corrections for a new bundle, from the scans of its laboratory samples.

    Each calibration has its own bias on a given spectrometer. Where the scans are too few, the
    unit keeps the correction that it has, unless the bundle was made for this spectrometer.
    """
    if health.spectrometer is None:
        return []
    pairs: dict[str, list[Pair]] = {target.name: [] for target, *_ in assay.quantities}
    for match in on_this_spectrometer(db, unit, health):
        if all(len(found) >= SAMPLES for found in pairs.values()):
            break
        if milk in ("", milk_key(match.record.milk)):
            readings = load_readings(db, unit, match.journal, match.seq)
            findings = assay.measure(r for r in readings if isinstance(r, Spectrum)).findings
            for name, found in pairs.items():
                if pair := pair_of(findings.get(name), match.values.get(name)):
                    found.append(pair)
    fits = {name: _fit(found[:SAMPLES]) for name, found in pairs.items() if len(found) >= FEWEST}
    if assay.manifest.serial:
        fits = dict.fromkeys(pairs, IDENTITY) | fits
    return [Adjust(health.spectrometer, name, *fit, milk or None) for name, fit in fits.items()]


def _is_pending(db: sa.Connection, unit: str, which: sa.ColumnElement[bool]) -> bool:
    c = commands.c
    next_up = c.state.in_(["queued", *UNDER_WAY])
    return db.scalar(sa.select(c.id).where(c.unit == unit, next_up, which)) is not None


def _fit(pairs: Sequence[Pair], *, slope: bool = False) -> tuple[float, float]:
    """Ordinary milk varies so little that it suggests a slope under 1 where there is none, and
    that would hide added water. So a slope is fitted only on request."""
    ours, laboratory, _ = zip(*pairs, strict=True)
    # The claimed error allows for all kinds of milk, and would hide a bias that these pairs prove.
    spread = statistics.stdev(pair.ours - pair.laboratory for pair in pairs)
    sep = min(spread, Agreement.of(pairs).claimed)
    fit = fit_adjustment(ours, laboratory, slope=slope, sep=sep)
    return round(fit.slope, 5), round(fit.offset, 5)


def _was_corrected_as_now(used: dict[str, tuple[float, float]], now: Calibration) -> bool:
    return all(
        used.get(name, IDENTITY) == correction for name, correction in now.corrections.items()
    )
