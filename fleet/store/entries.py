"""Storing journal entries, each once, and finding which are still missing."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast, get_args

import msgspec
import sqlalchemy as sa

from edge.core.messages import ENTRIES, delivery_of
from edge.core.record import Entry, Record
from fleet.store.database import insert, is_sqlite
from fleet.store.schema import clashes, entries

# The values of a row, in the table's order. It begins with the key and ends with the body.
COLUMNS = [column.name for column in entries.c if column.name not in ("id", "superseded")]
Row = tuple[Any, ...]

_KINDS = {kind.__struct_config__.tag: kind for kind in get_args(Entry)}


def decode_entry(kind: str, body: bytes) -> Entry:
    """A message names a bundle only by the start of its SHA-256, so that is its name here too."""
    message, plain = msgspec.json.decode(body, type=ENTRIES[kind]), _KINDS[kind]
    fields = {name: getattr(message, name) for name in plain.__struct_fields__}
    if isinstance(message, Record):
        fields["delivery"] = delivery_of(message)
        fields["bundles"] = {sha256: sha256 for sha256 in message.bundles}
    return cast(Entry, plain(**fields))


def decode_record(body: bytes) -> Record:
    return cast(Record, decode_entry("result", body))


def store_entries(db: sa.Connection, rows: Sequence[Row]) -> tuple[int, list[Row]]:
    """Return how many were new, and those newly found to clash with a stored one."""
    if not rows:
        return 0, []
    # Straight to the driver: building parameters would take longer than storing them.
    places = ", ".join(["?" if is_sqlite(db) else "%s"] * len(COLUMNS))
    statement = (
        f"INSERT INTO entries ({', '.join(COLUMNS)}) VALUES ({places}) ON CONFLICT DO NOTHING"
    )
    stored = db.exec_driver_sql(statement, list(rows)).rowcount
    return stored, [] if stored == len(rows) else _keep_clashes(db, rows)


def of_journal(table: sa.Table, unit: str, journal: str) -> sa.ColumnElement[bool]:
    return (table.c.unit == unit) & (table.c.journal == journal)


def missing_ranges(
    db: sa.Connection, unit: str, journal: str, first: int, last: int
) -> list[tuple[int, int]]:
    """The runs of sequence numbers from `first` to `last` that are not stored."""
    seq = entries.c.seq
    query = sa.select(seq).where(of_journal(entries, unit, journal), seq.between(first, last))
    ranges = []
    for held in [*db.scalars(query.order_by(seq)), last + 1]:
        if held > first:
            ranges.append((first, held - 1))
        first = held + 1
    return ranges


def _keep_clashes(db: sa.Connection, rows: Sequence[Row]) -> list[Row]:
    by_journal: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        by_journal[row[0], row[1]].append(row)
    found = []
    for (unit, journal), group in by_journal.items():
        query = sa.select(entries.c.seq, entries.c.kind, entries.c.body).where(
            of_journal(entries, unit, journal), entries.c.seq.in_([row[2] for row in group])
        )
        stored = {seq: (kind, body) for seq, kind, body in db.execute(query)}
        for row in group:
            if not _same(stored[row[2]], (row[4], row[-1])):
                values = (*row[:3], hashlib.sha256(row[-1]).hexdigest(), time.time(), row[-1])
                statement = insert(db, clashes).values(values).on_conflict_do_nothing()
                if db.execute(statement.returning(clashes.c.seq)).first():
                    found.append(row)
    return found


def _same(one: tuple[str, bytes], other: tuple[str, bytes]) -> bool:
    """Of kinds and bodies. A unit upgraded since may send an old entry with a new field."""
    if one == other:
        return True
    a, b = (msgspec.json.decode(body, type=ENTRIES[kind]) for kind, body in (one, other))
    return bool(a == b)
