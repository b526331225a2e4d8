"""A shift's totals and deliveries, on the screen, on a slip and as CSV."""

from datetime import datetime, timedelta

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.errors import InputError
from edge.core.record import ShiftEnd
from edge.core.wording import _
from edge.panel import forms
from edge.panel.ledger import deliveries_csv
from edge.panel.slip import shift_slip
from edge.panel.station import station
from edge.panel.web import download
from edge.store.shifts import COMPOSITION, Shift, shift_start, shifts_during

pages = Blueprint("shifts", __name__, url_prefix="/shift")

_LISTED = 100


@pages.get("")
def show() -> str:
    shift = _asked_shift()
    summary, end = shift.summary(), shift.end()
    skip = min(max(0, request.args.get("skip", 0, int)), summary.deliveries)
    return render_template(
        "shift.html",
        summary=summary,
        end=end,
        earlier=shift.start,
        listed=shift.newest(_LISTED, skip),
        skip_next=skip + _LISTED,
        composition=COMPOSITION,
        slip=shift_slip(station().config.title, summary),
    )


@pages.get("/deliveries.csv")
def export() -> Response:
    shift, unit = _asked_shift(), station().unit
    ended = datetime.fromtimestamp(end.time if (end := shift.end()) else unit.clock.time())
    content = deliveries_csv(unit.journal, shift.entries(), station().suppliers)
    return download(content, f"{unit.config.unit}-shift-{ended:%Y-%m-%d-%H%M}.csv")


@pages.get("/period.csv")
def export_period() -> Response:
    first, last = sorted([forms.moment("first", _("From")), forms.moment("last", _("To"))])
    unit, span = station().unit, (first.timestamp(), (last + timedelta(days=1)).timestamp())
    entries = shifts_during(unit.journal, *span)
    content = deliveries_csv(unit.journal, entries, station().suppliers, *span)
    return download(content, f"{unit.config.unit}-{first:%Y-%m-%d}-to-{last:%Y-%m-%d}.csv")


@pages.post("/slip")
def print_slip() -> ResponseReturnValue:
    station().print(shift_slip(station().config.title, _asked_shift().summary()))
    return redirect(url_for(".show", end=request.args.get("end")))


@pages.post("/operator")
def name_operator() -> ResponseReturnValue:
    station().unit.journal.remember(
        "operator", forms.optional_text("operator", _("Operator")) or ""
    )
    return redirect(url_for(".show"))


@pages.post("/end")
def end_shift() -> ResponseReturnValue:
    if station().unit.status().job:
        raise InputError(_("Wait until the test has finished."))
    if not station().shift(shift_start(station().unit.journal)).summary().deliveries:
        raise InputError(_("This shift has no deliveries. Another device may have ended the last."))
    ended = station().record(ShiftEnd(station().operator()))
    station().unit.journal.remember("operator", "")
    return redirect(url_for(".show", end=ended.seq))


def _asked_shift() -> Shift:
    journal, seq = station().unit.journal, None
    if "end" in request.args:
        seq = request.args.get("end", 0, int)
        end = journal.get(seq) if 0 < seq <= journal.last_seq else None
        if end is None or not isinstance(end.entry, ShiftEnd):
            abort(404, _("There is no such shift."))
    return station().shift(shift_start(journal, seq))
