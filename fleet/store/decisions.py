"""What operators decided about deliveries, beside what their tests found."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from edge.core.record import Cancellation, Override
from fleet.store.entries import decode_entry
from fleet.store.schema import entries

Decision = Override | Cancellation


def decisions(db: sa.Connection, tests: Sequence[sa.Row[Any]]) -> dict[int, Decision]:
    """By a test's id, the one that stands. As on the unit, a sound retest ends an override."""
    test, decided = entries.alias("test").c, entries.alias("decided").c
    stands = ~test.superseded & ((decided.seq > test.seq) | (test.verdict == "invalid"))
    query = sa.select(test.id, decided.kind, decided.body).where(
        test.id.in_([row.id for row in tests]),
        (decided.unit == test.unit) & (decided.delivery == test.delivery),
        (decided.kind == "cancel") | (decided.kind == "override") & stands,
    )
    found: dict[int, Decision] = {}
    for number, kind, body in db.execute(query.order_by(decided.kind == "cancel", decided.seq)):
        if isinstance(entry := decode_entry(kind, body), Decision):
            found[number] = entry
    return found
