"""Finding records among millions, newest first, with a bounded effort for each page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from fleet.store.database import is_sqlite
from fleet.store.schema import NOT_DELIVERY, entries

EXAMINED = 4000  # entries looked at for one page

Place = tuple[float, int]  # an entry's time and id
Condition = sa.ColumnElement[bool]

_c = entries.c


@dataclass(frozen=True)
class Search:
    """`None` means any. Times are from `since` up to, but without, `until`."""

    units: Sequence[str] | None = None
    supplier: str | None = None
    sample: str | None = None
    verdict: str | None = None
    purpose: str | None = None
    since: float | None = None
    until: float | None = None

    @property
    def is_rare(self) -> bool:
        """Whether it asks for a purpose that has an index."""
        return self.purpose not in (None, "delivery")


class Page(NamedTuple):
    """The search goes on from `older`, if anywhere. A short page may still have one."""

    rows: Sequence[sa.Row[Any]]
    older: Place | None


def find(db: sa.Connection, search: Search, count: int, before: Place | None = None) -> Page:
    """Up to `count` records. One index leads, and its newest entries are tried on the rest."""
    leading, others = _conditions(search)
    moment = _c.time + 0 if _must_sort(db, search) else _c.time
    bounded = moment if search.is_rare else _c.time  # or the whole fleet's checks look as good
    if search.since is not None:
        leading.append(bounded >= search.since)
    if search.until is not None:
        leading.append(bounded < search.until)
    if before:
        leading += [bounded <= before[0], (bounded < before[0]) | (_c.id < before[1])]
    newest = moment.desc()
    horizon = db.scalar(
        sa.select(_c.time).where(*leading).order_by(newest).offset(EXAMINED).limit(1)
    )
    if horizon is not None:
        leading.append(bounded >= horizon)
    query = sa.select(entries).where(*leading, *others).order_by(newest, _c.id.desc())
    rows = db.execute(query.limit(count + 1)).all()
    if len(rows) > count:
        return Page(rows[:count], (rows[count - 1].time, rows[count - 1].id))
    return Page(rows, None if horizon is None else (horizon, 0))


def find_all(engine: sa.Engine, search: Search) -> Iterator[Sequence[sa.Row[Any]]]:
    """Page after page, holding no connection while the reader takes its time."""
    before = None
    while True:
        with engine.connect() as db:
            rows, before = find(db, search, 2000, before)
        yield rows
        if before is None:
            return


def of_delivery(db: sa.Connection, unit: str, delivery: str) -> Sequence[sa.Row[Any]]:
    """Its tests, and what an operator then decided, in the journal's order."""
    query = sa.select(entries).where(_c.unit == unit, _c.delivery == delivery)
    return sorted(db.execute(query.limit(100)), key=lambda row: row.seq)


def newest_test(db: sa.Connection, unit: str, sample: str) -> sa.Row[Any] | None:
    """The newest sound test of a sample, which is the one that the laboratory's values go with."""
    this = (_c.sample == sample) & (unindexed(_c.unit) == unit) & (_c.verdict != "invalid")
    query = sa.select(entries).where(this).order_by((_c.time + 0).desc(), _c.seq.desc())
    return db.execute(query.limit(1)).first()


def unindexed(column: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    """The same text, as an expression for which the database will try no index."""
    return column.concat(sa.literal_column("''", sa.Text))


def _must_sort(db: sa.Connection, search: Search) -> bool:
    """Whether the leading index does not give the order of time. A planner that is asked for
    that order would then walk the whole fleet's entries in search of a few."""
    several = len(search.units or ()) > 1
    return search.sample is not None or (several and (search.is_rare or not is_sqlite(db)))


def _conditions(search: Search) -> tuple[list[Condition], list[Condition]]:
    """Those that one index answers, and the others."""
    asked: dict[str, Sequence[str | None] | None] = {
        "sample": [search.sample],
        "unit": search.units,
        "supplier": [search.supplier],
        "purpose": [search.purpose],
        "verdict": [search.verdict],
    }
    wanted = {name: values for name, values in asked.items() if values not in (None, [None])}
    lead = [name for name in wanted if name != "purpose" or search.is_rare][:1]
    if search.is_rare and lead == ["unit"]:
        lead.append("purpose")
    leading: list[Condition] = [NOT_DELIVERY] if "purpose" in lead else []
    others = [_c.kind == "result"]
    for name, values in wanted.items():
        assert values is not None
        column, among = (_c[name], leading) if name in lead else (unindexed(_c[name]), others)
        among.append(column == values[0] if len(values) == 1 else column.in_(values))
    return leading, others
