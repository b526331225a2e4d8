"""What travels in pieces: raw readings on their way in, bundles and rules on their way out."""

import hashlib

import sqlalchemy as sa

from edge.core.errors import InputError
from edge.core.messages import PIECE_BYTES, Piece, ReadingPiece
from edge.core.reading import Reading
from edge.store.raw import unpack_readings
from fleet.store.database import upsert
from fleet.store.entries import of_journal
from fleet.store.schema import file_pieces, reading_pieces, readings


def store_reading_piece(db: sa.Connection, unit: str, piece: ReadingPiece) -> None:
    """Raise `InputError`, and start afresh, if the pieces do not add up to their SHA-256."""
    key = (unit, piece.journal, piece.seq)
    if has_readings(db, *key):
        return
    row = dict(zip(("unit", "journal", "seq"), key, strict=True))
    data = piece.data
    if len(data) < piece.size:
        upsert(db, reading_pieces, [row | {"start": piece.offset, "data": data}])
        if bytes_held(db, *key) < piece.size:
            return
        these = _of(reading_pieces, *key)
        query = sa.select(reading_pieces.c.data).where(these).order_by(reading_pieces.c.start)
        data = b"".join(db.scalars(query))
        db.execute(sa.delete(reading_pieces).where(these))
    if hashlib.sha256(data).hexdigest() != piece.sha256:
        raise InputError("the raw readings do not have the SHA-256 that they state")
    db.execute(sa.insert(readings).values(**row, data=data))


def has_readings(db: sa.Connection, unit: str, journal: str, seq: int) -> bool:
    return db.scalar(sa.select(readings.c.seq).where(_of(readings, unit, journal, seq))) is not None


def bytes_held(db: sa.Connection, unit: str, journal: str, seq: int) -> int:
    """How much of unfinished raw readings is here, from the start and with no hole."""
    c = reading_pieces.c
    query = sa.select(c.start, sa.func.length(c.data)).where(
        _of(reading_pieces, unit, journal, seq)
    )
    held = 0
    for start, length in db.execute(query.order_by(c.start)).all():
        if start == held:
            held += length
    return held


def load_readings(db: sa.Connection, unit: str, journal: str, seq: int) -> list[Reading]:
    """A record's raw readings; none if the unit has not sent them."""
    data = db.scalar(sa.select(readings.c.data).where(_of(readings, unit, journal, seq)))
    return unpack_readings(data) if data else []


def store_file(db: sa.Connection, content: bytes) -> None:
    sha256 = hashlib.sha256(content).hexdigest()
    pieces = [
        {"sha256": sha256, "start": start, "data": content[start : start + PIECE_BYTES]}
        for start in range(0, len(content), PIECE_BYTES)
    ]
    upsert(db, file_pieces, pieces)


def file_piece(db: sa.Connection, sha256: str, offset: int) -> Piece | None:
    start = offset - offset % PIECE_BYTES
    c = file_pieces.c
    data = db.scalar(sa.select(c.data).where(c.sha256 == sha256, c.start == start))
    return Piece(sha256, offset, data[offset - start :]) if data else None


def _of(table: sa.Table, unit: str, journal: str, seq: int) -> sa.ColumnElement[bool]:
    return of_journal(table, unit, journal) & (table.c.seq == seq)
