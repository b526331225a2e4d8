"""Rebuilding a damaged journal from the rows that can still be read."""

import errno
import itertools
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from edge.core.record import Entry
from edge.instruments.device import Heartbeat, no_heartbeat
from edge.store.schema import (
    StorageCode,
    StorageError,
    connect,
    migrate,
    named_faults,
    storage_error,
)

_COMPANIONS = ("-wal", "-shm")
# Rows are sought past a broken page until this many numbers in a row have given nothing.
_LONGEST_HOLE = 100_000
_PAGE_OF_ROWS = 0x0D  # SQLite's mark for a leaf of a table
_AT_ONCE = {"entries": 500, "raw": 1, "raw_ranks": 500}
_FAULTS: dict[int | None, StorageCode] = {errno.ENOSPC: "disk-full", errno.EROFS: "read-only"}


def salvage(path: Path, heartbeat: Heartbeat = no_heartbeat) -> Path:
    """Replace the journal at `path` with what it still holds, and say where the old file went.

    Entries keep their ids and numbers. The journal goes on under a new id, since the newest
    numbers may be among the lost.
    """
    try:
        return _replace(path, heartbeat)
    except StorageError:
        raise
    except OSError as error:  # a card that damages files is often full or read-only too
        code = _FAULTS.get(error.errno, "disk-error")
        raise storage_error(code, path, str(error.strerror)) from error


def _replace(path: Path, heartbeat: Heartbeat) -> Path:
    rebuilt = path.with_name(f"{path.name}.rebuilt")
    for suffix in ("", *_COMPANIONS):
        Path(f"{rebuilt}{suffix}").unlink(missing_ok=True)
    with named_faults(path):
        with closing(connect(rebuilt, read_only=False)) as new:
            migrate(new, rebuilt)
            (page_size,) = new.execute("PRAGMA page_size").fetchone()
        blank = rebuilt.read_bytes()
        with (
            _legible(path, blank[:page_size]) as old,
            closing(connect(rebuilt, read_only=False)) as new,
            new,
        ):
            try:
                old.execute("SELECT count(*) FROM entries NOT INDEXED").fetchone()
            except sqlite3.DatabaseError:
                _insert(new, "entries", _loose_entries(path, blank, page_size, heartbeat))
            _copy(old, new, heartbeat)

    names = (path.with_name(f"damaged-{n}-{path.name}") for n in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    # A link, so that a power cut at any step leaves a journal under the usual name.
    os.link(path, aside)
    for suffix in _COMPANIONS:
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    rebuilt.replace(path)
    return aside


@contextmanager
def _legible(path: Path, first_page: bytes) -> Iterator[sqlite3.Connection]:
    """The old file or, if its list of tables is lost, a copy with an empty journal's list."""
    with closing(connect(path, read_only=True)) as db:
        try:
            db.execute("PRAGMA writable_schema = ON")  # which also lets a file be too short
            db.execute("SELECT seq FROM entries LIMIT 0")
        except sqlite3.DatabaseError:
            pass
        else:
            yield db
            return
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".salvage-") as scratch:
        with shutil.copyfile(path, patched := Path(scratch, path.name)).open("r+b") as file:
            # Bytes 28 to 31 count the pages. Given none, SQLite goes by the file's size.
            file.write(first_page[:28] + bytes(4) + first_page[32:])
        with closing(connect(patched, read_only=True)) as db:
            yield db


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, heartbeat: Heartbeat) -> None:
    for table in _AT_ONCE:
        _insert(new, table, _readable(old, table, heartbeat))
    # A lost entry's number may be given again, and the new entry must not inherit its readings.
    for table in ("raw", "raw_ranks"):
        new.execute(f"DELETE FROM {table} WHERE seq NOT IN (SELECT seq FROM entries)")
    new.execute("INSERT INTO spans SELECT min(seq), journal FROM entries GROUP BY journal")
    with suppress(sqlite3.DatabaseError):
        state = old.execute("SELECT * FROM state WHERE key != 'home'").fetchall()
        new.executemany("INSERT INTO state VALUES (?, ?)", state)


def _insert(new: sqlite3.Connection, table: str, rows: Iterator[Any]) -> None:
    for row in rows:
        with suppress(sqlite3.IntegrityError, msgspec.DecodeError, UnicodeDecodeError, TypeError):
            if table == "entries":
                msgspec.json.decode(row[6], type=Entry)
            new.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _loose_entries(path: Path, blank: bytes, page_size: int, heartbeat: Heartbeat) -> Iterator[Any]:
    """Rows on sound pages that a broken one led to.

    Each page of rows is read as if it were the entries table of a `blank` journal, which is its
    second page. Those of other tables give rows that are no entries.
    """
    with path.open("rb") as old, tempfile.NamedTemporaryFile(buffering=0) as scratch:
        scratch.write(blank)
        uri = f"{Path(scratch.name).as_uri()}?immutable=1"
        for page in iter(lambda: old.read(page_size), b""):
            heartbeat()
            if page[0] == _PAGE_OF_ROWS:
                os.pwrite(scratch.fileno(), page, page_size)
                with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True)) as db:
                    yield from db.execute("SELECT * FROM entries")


def _readable(db: sqlite3.Connection, table: str, heartbeat: Heartbeat) -> Iterator[Any]:
    """Near damage it reads one row a query, since a failure loses all of a query's rows."""
    seq, misses, count = 1, 0, 1
    while misses < _LONGEST_HOLE:
        heartbeat()
        query = f"SELECT * FROM {table} WHERE seq >= ? ORDER BY seq LIMIT ?"
        try:
            rows = db.execute(query, (seq, count)).fetchall()
        except sqlite3.DatabaseError:
            seq, misses, count = seq + (count == 1), misses + 1, 1
            continue
        if not rows:
            return
        yield from rows
        seq, misses, count = max(rows[-1][0], seq) + 1, 0, min(2 * count, _AT_ONCE[table])
