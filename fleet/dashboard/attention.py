"""Which units need a person, and why."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from edge.core.messages import Heartbeat
from edge.panel.words import duration
from fleet.dashboard.wording import ago
from fleet.store.schema import DAY_S, alerts, commands, journals, units
from fleet.store.search import unindexed
from fleet.store.units import decode_heartbeat

UNSUCCESSFUL = ("refused", "failed", "expired")

_MISSED_BEATS = 3
_STOPPED_S = 2 * DAY_S
_BACKLOG_S = 3600
_HOT_C = 80  # where a Raspberry Pi begins to throttle
_COMMAND_S = 7 * DAY_S
# With these a unit gives no verdicts or doubtful ones, or somebody is tampering with it.
_URGENT = ("check-failed", "check-reset", "bias", "not-accepted", "cloned", "refused-command")


class Concern(NamedTuple):
    """`code` is that of an alert of the hub's, which a manager can dismiss."""

    text: str
    urgent: bool = False
    code: str | None = None


@dataclass(frozen=True)
class Standing:
    """`link` is online, silent, lost, stopped, revoked, or "by file" if it never connected."""

    name: str
    site: str
    link: str
    seen: float | None
    health: Heartbeat | None
    concerns: list[Concern]

    @property
    def urgent(self) -> bool:
        return any(concern.urgent for concern in self.concerns)


def standings(db: sa.Connection, name: str | None = None) -> list[Standing]:
    """Of one unit or of all: the urgent first, then others with concerns, then the rest."""
    now = time.time()

    def by_unit(query: sa.Select[Any]) -> dict[str, list[Any]]:
        found = defaultdict(list)
        for row in db.execute(query.where(query.selected_columns.unit == name) if name else query):
            found[row.unit].append(row)
        return found

    raised = by_unit(sa.select(alerts).order_by(alerts.c.raised))
    gaps = by_unit(sa.select(journals).where(journals.c.missing > 0))
    failures = by_unit(_unmended_commands(now))
    found = []
    for (unit,) in by_unit(sa.select(units, units.c.name.label("unit"))).values():
        health = decode_heartbeat(unit.health) if unit.health else None
        link = _link(unit, health, now)
        concerns = [
            *_of_alerts(raised[unit.name], health),
            *(Concern(_failure(command)) for command in failures[unit.name]),
            *_of_link(link, unit.seen, now),
            *(_of_health(health) if health else ()),
            *(Concern(f"{j.missing} entries have not arrived yet.") for j in gaps[unit.name]),
        ]
        concerns = [] if unit.revoked else sorted(concerns, key=lambda one: not one.urgent)
        found.append(Standing(unit.name, unit.site or unit.name, link, unit.seen, health, concerns))
    return sorted(found, key=lambda unit: (not unit.urgent, not unit.concerns, unit.name))


def _link(unit: Any, health: Heartbeat | None, now: float) -> str:
    if unit.revoked:
        return "revoked"
    if unit.state == "online" and health and now - unit.seen > _MISSED_BEATS * health.every_s:
        return "silent"
    return str(unit.state or "by file")


def _of_link(link: str, seen: float | None, now: float) -> Iterator[Concern]:
    if link == "lost":
        yield Concern(f"Its connection was lost. Last report: {ago(seen)}.")
    elif link == "silent":
        yield Concern(f"It has stopped reporting. Last report: {ago(seen)}.")
    elif link == "stopped" and seen is not None and now - seen > _STOPPED_S:
        yield Concern(f"It has been switched off for {duration(now - seen)}.")


def _of_alerts(raised: list[Any], health: Heartbeat | None) -> Iterator[Concern]:
    fault = health.fault if health else None
    if fault:
        yield Concern(f"Fault: {fault}", urgent=True)
    for alert in raised:
        if alert.message != fault:
            urgent = alert.code.partition(":")[0] in _URGENT
            yield Concern(alert.message, urgent, alert.code if alert.source == "hub" else None)


def _of_health(health: Heartbeat) -> Iterator[Concern]:
    if health.backlog and health.backlog_age_s > _BACKLOG_S:
        waited = duration(health.backlog_age_s)
        yield Concern(f"{health.backlog} entries are unsent, the oldest for {waited}.")
    if (health.temperature_c or 0) >= _HOT_C:
        yield Concern(f"Its processor is at {health.temperature_c:.0f} °C. Give it shade and air.")


def _unmended_commands(now: float) -> sa.Select[Any]:
    """Those of this week that came to nothing, unless one of the same kind has worked since."""
    c, later = commands.c, commands.alias().c
    mended = sa.exists().where(
        later.unit == c.unit,
        later.action == c.action,
        later.issued > c.issued,
        unindexed(later.state) == "done",
    )
    recent = c.state.in_(UNSUCCESSFUL) & (c.updated > now - _COMMAND_S)
    return sa.select(c.unit, c.summary, c.state, c.reason).where(recent, ~mended).order_by(c.issued)


def _failure(command: Any) -> str:
    outcome = "was refused" if command.state == "refused" else "was not carried out"
    return f"The command to {command.summary} {outcome}: {command.reason}"
