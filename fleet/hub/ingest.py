"""Messages from units, checked and stored a batch at a time."""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from edge.core import messages
from edge.core.errors import InputError
from edge.core.messages import MAX_MESSAGE_BYTES, ROOT, UNIT_NAME, UP, topic
from edge.core.record import Alert, LabResult, Record
from fleet.control import dispatch
from fleet.control.dispatch import Outgoing
from fleet.control.laboratory import store_lab_values
from fleet.hub.receipts import receipt_for
from fleet.store import units
from fleet.store.database import upsert, writing
from fleet.store.entries import Row, store_entries
from fleet.store.files import store_reading_piece
from fleet.store.schema import QUANTITIES, set_aside

Incoming = tuple[str, bytes, bool]  # topic, payload, and whether it is an old retained message

MOST_SET_ASIDE = 10_000
_KEPT_BYTES = 16_384  # of a message that is set aside
_INDEXED = 256  # characters of a text that can be searched for
_NUL = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")  # PostgreSQL's text cannot hold one
_DECODERS = {leaf: msgspec.json.Decoder(kind).decode for leaf, kind in UP.items()}
_NO_RESULT = (None, None, None, False, None, *[None] * len(QUANTITIES))


@dataclass
class Outcome:
    """`counts` are of entries stored, duplicate and clashing, and of messages set aside."""

    counts: Counter[str] = field(default_factory=Counter)
    replies: list[Outgoing] = field(default_factory=list)


def ingest(engine: sa.Engine, batch: Sequence[Incoming]) -> Outcome:
    """Store a batch in one transaction. Only a fault of the database itself is raised."""
    try:
        return _ingest(engine, batch)
    except (DBAPIError, OverflowError) as error:
        if not _refuses_a_value(error):
            raise
        if len(batch) == 1:
            with writing(engine) as db:
                _set_aside(db, [(batch[0], str(getattr(error, "orig", error)))])
            return Outcome(Counter(set_aside=1))
    middle = len(batch) // 2  # halving finds whose value it is
    one, other = ingest(engine, batch[:middle]), ingest(engine, batch[middle:])
    return Outcome(one.counts + other.counts, one.replies + other.replies)


def _refuses_a_value(error: DBAPIError | OverflowError) -> bool:
    """SQLite's driver overflows, and PostgreSQL answers with a state of class 22 or 54."""
    if isinstance(error, OverflowError):
        return True
    return str(getattr(error.orig, "sqlstate", "")).startswith(("22", "54"))


def _ingest(engine: sa.Engine, batch: Sequence[Incoming]) -> Outcome:
    rows: list[Row] = []
    others: list[tuple[Incoming, str, Any]] = []
    faulty: list[tuple[Incoming, str]] = []
    for incoming in batch:
        where, payload, _ = incoming
        try:
            unit, leaf = _split(where)
            if not payload and leaf in ("status", "health"):
                continue  # how a retained message is removed
            message = _decode(leaf, payload)
            if leaf in messages.ENTRIES:
                rows.append(_row(unit, leaf, message, payload))
        except (ValueError, RecursionError) as error:
            faulty.append((incoming, str(error)))
        else:
            if leaf != "result":
                others.append((incoming, unit, message))

    outcome = Outcome()
    with writing(engine) as db:
        stored, clashing = store_entries(db, rows)
        for unit, journal, seq, *_ in clashing:
            text = (
                f"Two different entries came as number {seq} of journal {journal}, and both are "
                "kept. Its card was cloned or put back from an image: enrol each unit by itself."
            )
            units.raise_alert(db, unit, "hub", "cloned", text)
        units.know(db, {row[0] for row in rows})
        beats = {}
        for incoming, unit, message in others:
            try:
                if isinstance(message, messages.Heartbeat):
                    beats[unit] = message, incoming[2]
                else:
                    outcome.replies += _apply(db, unit, message)
            except InputError as error:
                faulty.append((incoming, str(error)))
        for unit, (health, retained) in beats.items():
            now = time.time()
            units.store_health(db, unit, health, min(now, health.time) if retained else now)
            outcome.replies.append((topic(unit, "to/receipt"), receipt_for(db, unit, health)))
            outcome.replies += dispatch.remind(db, unit)
        _set_aside(db, faulty)
    outcome.counts.update(
        stored=stored,
        duplicate=len(rows) - stored - len(clashing),
        clashing=len(clashing),
        set_aside=len(faulty),
    )
    return outcome


@lru_cache(maxsize=65_536)
def _split(where: str) -> tuple[str, str]:
    unit, _, leaf = where.removeprefix(f"{ROOT}/").partition("/")
    if not re.match(UNIT_NAME, unit):
        raise ValueError("the topic does not name a unit")
    if leaf not in UP:
        raise ValueError("this hub knows no such topic; it may be older than the unit")
    return unit, leaf


def _decode(leaf: str, payload: bytes) -> Any:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_MESSAGE_BYTES} bytes")
    return _DECODERS[leaf](_NUL.sub(rb"\1\\ufffd", payload) if b"\\u0000" in payload else payload)


def _row(unit: str, kind: str, entry: Any, payload: bytes) -> Row:
    if entry.unit != unit:
        raise ValueError(f"it names the unit {entry.unit}, on the topic of {unit}")
    head = (unit, entry.journal, entry.seq, entry.time, kind)
    if not isinstance(entry, Record):
        delivery = getattr(entry, "delivery", None)
        return (*head, None, delivery and delivery[:_INDEXED], *_NO_RESULT, payload)
    findings, delivery = entry.findings, messages.delivery_of(entry)
    values = [_number(findings[name].value) if name in findings else None for name in QUANTITIES]
    return (
        *head,
        entry.purpose,
        delivery and delivery[:_INDEXED],
        entry.supplier and entry.supplier[:_INDEXED],
        entry.sample[:_INDEXED],
        entry.verdict,
        entry.simulated,
        _number(entry.quantity_kg),
        *values,
        payload,
    )


def _number(value: object) -> float | None:
    """A number that can be summed without overflow."""
    return value if type(value) is float and -1e12 < value < 1e12 else None


def _apply(db: sa.Connection, unit: str, message: Any) -> Iterable[Outgoing]:
    keyed: Any = message  # an entry arrives with its key and time
    if isinstance(message, messages.Fetch):
        return dispatch.answer_fetch(db, unit, message)
    if isinstance(message, messages.Status):
        units.store_status(db, unit, message)
    elif isinstance(message, messages.ReadingPiece):
        store_reading_piece(db, unit, message)
    elif isinstance(message, messages.Report):
        dispatch.take_report(db, unit, message)
    elif isinstance(message, Alert):
        units.store_alert(db, unit, keyed.seq, message)
    elif isinstance(message, LabResult):
        store_lab_values(db, unit, message.sample, message.values, keyed.time)
    return ()


def _set_aside(db: sa.Connection, faulty: Sequence[tuple[Incoming, str]]) -> None:
    if not faulty:
        return
    rows = [
        {
            "digest": hashlib.sha256(where.encode() + payload).hexdigest(),
            "received": time.time(),
            "topic": where[:_INDEXED].replace("\0", "\ufffd"),
            "reason": reason[:1000].replace("\0", "\ufffd"),
            "payload": payload[:_KEPT_BYTES],
        }
        for (where, payload, _), reason in faulty
    ]
    upsert(db, set_aside, rows)
    oldest = sa.select(set_aside.c.digest).order_by(set_aside.c.received.desc())
    db.execute(sa.delete(set_aside).where(set_aside.c.digest.in_(oldest.offset(MOST_SET_ASIDE))))
