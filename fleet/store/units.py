"""What the hub knows of each unit: its connection, its health and its open alerts."""

import time
from collections.abc import Collection, Mapping, Set
from typing import Literal

import msgspec
import sqlalchemy as sa

from edge.core.errors import InputError
from edge.core.messages import Heartbeat, Status
from edge.core.record import Alert
from fleet.store.database import insert, upsert
from fleet.store.schema import alerts, units

Source = Literal["unit", "hub"]

decode_heartbeat = msgspec.json.Decoder(Heartbeat).decode


def know(db: sa.Connection, names: Set[str]) -> None:
    """List these units, of which some may only ever send files."""
    if names:
        known = db.scalars(sa.select(units.c.name).where(units.c.name.in_(names)))
        upsert(db, units, [{"name": name} for name in names - set(known)])


def store_status(db: sa.Connection, unit: str, status: Status) -> None:
    """The end of an earlier connection says nothing about the present one."""
    known = db.execute(sa.select(units.c.boot, units.c.connection).where(units.c.name == unit))
    boot, connection = known.first() or (None, None)
    if status.state == "online" or boot == status.boot or status.connection > (connection or 0):
        row = {"name": unit, **msgspec.structs.asdict(status)}
        if status.state == "online" and status.boot != boot:
            row["revoked"] = False  # the broker has let it in, so it was enrolled again
        upsert(db, units, [row])


def store_health(db: sa.Connection, unit: str, health: Heartbeat, seen: float) -> None:
    row = {"name": unit, "site": health.site, "seen": seen, "alerts_seq": health.last_seq}
    upsert(db, units, [row | {"health": msgspec.json.encode(health)}])
    replace_alerts(db, unit, "unit", "", health.alerts)


def health_of(db: sa.Connection, unit: str) -> Heartbeat:
    health = db.scalar(sa.select(units.c.health).where(units.c.name == unit))
    if health is None:
        raise InputError(f"the hub has not heard from a unit named {unit}")
    return decode_heartbeat(health)


def all_health(db: sa.Connection, names: Collection[str]) -> dict[str, Heartbeat]:
    """Of those among `names` that the hub has heard from."""
    query = sa.select(units.c.name, units.c.health).where(units.c.name.in_(names))
    return {name: decode_heartbeat(health) for name, health in db.execute(query) if health}


def store_alert(db: sa.Connection, unit: str, seq: int, alert: Alert) -> None:
    """An entry of the journal, which counts unless something newer is known."""
    if seq > (db.scalar(sa.select(units.c.alerts_seq).where(units.c.name == unit)) or 0):
        upsert(db, units, [{"name": unit, "alerts_seq": seq}])
        if alert.cleared:
            clear_alert(db, unit, "unit", alert.code)
        else:
            raise_alert(db, unit, "unit", alert.code, alert.message)


def raise_alert(db: sa.Connection, unit: str, source: Source, code: str, message: str) -> None:
    statement = insert(db, alerts).values((unit, source, code, message, time.time()))
    keys = list(alerts.primary_key)
    db.execute(statement.on_conflict_do_update(index_elements=keys, set_={"message": message}))


def clear_alert(db: sa.Connection, unit: str, source: Source, code: str) -> bool:
    delete = sa.delete(alerts).where(_of(unit, source), alerts.c.code == code)
    return db.execute(delete).rowcount > 0


def replace_alerts(
    db: sa.Connection, unit: str, source: Source, prefix: str, wanted: Mapping[str, str]
) -> None:
    """Of the alerts whose code begins with `prefix`, leave just these open."""
    query = sa.select(alerts.c.code, alerts.c.message).where(_of(unit, source))
    standing = {code: text for code, text in db.execute(query) if code.startswith(prefix)}
    for code in standing.keys() - wanted.keys():
        clear_alert(db, unit, source, code)
    for code, message in wanted.items() - standing.items():
        raise_alert(db, unit, source, code, message)


def _of(unit: str, source: Source) -> sa.ColumnElement[bool]:
    return (alerts.c.unit == unit) & (alerts.c.source == source)
