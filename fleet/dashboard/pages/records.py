"""Searching the records, exporting them, and one record with its readings."""

import math
from typing import Any, get_args

import msgspec
import sqlalchemy as sa
from flask import Blueprint, Response, abort, render_template, request

from edge.core.errors import InputError
from edge.core.finding import VERDICTS
from edge.core.record import Purpose
from edge.panel import forms
from edge.panel.web import download
from fleet.dashboard import asked, plots
from fleet.dashboard.asked import database
from fleet.dashboard.export import csv_pieces
from fleet.dashboard.stored import Stored, leaf_through
from fleet.store.decisions import decisions
from fleet.store.entries import decode_entry, decode_record, of_journal
from fleet.store.schema import DAY_S, entries, laboratory, readings
from fleet.store.search import Place, Search, find, of_delivery
from fleet.store.units import all_health

pages = Blueprint("records", __name__)

PURPOSES = get_args(Purpose)

_ID = f"<int(max={2**63 - 1}):number>"


@pages.get("/records")
def search() -> str:
    scope = asked.scope()
    rows, older = find(database(), _asked_search(scope), asked.PAGE, _asked_place())
    return render_template(
        "records.html",
        scope=scope,
        rows=rows,
        decided=decisions(database(), rows),
        older=older,
        full=len(rows) == asked.PAGE,
        purposes=PURPOSES,
    )


@pages.get("/records.csv")
def export() -> Response:
    scope = asked.scope()
    return download(csv_pieces(asked.engine(), _asked_search(scope), scope.site_of), "records.csv")


@pages.get(f"/records/{_ID}")
def show(number: int) -> str:
    db, row = database(), _row(number)
    sample = (laboratory.c.unit == row.unit) & (laboratory.c.sample == row.sample)
    known = db.scalar(sa.select(laboratory.c.results).where(sample))
    health = all_health(db, [row.unit]).get(row.unit)
    history = of_delivery(db, row.unit, row.delivery) if row.delivery else []
    try:
        stored, damage = _stored(row), None
    except InputError as error:
        stored, damage = Stored([], []), str(error)
    return render_template(
        "record.html",
        row=row,
        decision=decisions(db, [row]).get(row.id),
        site=asked.scope().site_of.get(row.unit, row.unit),
        record=decode_record(row.body),
        bundle_names={sha256[:8]: name for name, sha256 in health.bundles.items()}
        if health
        else {},
        synced=msgspec.json.decode(row.body).get("synced", True),
        known=msgspec.json.decode(known) if known else {},
        history=[(entry, decode_entry(entry.kind, entry.body)) for entry in history],
        stored=stored,
        damage=damage,
        spectrum=plots.spectrum(stored.scans),
    )


@pages.get(f"/records/{_ID}/<int:place>.png")
def picture(number: int, place: int) -> Response:
    pictures = _stored(_row(number)).pictures
    if place >= len(pictures):
        abort(404, "The record has no such picture.")
    return Response(pictures[place], mimetype="image/png")


def _row(number: int) -> sa.Row[Any]:
    row = database().execute(sa.select(entries).where(entries.c.id == number)).first()
    if row is None or row.kind != "result":
        abort(404, "There is no such record.")
    return row


def _stored(row: sa.Row[Any]) -> Stored:
    this = of_journal(readings, row.unit, row.journal) & (readings.c.seq == row.seq)
    data = database().scalar(sa.select(readings.c.data).where(this))
    return leaf_through(data) if data else Stored([], [])


def _asked_search(scope: asked.Scope) -> Search:
    first, last = asked.day("from", "From"), asked.day("until", "Until")
    return Search(
        units=scope.names,
        supplier=asked.text("supplier"),
        sample=asked.text("sample"),
        verdict=forms.choice("verdict", "Verdict", VERDICTS),
        purpose=forms.choice("purpose", "Purpose", PURPOSES),
        since=None if first is None else float(first * DAY_S),
        until=None if last is None else float((last + 1) * DAY_S),
    )


def _asked_place() -> Place | None:
    moment, number = request.args.get("time", type=float), request.args.get("id", 0, type=int)
    if moment is None:
        return None
    if not (math.isfinite(moment) and 0 <= number < 2**63):
        abort(400, "That is no place among the records.")
    return moment, number
