"""Rebuilding a damaged journal from the rows that can still be read."""

import itertools
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from edge.core.record import Entry
from edge.store.schema import connect, migrate, named_faults

_COMPANIONS = ("-wal", "-shm")
# Rows are sought past a broken page until this many numbers in a row have given nothing.
_LONGEST_HOLE = 100_000


def salvage(path: Path) -> Path:
    """Replace the journal at `path` with what it still holds, and say where the old file went.

    Entries keep their ids and numbers. The journal goes on under a new id, since the newest
    numbers may be among the lost.
    """
    rebuilt = path.with_name(f"{path.name}.rebuilt")
    for suffix in ("", *_COMPANIONS):
        Path(f"{rebuilt}{suffix}").unlink(missing_ok=True)
    with named_faults(path), closing(connect(rebuilt, read_only=False)) as new:
        migrate(new, rebuilt)
        with closing(connect(path, read_only=True)) as old, new:
            _copy(old, new)

    names = (path.with_name(f"damaged-{n}-{path.name}") for n in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    # A link, so that a power cut at any step leaves a journal under the usual name.
    os.link(path, aside)
    for suffix in _COMPANIONS:
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    rebuilt.replace(path)
    return aside


def _copy(old: sqlite3.Connection, new: sqlite3.Connection) -> None:
    for table in ("entries", "raw", "raw_ranks"):
        for row in _readable(old, table):
            with suppress(sqlite3.IntegrityError, msgspec.DecodeError, TypeError):
                if table == "entries":
                    msgspec.json.decode(row[6], type=Entry)
                new.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    new.execute("INSERT INTO spans SELECT min(seq), journal FROM entries GROUP BY journal")
    with suppress(sqlite3.DatabaseError):
        state = old.execute("SELECT * FROM state WHERE key != 'home'").fetchall()
        new.executemany("INSERT INTO state VALUES (?, ?)", state)


def _readable(db: sqlite3.Connection, table: str) -> Iterator[Any]:
    """One row a query: a cursor reads ahead, and would lose the row before a broken page."""
    seq = misses = 0
    while misses < _LONGEST_HOLE:
        try:
            query = f"SELECT * FROM {table} WHERE seq > ? ORDER BY seq LIMIT 1"
            row = db.execute(query, (seq,)).fetchone()
        except sqlite3.DatabaseError:
            seq, misses = seq + 1, misses + 1
            continue
        if row is None:
            return
        seq, misses = max(row[0], seq + 1), 0
        yield row
