"""The hub's side of commands. It holds no key: it passes on what the manager has signed.

A unit has one command at a time, the oldest, and is reminded of it until it reports the end.
"""

import time

import msgspec
import sqlalchemy as sa

from edge.core.commands import Command, SignedCommand
from edge.core.messages import Fetch, Report, topic
from fleet.store.database import upsert
from fleet.store.files import file_piece
from fleet.store.schema import DAY_S, commands, refusals, units
from fleet.store.units import raise_alert

Outgoing = tuple[str, msgspec.Struct]

WAITING = ("held", "queued")
UNDER_WAY = ("sent", "fetching", "running")
REPORTED = ("done", "refused", "failed")

_c = commands.c


def release(db: sa.Connection) -> list[Outgoing]:
    """Send each connected unit that is free its next command."""
    busy = sa.select(_c.unit).where(_c.state.in_(UNDER_WAY))
    query = (
        sa.select(_c.unit, _c.id, _c.signed)
        .join(units, units.c.name == _c.unit)
        .where(_c.state == "queued", units.c.state == "online", _c.unit.not_in(busy))
        .order_by(_c.issued.desc())
    )
    oldest = {row.unit: row for row in db.execute(query)}.values()
    if oldest:
        set_state(db, _c.id.in_([row.id for row in oldest]), "sent")
    return [_message(row.unit, row.signed, again=False) for row in oldest]


def remind(db: sa.Connection, unit: str) -> list[Outgoing]:
    query = sa.select(_c.signed).where(_c.unit == unit, _c.state.in_(UNDER_WAY))
    return [_message(unit, signed, again=True) for signed in db.scalars(query)]


def take_report(db: sa.Connection, unit: str, report: Report) -> None:
    ours = (_c.unit == unit) & (_c.digest == report.digest)
    known = db.execute(sa.select(_c.state, _c.reason).where(ours)).first()
    if known and known.state not in REPORTED:
        set_state(db, ours, report.state, report.reason)
    elif report.state == "refused" and not (known and known.reason == report.reason):
        row = {"unit": unit, "digest": report.digest, "command": report.command}
        upsert(db, refusals, [row | {"reason": report.reason, "received": time.time()}])
        text = f"It refused a command that this hub was not sending ({report.reason})."
        raise_alert(db, unit, "hub", "refused-command", text)


def answer_fetch(db: sa.Connection, unit: str, fetch: Fetch) -> list[Outgoing]:
    """A unit gets only the files that it has been told to install."""
    told = (_c.unit == unit) & (_c.file == fetch.sha256) & _c.state.in_(UNDER_WAY)
    if db.scalar(sa.select(_c.id).where(told)) is None:
        return []
    piece = file_piece(db, fetch.sha256, fetch.offset)
    return [(topic(unit, "to/piece"), piece)] if piece else []


def expire(db: sa.Connection) -> None:
    now = time.time()
    # A unit would take that date as passed, and refuse every later command as expired.
    postdated = _c.state.in_(WAITING) & (_c.issued > now + DAY_S)
    set_state(db, postdated, "cancelled", "the signing computer's clock is ahead of the hub's")
    unheard = _c.state.in_([*WAITING, "sent"]) & (_c.expires < now)
    set_state(db, unheard, "expired", "expired: it did not reach the unit in time")
    unfinished = _c.state.in_(UNDER_WAY) & (_c.expires < now - DAY_S)
    set_state(db, unfinished, "expired", "expired: the unit never said how it ended")


def set_state(
    db: sa.Connection, which: sa.ColumnElement[bool], state: str, reason: str = ""
) -> int:
    update = (
        sa.update(commands).where(which).values(state=state, reason=reason, updated=time.time())
    )
    return db.execute(update).rowcount


def command_in(signed: bytes) -> Command:
    text = msgspec.json.decode(signed, type=SignedCommand).command
    return msgspec.json.decode(text, type=Command)


def _message(unit: str, signed: bytes, *, again: bool) -> Outgoing:
    command = msgspec.json.decode(signed, type=SignedCommand)
    return topic(unit, "to/command"), msgspec.structs.replace(command, again=again)
