"""Opening the hub's database, bringing it up to date, and writing to it."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from edge.core.errors import DeviceError, InputError
from fleet.store.schema import marks, metadata

# Each step takes a database from one version to the next. A new one is made from `metadata`.
MIGRATIONS: list[Callable[[sa.Connection], None]] = []

_WRITE_LOCK = 0x6C6163746F
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # a receipt promises that a power cut loses nothing
    "cache_size = -65536",
    "wal_autocheckpoint = 16384",
    "journal_size_limit = 134217728",
)


@contextmanager
def open_database(where: str | os.PathLike[str], *, create: bool = True) -> Iterator[sa.Engine]:
    """A SQLite file's path or a postgresql:// URL. Faults inside become `DeviceError`."""
    engine = _engine(str(where), create)
    try:
        _migrate(engine, create or not is_sqlite(engine))
        yield engine
    except DBAPIError as error:
        unreadable = type(error.orig) is sqlite3.DatabaseError  # damaged, or no database at all
        raise (InputError if unreadable else DeviceError)(describe_fault(engine, error)) from error
    finally:
        engine.dispose()


def describe_fault(engine: sa.Engine, error: DBAPIError) -> str:
    name = engine.url.database if is_sqlite(engine) else engine.url.set(query={})
    return f"the database {name} failed: {' '.join(str(error.orig).split())}"


def is_sqlite(db: sa.Engine | sa.Connection) -> bool:
    return db.dialect.name == "sqlite"


@contextmanager
def writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction beside which no other writes, so that what it reads stays true, entry ids
    ascend in the order of their commits, and several hubs cannot deadlock."""
    with engine.begin() as db:
        if is_sqlite(db):
            db.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
        yield db


def insert(db: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if is_sqlite(db) else postgresql.insert(table)


def upsert(db: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Add rows, or change the given columns of those whose primary key is there."""
    if not rows:
        return
    statement = insert(db, table)
    keys = [column.name for column in table.primary_key]
    if changes := {name: statement.excluded[name] for name in rows[0] if name not in keys}:
        db.execute(statement.on_conflict_do_update(index_elements=keys, set_=changes), rows)
    else:
        db.execute(statement.on_conflict_do_nothing(), rows)


def read_mark(db: sa.Connection, name: str) -> int:
    return db.scalar(sa.select(marks.c.value).where(marks.c.name == name)) or 0


def write_mark(db: sa.Connection, name: str, value: int) -> None:
    upsert(db, marks, [{"name": name, "value": value}])


def _engine(where: str, create: bool) -> sa.Engine:
    if "://" not in where:
        if not Path(where).is_file():
            if not create:
                raise InputError(f"there is no hub database at {where}; give --database")
            Path(where).touch(0o600)  # it holds suppliers' results, and the hashes of passwords
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=where), connect_args={"timeout": 60}, max_overflow=-1
        )
        sa.event.listen(engine, "connect", _tune_sqlite)
        return engine
    try:
        url = sa.make_url(where)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("a database is a SQLite file's path or postgresql://USER@HOST/NAME")
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        paramstyle="format",
        pool_pre_ping=True,
        max_overflow=-1,  # the dashboard's threads must not keep the hub waiting
        connect_args={"connect_timeout": 10},
    )


def _tune_sqlite(connection: Any, _record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _migrate(engine: sa.Engine, create: bool) -> None:
    latest = len(MIGRATIONS) + 1
    with writing(engine) as db:
        present = set(sa.inspect(db).get_table_names())
        if marks.name in present:
            version = read_mark(db, "version")
        elif present & set(metadata.tables):
            raise InputError("that database belongs to another program; give the hub its own")
        elif not create:
            raise InputError(f"{engine.url.database} is empty, or is not a hub's database")
        else:
            metadata.create_all(db)
            version = latest
            write_mark(db, "version", latest)
        if version > latest:
            raise InputError(f"the database is of version {version} and needs a newer lactoscreen")
        for step in MIGRATIONS[version - 1 :]:
            step(db)
            write_mark(db, "version", latest)
