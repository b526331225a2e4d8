"""How entries are added up, for the daily totals and for totals on request."""

from typing import Any

import sqlalchemy as sa

from edge.core.finding import VERDICTS
from fleet.store.database import is_sqlite
from fleet.store.schema import DAY_S, QUANTITIES, entries


def day_of(db: sa.Connection) -> sa.ColumnElement[int]:
    """An entry's UTC day since 1970."""
    days = entries.c.time.op("/")(sa.literal_column(str(DAY_S)))
    return sa.cast(days if is_sqlite(db) else sa.func.floor(days), sa.Integer)


def sums() -> list[sa.ColumnElement[Any]]:
    """The daily totals' columns after their key, in order."""
    c, count, total = entries.c, sa.func.count, sa.func.sum
    return [
        *(count().filter(c.verdict == verdict) for verdict in VERDICTS),
        sa.func.coalesce(total(c.quantity_kg), 0),
        *(count(c[name]) for name in QUANTITIES),
        *(sa.func.coalesce(total(c[name]), 0) for name in QUANTITIES),
    ]
