"""A change goes to a few units first. The rest get it once those have done well for a while."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from edge.core.commands import Install
from edge.core.messages import Heartbeat
from fleet.control.dispatch import UNDER_WAY, WAITING, command_in, set_state
from fleet.store.schema import DAY_S, commands, entries, rollouts, units
from fleet.store.units import health_of, raise_alert

_FEWEST_TESTS = 4
_SILENT_DAYS = 3  # a unit may be switched off over a weekend
_SWITCH_S = 600  # a unit changes over between samples, so its health may lag behind its report
_c = commands.c


def advance(db: sa.Connection) -> None:
    for rollout in db.execute(sa.select(rollouts).where(rollouts.c.state == "running")).all():
        ours = _c.rollout == rollout.id
        columns = sa.select(_c.id, _c.unit, _c.state, _c.reason, _c.updated)
        members = db.execute(columns.where(ours)).all()
        begun = [member for member in members if member.state not in ("held", "cancelled")]
        held = any(member.state == "held" for member in members)
        # A unit that stayed offline is a failure only while others wait for its verdict.
        failing = ("refused", "failed", "expired") if held else ("refused", "failed")
        if failed := next((member for member in begun if member.state in failing), None):
            _fail(db, rollout.id, failed.unit, failed.reason)
        elif any(member.state in (*WAITING, *UNDER_WAY) for member in begun):
            continue
        elif not held and rollout.reason:
            stop(db, rollout.id, f"its commands ran out while it was {rollout.reason}")
        elif not held:
            db.execute(sa.update(rollouts).where(rollouts.c.id == rollout.id).values(state="done"))
        elif not begun:
            stop(db, rollout.id, "the commands to its first units were cancelled")
        elif time.time() >= max(member.updated for member in begun) + rollout.soak_s:
            _widen(db, rollout.id, begun, rollout.soak_s)


def stop(db: sa.Connection, rollout: str, reason: str) -> bool:
    """Cancel what has not been sent. False if there is no such rollout running."""
    set_state(db, (_c.rollout == rollout) & _c.state.in_(WAITING), "cancelled", reason)
    running = (rollouts.c.id == rollout) & (rollouts.c.state == "running")
    update = sa.update(rollouts).where(running).values(state="stopped", reason=reason)
    return db.execute(update).rowcount > 0


def _widen(db: sa.Connection, rollout: str, first: Sequence[Any], soak_s: float) -> None:
    """Only once each of the first has been heard after its soak, with the change in use."""
    awaited = []
    for member in first:
        seen = db.scalar(sa.select(units.c.seen).where(units.c.name == member.unit)) or 0
        soaked, trouble = member.updated + soak_s, None
        health = health_of(db, member.unit) if seen >= soaked else None
        if health and _is_in_use(db, member.id, health):
            trouble = _trouble(db, member.unit, health, member.updated)
        elif health and seen > member.updated + _SWITCH_S:
            trouble = "it no longer uses what was installed"
        elif time.time() > soaked + _SILENT_DAYS * DAY_S:
            trouble = f"it has been silent for {_SILENT_DAYS} days"
        else:
            awaited.append(member.unit)
        if trouble:
            _fail(db, rollout, member.unit, trouble)
            return
    note = f"waiting to hear from {', '.join(awaited)}" if awaited else ""
    noted = (rollouts.c.id == rollout) & (rollouts.c.reason != note)
    db.execute(sa.update(rollouts).where(noted).values(reason=note))
    if not awaited:
        set_state(db, (_c.rollout == rollout) & (_c.state == "held"), "queued")


def _is_in_use(db: sa.Connection, command: str, health: Heartbeat) -> bool:
    action = command_in(db.execute(sa.select(_c.signed).where(_c.id == command)).scalar_one()).do
    assert isinstance(action, Install)
    if action.what == "rules":
        return action.name in health.rules.values()
    return action.sha256 in {*health.bundles.values(), *(c.sha256 for c in health.calibrations)}


def _trouble(db: sa.Connection, unit: str, health: Heartbeat, since: float) -> str | None:
    if health.fault:
        return f"it has a fault since the change: {health.fault}"
    if health.check == "failed":
        return "its check sample fails since the change"
    c = entries.c
    query = sa.select(c.verdict).where(c.unit == unit, c.time >= since, c.purpose == "delivery")
    verdicts = db.scalars(query).all()
    unaccepted = sum(verdict in ("invalid", "refer", "fail") for verdict in verdicts)
    if len(verdicts) >= _FEWEST_TESTS and 2 * unaccepted > len(verdicts):
        return f"{unaccepted} of its {len(verdicts)} tests since the change were not accepted"
    return None


def _fail(db: sa.Connection, rollout: str, unit: str, reason: str) -> None:
    stop(db, rollout, f"the rollout stopped at {unit}: {reason}")
    raise_alert(db, unit, "hub", "rollout", f"Rollout {rollout} stopped at this unit: {reason}")
