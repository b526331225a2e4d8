"""The laboratory's results go in, and labelled readings for `train` come out."""

from collections.abc import Iterator
from itertools import chain

import msgspec
import sqlalchemy as sa
from flask import Blueprint, Response, abort, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from edge.panel import forms
from edge.panel.web import download
from edge.store.labelled import Labelled, labelled_files, zipped
from edge.store.laboratory import SAMPLE_COLUMNS
from fleet.control.laboratory import labelled_readings, upload
from fleet.dashboard import asked
from fleet.dashboard.asked import database
from fleet.store.database import writing
from fleet.store.entries import decode_record
from fleet.store.schema import laboratory
from fleet.store.search import newest_test

pages = Blueprint("laboratory", __name__, url_prefix="/laboratory")


@pages.get("")
def results() -> str:
    db, scope, c = database(), asked.scope(), laboratory.c
    query = sa.select(laboratory).order_by(c.entered.desc(), c.unit, c.sample).limit(asked.PAGE)
    rows = []
    for result in db.execute(query.where(c.unit == scope.unit) if scope.unit else query).all():
        test = newest_test(db, result.unit, result.sample)
        findings = decode_record(test.body).findings if test else {}
        rows.append((result, msgspec.json.decode(result.results), test, findings))
    return render_template("laboratory.html", scope=scope, rows=rows)


@pages.post("")
def take_results() -> ResponseReturnValue:
    table = forms.uploaded_table(SAMPLE_COLUMNS)
    with writing(asked.engine()) as db:
        matched, waiting = upload(db, table)
    flash(f"Results matched to records: {matched}.")
    if waiting:
        named = ", ".join(waiting[:10])[:300]
        flash(f"Kept until their records arrive ({len(waiting)}): {named}")
    return redirect(url_for(".results"))


@pages.get("/readings.zip")
def export() -> Response:
    samples = _labelled(asked.engine(), asked.text("unit"))
    first = next(samples, None)
    if first is None:
        abort(404, "The hub has no raw readings with known values. Upload results first.")
    return download(zipped(labelled_files(chain([first], samples))), "readings.zip")


def _labelled(engine: sa.Engine, unit: str | None) -> Iterator[Labelled]:
    """A download outlives its request, so it has a connection of its own."""
    with engine.connect() as db:
        yield from labelled_readings(db, unit)
