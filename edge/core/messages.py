"""The MQTT contract: topics, and the JSON on each. Times are seconds since 1970, UTC."""

from typing import Annotated, Any, Literal, get_args

import msgspec

from edge.core.commands import Command, Sha256, SignedCommand, Size
from edge.core.health import Health
from edge.core.record import Entry, Event, Record, Stamped

ROOT = "lactoscreen/v1"
MAX_MESSAGE_BYTES = 256 * 1024
PIECE_BYTES = 48 * 1024  # of a file, in one message

UNIT_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}(?!\n)$"
UnitName = Annotated[str, msgspec.Meta(pattern=UNIT_NAME)]
JournalId = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,64}(?!\n)$")]
Seq = Annotated[int, msgspec.Meta(ge=1, lt=2**53)]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


def topic(unit: str, leaf: str) -> str:
    return f"{ROOT}/{unit}/{leaf}"


def entry_message(unit: str, stamped: Stamped) -> tuple[str, bytes]:
    """The topic and payload of a journal entry: its own fields, flat, after its key and time."""
    entry = stamped.entry
    fields = {"unit": unit, "journal": stamped.journal, "seq": stamped.seq, "time": stamped.time}
    if not stamped.synced:
        fields["synced"] = False
    fields |= msgspec.to_builtins(entry)
    if isinstance(entry, Record):  # a data plan pays for each byte
        fields.pop("baseline", None)
        if entry.bundles:
            fields["bundles"] = [sha256[:8] for sha256 in entry.bundles.values()]
        if entry.delivery == entry.sample:
            del fields["delivery"]
        if entry.purpose == "delivery" and not entry.audit:
            fields.pop("corrections", None)
    leaf = str(fields.pop("kind"))
    payload = msgspec.json.encode(fields)
    if len(payload) > MAX_MESSAGE_BYTES:  # a broker would hang up, and all later entries wait
        notice = Event("too-large", {"kind": leaf, "bytes": len(payload)})
        return entry_message(unit, msgspec.structs.replace(stamped, entry=notice))
    return topic(unit, leaf), payload


def delivery_of(record: Record) -> str | None:
    """A message leaves out the id of a delivery that is also its sample's."""
    return record.delivery or (record.sample if record.purpose == "delivery" else None)


class Status(msgspec.Struct, frozen=True):
    """Retained. `boot` is new at each connection, and `connection` counts them, so that a will
    that the broker sends late can be told from the end of the present connection."""

    state: Literal["online", "stopped", "lost"]
    boot: str
    connection: Count


class Span(msgspec.Struct, frozen=True):
    """The entries that were written under one journal id. A restored card takes a new id."""

    journal: JournalId
    first: Seq
    last: Count


class Calibration(msgspec.Struct, frozen=True):
    """A bundle for spectra, the milk that it serves ("" for any), and the slope and offset of
    each of its quantities. It is `transferred` if it was made for this one spectrometer."""

    sha256: Sha256
    milk: str
    corrections: dict[str, tuple[float, float]]
    transferred: bool


class Heartbeat(Health, kw_only=True):
    """Retained, on `health`. Every hub answers it with a receipt.

    The broker has acknowledged entries up to `sent`, and `backlog` are still to go. `readings`
    lists the records whose raw readings went out and await the hub's confirmation, and `lost`
    the ranges that the hub asked for and a damaged card no longer has.
    """

    time: float
    every_s: float
    journal: JournalId
    spans: Annotated[list[Span], msgspec.Meta(max_length=1000)]
    sent: Count
    confirmed: Count
    backlog: Count
    backlog_age_s: float
    readings: Annotated[list[Seq], msgspec.Meta(max_length=1000)] = []
    lost: list[tuple[Seq, Seq]] = []
    calibrations: list[Calibration] = []
    uplink_fault: str | None = None
    fleet_key: str | None = None
    certificate_expires: float | None = None


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    """The hub has stored every entry up to `confirmed`, and lacks the ranges in `missing`.

    `highest` is the last seq that it holds of `journal`, and `clashed` says that it was sent two
    entries under one key. `readings` are stored whole; of `partial` ones it has so many bytes.
    """

    journal: str
    time: float
    confirmed: Count
    highest: Count
    missing: list[tuple[Seq, Seq]] = []
    clashed: bool = False
    readings: list[Seq] = []
    partial: dict[Seq, Count] = {}


class Piece(msgspec.Struct, frozen=True):
    """Part of the file that has this SHA-256, from byte `offset` on."""

    sha256: Sha256
    offset: Size
    data: bytes


class ReadingPiece(Piece, frozen=True):
    """Part of one record's raw readings, which are `size` bytes in all."""

    journal: JournalId
    seq: Seq
    size: Size


class Fetch(msgspec.Struct, frozen=True):
    """A unit asks for the next piece of a file that it was told to install."""

    sha256: Sha256
    offset: Size


State = Literal["fetching", "running", "done", "refused", "failed"]


class Report(msgspec.Struct, frozen=True):
    """How a command stands. `digest` tells a command from a forgery that borrows its id."""

    command: str
    digest: str
    state: State
    reason: str = ""


def _keyed(entry: Any) -> type[msgspec.Struct]:
    """The shape of what `entry_message` makes of one kind of entry."""
    moment = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]
    key = [("unit", UnitName), ("journal", JournalId), ("seq", Seq), ("time", moment)]
    fields: list[Any] = [*key, ("synced", bool, True)]
    if entry is Record:
        fields.append(("bundles", list[str], []))
    return msgspec.defstruct(
        entry.__name__,
        fields,
        bases=(entry,),
        namespace={"__doc__": entry.__doc__},
        kw_only=True,
        tag=False,
    )


# The messages, by the end of their topic.
ENTRIES = {str(entry.__struct_config__.tag): _keyed(entry) for entry in get_args(Entry)}
UP: dict[str, type[msgspec.Struct]] = {
    **ENTRIES,
    "status": Status,
    "health": Heartbeat,
    "reading": ReadingPiece,
    "fetch": Fetch,
    "report": Report,
}
DOWN: dict[str, type[msgspec.Struct]] = {
    "to/receipt": Receipt,
    "to/command": SignedCommand,
    "to/piece": Piece,
}


def json_schema() -> dict[str, Any]:
    """A JSON Schema whose `properties` are those of the messages, by the end of their topic."""
    messages = UP | DOWN
    references, definitions = msgspec.json.schema_components([*messages.values(), Command])
    del definitions["Record"]["properties"]["baseline"], definitions["Baseline"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The messages on {topic('UNIT', '...')}",
        "properties": dict(zip(messages, references, strict=False)),
        "$defs": definitions,
    }
