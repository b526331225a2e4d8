"""How commands and rollouts stand. The hub has no signing key, so none is given from here."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, render_template, request

from fleet.dashboard import asked
from fleet.dashboard.asked import database
from fleet.dashboard.attention import UNSUCCESSFUL
from fleet.store.schema import commands, refusals, rollouts

pages = Blueprint("commands", __name__)

_ROLLOUTS = 10
_c = commands.c


def newest_commands(*which: sa.ColumnElement[bool], count: int = asked.PAGE) -> Sequence[Any]:
    query = sa.select(_c.id, _c.unit, _c.summary, _c.issued, _c.state, _c.reason).where(*which)
    return database().execute(query.order_by(_c.issued.desc()).limit(count)).all()


def refused_strangers(unit: str | None) -> Sequence[Any]:
    """What units refused that this hub was not sending: forgeries and replays."""
    query = sa.select(refusals).order_by(refusals.c.received.desc()).limit(asked.PAGE)
    return database().execute(query.where(refusals.c.unit == unit) if unit else query).all()


@pages.get("/commands")
def listing() -> str:
    db, unit, rollout = database(), asked.text("unit"), asked.text("rollout")
    chosen = [column == text for column, text in ((_c.unit, unit), (_c.rollout, rollout)) if text]
    if before := request.args.get("before", type=float):
        chosen.append(_c.issued < before)
    newest = sa.select(rollouts).order_by(rollouts.c.created.desc()).limit(_ROLLOUTS)
    shown = db.execute(newest).all()
    counted = sa.select(_c.rollout, _c.state, sa.func.count()).group_by(_c.rollout, _c.state)
    progress: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, state, count in db.execute(counted.where(_c.rollout.in_([r.id for r in shown]))):
        progress[name][state] = count
    return render_template(
        "commands.html",
        rollouts=shown,
        progress=progress,
        unsuccessful=newest_commands(*chosen, _c.state.in_(UNSUCCESSFUL)),
        refusals=[] if rollout or before else refused_strangers(unit),
        others=newest_commands(*chosen, _c.state.not_in(UNSUCCESSFUL)),
    )
