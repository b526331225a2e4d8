"""A change goes to a few units first. The rest get it once those have done well for a while."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from fleet.control.dispatch import UNDER_WAY, WAITING, set_state
from fleet.store.schema import commands, entries, rollouts
from fleet.store.units import all_health, raise_alert

_FEWEST_TESTS = 4
_c = commands.c


def advance(db: sa.Connection) -> None:
    for rollout in db.execute(sa.select(rollouts).where(rollouts.c.state == "running")).all():
        ours = _c.rollout == rollout.id
        members = db.execute(sa.select(_c.unit, _c.state, _c.reason, _c.updated).where(ours)).all()
        begun = [member for member in members if member.state not in ("held", "cancelled")]
        held = any(member.state == "held" for member in members)
        # A unit that stayed offline is a failure only while others wait for its verdict.
        failing = ("refused", "failed", "expired") if held else ("refused", "failed")
        if failed := next((member for member in begun if member.state in failing), None):
            _fail(db, rollout.id, failed.unit, failed.reason)
        elif any(member.state in (*WAITING, *UNDER_WAY) for member in begun):
            continue
        elif not held:
            db.execute(sa.update(rollouts).where(rollouts.c.id == rollout.id).values(state="done"))
        elif time.time() >= max((member.updated for member in begun), default=0) + rollout.soak_s:
            _widen(db, rollout.id, begun)


def stop(db: sa.Connection, rollout: str, reason: str) -> bool:
    """Cancel what has not been sent. False if there is no such rollout running."""
    set_state(db, (_c.rollout == rollout) & _c.state.in_(WAITING), "cancelled", reason)
    running = (rollouts.c.id == rollout) & (rollouts.c.state == "running")
    update = sa.update(rollouts).where(running).values(state="stopped", reason=reason)
    return db.execute(update).rowcount > 0


def _widen(db: sa.Connection, rollout: str, first: Sequence[Any]) -> None:
    for member in first:
        if trouble := _trouble(db, member.unit, member.updated):
            _fail(db, rollout, member.unit, trouble)
            return
    set_state(db, (_c.rollout == rollout) & (_c.state == "held"), "queued")


def _trouble(db: sa.Connection, unit: str, since: float) -> str | None:
    health = all_health(db, [unit]).get(unit)
    if health is None:
        return "the hub has no health from it"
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
