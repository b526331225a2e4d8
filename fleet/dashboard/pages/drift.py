"""Units whose readings have moved while the rest of the fleet's have not."""

from statistics import median
from typing import NamedTuple

from flask import Blueprint, render_template

from fleet.dashboard import asked
from fleet.dashboard.asked import database
from fleet.dashboard.attention import Standing, standings
from fleet.dashboard.pages.milk import chosen_data
from fleet.store import trends
from fleet.store.trends import Totals

pages = Blueprint("drift", __name__)

WATCHED = ("fat_pct", "protein_pct", "snf_pct")
RECENT_DAYS, EARLIER_DAYS = 7, 21
FEWEST = 30  # deliveries in each period

_FEWEST_UNITS = 3  # whose median can stand for the season


class Shifted(NamedTuple):
    unit: Standing
    deliveries: int
    shifts: dict[str, float]

    @property
    def largest(self) -> float:
        return max(map(abs, self.shifts.values()), default=-1)


@pages.get("/drift")
def ranking() -> str:
    db, end = database(), asked.period().stop
    days = range(end - RECENT_DAYS, end)
    daily = trends.by_day(db, days, None)
    simulated = chosen_data(daily)
    recent = trends.by_unit(db, days, simulated)
    earlier = trends.by_unit(db, range(days.start - EARLIER_DAYS, days.start), simulated)
    moved = {name: _shifts(earlier, recent, name) for name in WATCHED}
    rows = [
        Shifted(
            unit,
            recent[unit.name].count if unit.name in recent else 0,
            {name: shifts[unit.name] for name, shifts in moved.items() if unit.name in shifts},
        )
        for unit in standings(db)
        if unit.link != "revoked"
    ]
    return render_template(
        "drift.html",
        listed=asked.one_page(sorted(rows, key=lambda row: -row.largest)),
        daily=daily,
        simulated=simulated,
        watched=WATCHED,
        recent_days=RECENT_DAYS,
        earlier_days=EARLIER_DAYS,
        fewest=FEWEST,
    )


def _shifts(earlier: dict[str, Totals], recent: dict[str, Totals], name: str) -> dict[str, float]:
    """By unit: the change in its mean, less the change that the typical unit saw."""
    changes = {}
    for unit in earlier.keys() & recent.keys():
        before, now = earlier[unit].mean(name, FEWEST), recent[unit].mean(name, FEWEST)
        if before is not None and now is not None:
            changes[unit] = now - before
    season = median(changes.values()) if len(changes) >= _FEWEST_UNITS else 0
    return {unit: change - season for unit, change in changes.items()}
