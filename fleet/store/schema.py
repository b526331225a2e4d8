"""The hub's tables, the same on SQLite and PostgreSQL. Times are seconds since 1970, UTC."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    literal_column,
)

from edge.core.finding import VERDICTS

DAY_S = 86_400
QUANTITIES = ("fat_pct", "protein_pct", "snf_pct", "added_water_pct")

metadata = MetaData()


def _id() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _key(*, primary: bool = False) -> list[Column[Any]]:
    kinds = {"unit": Text, "journal": Text, "seq": BigInteger}
    return [Column(name, kind, nullable=False, primary_key=primary) for name, kind in kinds.items()]


def _totals() -> list[Column[Any]]:
    return [
        *(Column(f"n_{verdict}", Integer, nullable=False) for verdict in VERDICTS),
        Column("quantity_kg", Double, nullable=False),
        *(Column(f"n_{name}", Integer, nullable=False) for name in QUANTITIES),
        *(Column(f"sum_{name}", Double, nullable=False) for name in QUANTITIES),
    ]


# "version" is the schema's, and "folded" the last entry id that the daily totals include.
marks = Table(
    "marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

# Every journal entry, once. `body` is the message as it came. A `superseded` result is one whose
# delivery was retested or cancelled.
entries = Table(
    "entries",
    metadata,
    _id(),
    *_key(),
    Column("time", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("purpose", Text),
    Column("delivery", Text),
    Column("supplier", Text),
    Column("sample", Text),
    Column("verdict", Text),
    Column("simulated", Boolean, nullable=False),
    Column("quantity_kg", Double),
    *(Column(name, Double) for name in QUANTITIES),
    Column("superseded", Boolean, nullable=False, server_default=false()),
    Column("body", LargeBinary, nullable=False),
    Index("entries_key", "unit", "journal", "seq", unique=True),
    Index("entries_time", "time"),
    Index("entries_unit", "unit", "time"),
    Index("entries_supplier", "supplier", "time"),
    Index("entries_sample", "sample"),
    Index("entries_verdict", "verdict", "time"),
    Index("entries_delivery", "unit", "delivery"),
)
# SQLite uses a partial index only if the query has this very condition, with no parameter.
NOT_DELIVERY = entries.c.purpose.op("!=")(literal_column("'delivery'"))
Index(
    "entries_purpose",
    entries.c.unit,
    entries.c.purpose,
    entries.c.time,
    sqlite_where=NOT_DELIVERY,
    postgresql_where=NOT_DELIVERY,
)
Index(
    "entries_occasion",
    entries.c.purpose,
    entries.c.time,
    sqlite_where=NOT_DELIVERY,
    postgresql_where=NOT_DELIVERY,
)

# Entries that came under a key that `entries` already had with other content.
clashes = Table(
    "clashes",
    metadata,
    *_key(primary=True),
    Column("digest", Text, primary_key=True),
    Column("received", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# Everything up to `confirmed` is stored, and `missing` entries that the unit has sent are not.
journals = Table(
    "journals",
    metadata,
    Column("unit", Text, primary_key=True),
    Column("journal", Text, primary_key=True),
    Column("confirmed", BigInteger, nullable=False),
    Column("missing", BigInteger, nullable=False),
)

# Deliveries, each counted once, by UTC day since 1970.
unit_days = Table(
    "unit_days",
    metadata,
    Column("unit", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("simulated", Boolean, primary_key=True),
    *_totals(),
    Index("unit_days_day", "day"),
    sqlite_with_rowid=False,
)
fleet_days = Table(
    "fleet_days",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("simulated", Boolean, primary_key=True),
    *_totals(),
)

# `health` is the newest Heartbeat as JSON, and `seen` the hub's time of it. The unit's own
# alerts are known up to entry `alerts_seq`.
units = Table(
    "units",
    metadata,
    Column("name", Text, primary_key=True),
    Column("site", Text),
    Column("state", Text),
    Column("boot", Text),
    Column("connection", BigInteger),
    Column("seen", Double),
    Column("health", LargeBinary),
    Column("alerts_seq", BigInteger),
    Column("reviewed", Double),
    Column("revoked", Boolean, nullable=False, server_default=false()),
)

# Open alerts only. `source` is "unit" or "hub".
alerts = Table(
    "alerts",
    metadata,
    Column("unit", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("code", Text, primary_key=True),
    Column("message", Text, nullable=False),
    Column("raised", Double, nullable=False),
)

set_aside = Table(
    "set_aside",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("received", Double, nullable=False, index=True),
    Column("topic", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

# Whole raw readings, for `edge.store.raw.unpack_readings`.
readings = Table(
    "readings", metadata, *_key(primary=True), Column("data", LargeBinary, nullable=False)
)
reading_pieces = Table(
    "reading_pieces",
    metadata,
    *_key(primary=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# `results` is a JSON object of the laboratory's values by finding name.
laboratory = Table(
    "laboratory",
    metadata,
    Column("unit", Text, primary_key=True),
    Column("sample", Text, primary_key=True),
    Column("entered", Double, nullable=False, index=True),
    Column("results", LargeBinary, nullable=False),
)

# `state` is held (in a rollout), queued, sent, expired, cancelled, or what the unit reports.
commands = Table(
    "commands",
    metadata,
    Column("id", Text, primary_key=True),
    Column("unit", Text, nullable=False, index=True),
    Column("action", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("signed", LargeBinary, nullable=False),
    Column("digest", Text, nullable=False),
    Column("file", Text),
    Column("issued", Double, nullable=False, index=True),
    Column("expires", Double, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("reason", Text, nullable=False),
    Column("updated", Double, nullable=False),
    Column("rollout", Text, index=True),
)

# What units refused that is no open command of ours: forgeries and replays.
refusals = Table(
    "refusals",
    metadata,
    Column("unit", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("command", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("received", Double, nullable=False),
)

# `state` is running, done or stopped.
rollouts = Table(
    "rollouts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("summary", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("soak_s", Double, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
)

file_pieces = Table(
    "file_pieces",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("password_hash", Text, nullable=False),
)
sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("expires", Double, nullable=False),
)
