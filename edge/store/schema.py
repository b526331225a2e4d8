"""The journal's SQLite file: its tables, their migrations, and what its failures mean."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from edge.core.errors import DeviceError, InputError
from edge.core.wording import _

# Columns copied out of an entry so that it can be found. Each has an index.
KEYS = ("kind", "purpose", "supplier", "delivery", "sample", "case", "name")

# Script n takes a file from format n to n + 1. Never edit one that has been released.
_MIGRATIONS = (
    """
    CREATE TABLE entries (
        seq INTEGER PRIMARY KEY, journal TEXT NOT NULL, time REAL NOT NULL, boot TEXT NOT NULL,
        uptime_s REAL NOT NULL, synced INTEGER NOT NULL, body BLOB NOT NULL,
        kind TEXT NOT NULL, purpose TEXT, supplier TEXT, delivery TEXT, sample TEXT,
        "case" TEXT, name TEXT
    );
    CREATE INDEX by_time ON entries (time);
    CREATE INDEX by_kind ON entries (kind);
    CREATE INDEX by_purpose ON entries (purpose) WHERE purpose IS NOT NULL;
    CREATE INDEX by_supplier ON entries (supplier) WHERE supplier IS NOT NULL;
    CREATE INDEX by_delivery ON entries (delivery) WHERE delivery IS NOT NULL;
    CREATE INDEX by_sample ON entries (sample) WHERE sample IS NOT NULL;
    CREATE INDEX by_case ON entries ("case") WHERE "case" IS NOT NULL;
    CREATE INDEX by_name ON entries (name) WHERE name IS NOT NULL;
    CREATE TABLE raw (seq INTEGER PRIMARY KEY, readings BLOB NOT NULL);
    CREATE TABLE raw_ranks (seq INTEGER PRIMARY KEY, rank INTEGER NOT NULL);
    CREATE INDEX by_rank ON raw_ranks (rank);
    CREATE TABLE spans (first INTEGER PRIMARY KEY, journal TEXT NOT NULL);
    CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
    """,
)
FORMAT = len(_MIGRATIONS)

StorageCode = Literal["disk-full", "read-only", "journal-damaged", "disk-error"]


class StorageError(DeviceError):
    """A journal that cannot be written or read. `code` names the fault."""

    def __init__(self, code: StorageCode, message: str) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def named_faults(path: Path) -> Iterator[None]:
    """Turn SQLite's failures into a `StorageError` with the remedy."""
    try:
        yield
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        # Python 3.10 gives SQLite's message but not its code.
        said = str(error)
        code: StorageCode = "disk-error"
        if not isinstance(error, sqlite3.OperationalError | sqlite3.ProgrammingError):
            code = "journal-damaged"
        elif "full" in said:
            code = "disk-full"
        elif "readonly" in said or "unable to open" in said:
            code = "read-only"
        raise storage_error(code, path, said) from error


def storage_error(code: StorageCode, path: Path, said: str) -> StorageError:
    text = {
        "journal-damaged": _("The journal in {folder} is damaged."),
        "disk-full": _("The disk is full. Free some space in {folder}."),
        "read-only": _("{folder} cannot be written. Check or replace the card."),
        "disk-error": _("The disk failed at {folder}. Check or replace the card."),
    }[code]
    return StorageError(code, f"{text.format(folder=path.parent)} ({said})")


def connect(path: Path, *, read_only: bool) -> sqlite3.Connection:
    """A connection that any one thread at a time may use. Each commit survives a power cut."""
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    if read_only and not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists():
        uri += "&immutable=1"  # otherwise SQLite needs to make a file beside it
    db = sqlite3.connect(uri, uri=True, timeout=20, check_same_thread=False)
    try:
        if not read_only:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    except sqlite3.Error:
        db.close()
        raise
    return db


def migrate(db: sqlite3.Connection, path: Path) -> None:
    (found,) = db.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise InputError(f"{path} has format {found}, which needs a newer lactoscreen")
    for number, script in enumerate(_MIGRATIONS[found:], found + 1):
        db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
