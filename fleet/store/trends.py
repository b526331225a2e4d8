"""Deliveries added up by day, unit or supplier. Simulated ones are never added to measured ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from edge.core.finding import VERDICTS
from fleet.store.database import is_sqlite
from fleet.store.schema import DAY_S, entries, fleet_days, unit_days, units
from fleet.store.search import unindexed
from fleet.store.sums import day_of, sums

_SUMMED = [column.name for column in fleet_days.c if not column.primary_key]


@dataclass(frozen=True)
class Totals:
    """`sums` has the columns of the daily totals."""

    sums: Mapping[str, float]

    @property
    def verdicts(self) -> dict[str, int]:
        return {verdict: int(self.sums[f"n_{verdict}"]) for verdict in reversed(VERDICTS)}

    @property
    def count(self) -> int:
        return sum(self.verdicts.values())

    def share(self, *verdicts: str) -> float:
        return sum(self.sums[f"n_{verdict}"] for verdict in verdicts) / (self.count or 1)

    def mean(self, name: str, fewest: int = 1) -> float | None:
        """Of a finding in `QUANTITIES`, a delivery counting once whatever its weight."""
        count = self.sums[f"n_{name}"]
        return self.sums[f"sum_{name}"] / count if count >= fewest else None

    @classmethod
    def of(cls, parts: Sequence["Totals"]) -> "Totals":
        return cls({name: sum(part.sums[name] for part in parts) for name in _SUMMED})


# By whether the deliveries were simulated, then by what was grouped on.
Grouped = dict[bool, dict[Any, Totals]]


def sites(db: sa.Connection) -> dict[str, str]:
    """By unit. One that names no site is a site by itself."""
    found = db.execute(sa.select(units.c.name, units.c.site))
    return {name: site or name for name, site in found}


def by_day(
    db: sa.Connection, days: range, names: Sequence[str] | None, supplier: str | None = None
) -> Grouped:
    """Of these units, or of all. Days count from 1970, in UTC."""
    if names is not None and supplier is not None:
        return _of_entries(db, day_of(db), _of_supplier(db, days, names, supplier))
    if names is None:
        return _of_days(db, fleet_days, fleet_days.c.day, days)
    # The primary key is the way to a few units' days, whatever the planner thinks.
    return _of_days(db, unit_days, unit_days.c.day + 0, days, unit_days.c.unit.in_(names))


def by_unit(db: sa.Connection, days: range, simulated: bool) -> dict[str, Totals]:
    """Unit after unit along the primary key, which takes no sorting."""
    c = unit_days.c
    query = sa.select(c.unit, *(sa.func.sum(c[name]) for name in _SUMMED)).where(
        c.unit.in_(sa.select(units.c.name)),
        c.day.between(days.start, days.stop - 1),
        c.simulated == simulated,
    )
    return {row[0]: _totals(row[1:]) for row in db.execute(query.group_by(c.unit))}


def by_site(db: sa.Connection, days: range, simulated: bool) -> dict[str, Totals]:
    site_of, parts = sites(db), defaultdict(list)
    for unit, totals in by_unit(db, days, simulated).items():
        parts[site_of.get(unit, unit)].append(totals)
    return {site: Totals.of(found) for site, found in parts.items()}


def by_supplier(db: sa.Connection, days: range, names: Sequence[str]) -> Grouped:
    return _of_entries(db, unindexed(entries.c.supplier), entries.c.unit.in_(names) & _during(days))


def _during(days: range) -> sa.ColumnElement[bool]:
    return (entries.c.time >= days.start * DAY_S) & (entries.c.time < days.stop * DAY_S)


def _of_supplier(
    db: sa.Connection, days: range, names: Sequence[str], supplier: str
) -> sa.ColumnElement[bool]:
    both = (
        entries.c.unit.in_(names) & _during(days),
        (entries.c.supplier == supplier) & _during(days),
    )
    if not is_sqlite(db):
        return sa.and_(*both)
    # SQLite would follow one index and read every row on it. This reads only the two indexes.
    return entries.c.id.in_(sa.intersect(*(sa.select(entries.c.id).where(each) for each in both)))


def _of_days(
    db: sa.Connection,
    table: sa.Table,
    key: sa.ColumnElement[Any],
    days: range,
    *conditions: sa.ColumnElement[bool],
) -> Grouped:
    added = [sa.func.sum(table.c[name]) for name in _SUMMED]
    query = sa.select(table.c.simulated, key.label("grouped"), *added)
    return _grouped(db, query.where(table.c.day.between(days.start, days.stop - 1), *conditions))


def _of_entries(
    db: sa.Connection, key: sa.ColumnElement[Any], which: sa.ColumnElement[bool]
) -> Grouped:
    c = entries.c
    query = sa.select(c.simulated, key.label("grouped"), *sums())
    return _grouped(db, query.where(which, unindexed(c.purpose) == "delivery", ~c.superseded))


def _grouped(db: sa.Connection, query: sa.Select[Any]) -> Grouped:
    found: Grouped = {False: {}, True: {}}
    for row in db.execute(query.group_by("grouped", "simulated")):
        found[row.simulated][row.grouped] = _totals(row[2:])
    return found


def _totals(values: Sequence[float]) -> Totals:
    return Totals(dict(zip(_SUMMED, values, strict=True)))
