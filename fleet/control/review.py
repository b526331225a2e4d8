"""The alerts that only the hub can raise: bias against the laboratory, and what is overdue."""

import time

import sqlalchemy as sa

from edge.core.messages import Heartbeat
from fleet.control.accuracy import Agreement, on_this_spectrometer, pairs_of
from fleet.control.laboratory import Matched
from fleet.store.schema import DAY_S, unit_days, units
from fleet.store.units import decode_heartbeat, replace_alerts

AUDIT_DAYS = 35
CHECK_DAYS = 2
CERTIFICATE_DAYS = 60

_EVERY_S = 3600
_AT_ONCE = 10


def review_due(db: sa.Connection) -> None:
    """Look at a few of the units that have sent health or had laboratory results since."""
    c, now = units.c, time.time()
    due = c.reviewed.is_(None) | (c.reviewed < c.seen) | (c.reviewed < now - _EVERY_S)
    query = sa.select(c.name, c.health).where(due, c.health.is_not(None), ~c.revoked)
    for unit, health in db.execute(query.order_by(c.reviewed.nulls_first()).limit(_AT_ONCE)).all():
        review(db, unit, decode_heartbeat(health), now)
        db.execute(sa.update(units).where(c.name == unit).values(reviewed=now))


def review(db: sa.Connection, unit: str, health: Heartbeat, now: float) -> None:
    samples = on_this_spectrometer(db, unit, health)
    replace_alerts(db, unit, "hub", "bias:", _biases(unit, health, samples))
    replace_alerts(db, unit, "hub", "overdue:", _overdue(db, unit, health, samples, now))


def _biases(unit: str, health: Heartbeat, samples: list[Matched]) -> dict[str, str]:
    found = {}
    for calibration in health.calibrations:
        for name, pairs in pairs_of(samples, calibration).items():
            if pairs and (agreement := Agreement.of(pairs)).is_biased:
                found[f"bias:{name}"] = (
                    f"{name} reads {agreement.bias:+.2f} against the laboratory on the last "
                    f"{agreement.samples} samples. Mend it with: lactoscreen fleet adjust {unit}"
                )
    return found


def _overdue(
    db: sa.Connection, unit: str, health: Heartbeat, samples: list[Matched], now: float
) -> dict[str, str]:
    found = {}
    day = unit_days.c.day
    worked = sa.select(sa.func.min(day), sa.func.max(day)).where(unit_days.c.unit == unit)
    first, last = db.execute(worked).one()
    if first is not None:
        compared = samples[0].time if samples else first * DAY_S
        if (days := last - compared // DAY_S) > AUDIT_DAYS:
            found["overdue:audit"] = (
                f"It has screened for {days:.0f} days with no laboratory result for this "
                "spectrometer. Send the audit samples that it asks for."
            )
        transferred = all(calibration.transferred for calibration in health.calibrations)
        if not (samples or transferred or health.simulated):
            found["overdue:commissioning"] = (
                f"It screens with spectrometer {health.spectrometer}, which has never been "
                "compared with the laboratory, and each reads differently. Commission it."
            )
    if health.check == "due" and (days := (health.check_age_s or 0) // DAY_S) >= CHECK_DAYS:
        found["overdue:check"] = f"Its check sample was last measured {days:.0f} days ago."
    expires = health.certificate_expires
    if expires and (days := (expires - now) // DAY_S) < CERTIFICATE_DAYS:
        found["overdue:certificate"] = (
            f"Its certificate has {max(0, days):.0f} days left. "
            f"Renew it with: lactoscreen fleet renew units {unit}"
        )
    return found
