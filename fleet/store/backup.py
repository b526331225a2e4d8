"""A backup is a SQLite file, whatever the hub runs on, so restoring one also moves a hub."""

import os
from pathlib import Path

import sqlalchemy as sa

from edge.core.errors import InputError
from fleet.store.database import is_sqlite, open_database, writing
from fleet.store.schema import entries, marks, metadata


def back_up(engine: sa.Engine, path: Path) -> None:
    """Copy the database as it is at one moment. Hubs may go on running."""
    if path.exists():
        raise InputError(f"{path} already exists")
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        draft.touch(0o600)
        with engine.connect() as db:
            if is_sqlite(db):
                db.exec_driver_sql("VACUUM INTO ?", (str(draft),))
            else:
                with open_database(draft) as copy:
                    _copy(db.execution_options(isolation_level="REPEATABLE READ"), copy)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def restore(path: Path, engine: sa.Engine) -> None:
    """Fill an empty database from a backup."""
    with open_database(path, create=False) as source, source.connect() as db:
        _copy(db, engine)


def _copy(source: sa.Connection, engine: sa.Engine) -> None:
    with writing(engine) as db:
        db.execute(sa.delete(marks))
        for table in metadata.sorted_tables:
            if db.execute(sa.select(table).limit(1)).first():
                raise InputError("the database is not empty; restore into a new one")
        for table in metadata.sorted_tables:
            page = 10 if table.name == "readings" else 2000
            rows = source.execute(sa.select(table).execution_options(yield_per=page))
            for part in rows.mappings().partitions():
                db.execute(sa.insert(table), [dict(row) for row in part])
        if not is_sqlite(db):
            sequence = sa.func.pg_get_serial_sequence(entries.name, "id")
            db.execute(sa.select(sa.func.setval(sequence, sa.func.max(entries.c.id))))
