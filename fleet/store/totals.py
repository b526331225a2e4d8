"""Daily totals, kept up to date behind the entries so that storing never waits for them."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from fleet.store.database import read_mark, write_mark, writing
from fleet.store.schema import DAY_S, entries, fleet_days, unit_days
from fleet.store.sums import day_of, sums

_STEP = 20_000  # entries in one transaction


def fold(engine: sa.Engine) -> bool:
    """Bring one step of new entries into the totals. False when there were none.

    Each day that they touch is summed afresh, so the order of arrival does not matter.
    """
    with engine.connect() as db:
        if _step(db) is None:
            return False
    with writing(engine) as db:
        if step := _step(db):
            first, last = step
            touched = sa.select(entries.c.unit, day_of(db)).where(entries.c.id.between(first, last))
            _total(db, {*db.execute(touched.distinct()), *_supersede(db, first, last)})
            write_mark(db, "folded", last)
    return True


def fold_all(engine: sa.Engine) -> None:
    while fold(engine):
        pass


def _step(db: sa.Connection) -> tuple[int, int] | None:
    later = sa.select(entries.c.id).where(entries.c.id > read_mark(db, "folded"))
    ids = later.order_by(entries.c.id).limit(_STEP).subquery()
    first, last = db.execute(sa.select(sa.func.min(ids.c.id), sa.func.max(ids.c.id))).one()
    return None if first is None else (first, last)


def _supersede(db: sa.Connection, first: int, last: int) -> Iterable[Any]:
    """As on the unit, a delivery's newest sound test stands, and none once it is cancelled."""
    new, test, other = (entries.alias(name) for name in ("fresh", "test", "other"))

    def of_delivery(alias: Any) -> Any:
        return (alias.c.unit == new.c.unit) & (alias.c.delivery == new.c.delivery)

    def rank(alias: Any) -> Any:
        return sa.tuple_(alias.c.verdict != "invalid", alias.c.seq)

    beaten = (
        sa.select(test.c.id)
        .select_from(new)
        .join(test, of_delivery(test))
        .join(other, of_delivery(other) & (other.c.id != test.c.id))
        .where(new.c.id.between(first, last), test.c.kind == "result")
        .where((other.c.kind == "cancel") | (other.c.kind == "result") & (rank(other) > rank(test)))
    )
    update = sa.update(entries).where(entries.c.id.in_(beaten)).values(superseded=True)
    return db.execute(update.returning(entries.c.unit, day_of(db)))


def _total(db: sa.Connection, touched: set[Any]) -> None:
    c, total = entries.c, sa.func.sum
    unit, day = sa.bindparam("of_unit", type_=sa.Text), sa.bindparam("of_day", type_=sa.Integer)
    of_day = (
        sa.select(unit, day, c.simulated, *sums())
        .where(c.unit == unit, c.time >= sa.bindparam("since"), c.time < sa.bindparam("until"))
        .where(c.purpose == "delivery", ~c.superseded)
        .group_by(c.simulated)
    )
    each = [
        {"of_unit": name, "of_day": number, "since": number * DAY_S, "until": (number + 1) * DAY_S}
        for name, number in touched
    ]
    db.execute(sa.delete(unit_days).where(unit_days.c.unit == unit, unit_days.c.day == day), each)
    db.execute(sa.insert(unit_days).from_select(list(unit_days.c), of_day), each)

    days = sorted({number for _, number in touched})
    keys = [unit_days.c.day, unit_days.c.simulated]
    columns = [total(unit_days.c[column.name]) for column in list(fleet_days.c)[len(keys) :]]
    whole = sa.select(*keys, *columns).where(unit_days.c.day.in_(days)).group_by(*keys)
    db.execute(sa.delete(fleet_days).where(fleet_days.c.day.in_(days)))
    db.execute(sa.insert(fleet_days).from_select(list(fleet_days.c), whole))
