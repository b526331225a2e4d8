"""The MQTT contract: topics, and the JSON on each. Times are seconds since 1970, UTC."""

from typing import Annotated, Literal

import msgspec

from edge.core.record import Stamped

ROOT = "lactoscreen/v1"
MAX_MESSAGE_BYTES = 256 * 1024
PIECE_BYTES = 48 * 1024  # of a file, in one message

UNIT_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}(?!\n)$"
UnitName = Annotated[str, msgspec.Meta(pattern=UNIT_NAME)]


def topic(unit: str, leaf: str) -> str:
    return f"{ROOT}/{unit}/{leaf}"


def entry_message(unit: str, stamped: Stamped) -> tuple[str, bytes]:
    """The topic and payload of a journal entry: its own fields, flat, after its key and time."""
    fields = msgspec.to_builtins(stamped.entry)
    key = {"unit": unit, "journal": stamped.journal, "seq": stamped.seq, "time": stamped.time}
    payload = msgspec.json.encode({**key, "synced": stamped.synced, **fields})
    return topic(unit, fields["kind"]), payload


class Status(msgspec.Struct, frozen=True):
    """Retained. `boot` is new at each connection, and `connection` counts them, so that a will
    that the broker sends late can be told from the end of the present connection."""

    state: Literal["online", "stopped", "lost"]
    boot: str
    connection: int
