"""The fleet at a glance, and one unit."""

import sqlalchemy as sa
from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fleet.control.accuracy import Agreement, on_this_spectrometer, pairs_of
from fleet.dashboard import asked, plots
from fleet.dashboard.asked import database
from fleet.dashboard.attention import standings
from fleet.dashboard.pages.commands import newest_commands, refused_strangers
from fleet.dashboard.pages.milk import chosen_data
from fleet.store import trends
from fleet.store.database import writing
from fleet.store.decisions import decisions
from fleet.store.entries import decode_record
from fleet.store.schema import commands, set_aside
from fleet.store.search import Search, find
from fleet.store.units import clear_alert

pages = Blueprint("units", __name__)

_CHECKS = 60
_NEWEST = 8


@pages.get("/")
def overview() -> str:
    db, days = database(), asked.period()
    units = standings(db)
    daily = trends.by_day(db, days, None)
    simulated = chosen_data(daily)
    wanted = (asked.text("find") or "").casefold()
    listed = [unit for unit in units if wanted in f"{unit.name}\n{unit.site}".casefold()]
    return render_template(
        "overview.html",
        units=[unit for unit in units if unit.link != "revoked"],
        listed=asked.one_page(listed),
        days=days,
        daily=daily,
        simulated=simulated,
        total=trends.Totals.of(list(daily[simulated].values())),
        verdicts=plots.verdicts(daily[simulated], days),
        set_aside=db.scalar(sa.select(sa.func.count()).select_from(set_aside)),
    )


@pages.get("/units/<name>")
def unit(name: str) -> str:
    db, days = database(), asked.period()
    standing = next(iter(standings(db, name)), None)
    if standing is None:
        abort(404, "The hub has not heard from a unit of that name.")
    health = standing.health
    daily = trends.by_day(db, days, [name])
    simulated = chosen_data(daily)
    checks = find(db, Search([name], purpose="check"), _CHECKS).rows
    last_heard = {check.journal: check.id for check in sorted(checks, key=lambda check: check.id)}
    # A new card numbers its entries afresh.
    checks = sorted(checks, key=lambda check: (last_heard[check.journal], check.seq))
    newest = find(db, Search([name]), _NEWEST).rows
    samples = on_this_spectrometer(db, name, health) if health else []
    return render_template(
        "unit.html",
        unit=standing,
        health=health,
        days=days,
        daily=daily,
        simulated=simulated,
        verdicts=plots.verdicts(daily[simulated], days),
        lines=plots.over_time(daily[simulated], days, trends.by_day(db, days, None)[simulated]),
        checks=checks,
        control_charts=plots.of_checks([decode_record(check.body) for check in checks]),
        samples=samples,
        errors=plots.against_laboratory(samples),
        agreements=[
            (finding, Agreement.of(pairs))
            for calibration in (health.calibrations if health else ())
            for finding, pairs in pairs_of(samples, calibration).items()
            if pairs
        ],
        rows=newest,
        decided=decisions(db, newest),
        commands=newest_commands(commands.c.unit == name, count=_NEWEST),
        refusals=refused_strangers(name),
    )


@pages.post("/units/<name>/dismiss")
def dismiss(name: str) -> ResponseReturnValue:
    with writing(asked.engine()) as db:
        clear_alert(db, name, "hub", request.form.get("code", ""))
    return redirect(url_for(".unit", name=name))


@pages.get("/set-aside")
def unstored() -> str:
    c = set_aside.c
    query = sa.select(c.received, c.topic, c.reason).order_by(c.received.desc()).limit(200)
    return render_template("set_aside.html", messages=database().execute(query).all())
