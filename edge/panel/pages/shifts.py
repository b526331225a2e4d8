"""A shift's totals and deliveries, on the screen, on a slip and as CSV."""

from collections.abc import Sequence
from datetime import datetime

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.errors import InputError
from edge.core.record import ShiftEnd
from edge.core.wording import _
from edge.files.export import Cell, csv_text
from edge.panel import forms
from edge.panel.slip import shift_slip
from edge.panel.station import station
from edge.panel.web import download
from edge.store.deliveries import COMPOSITION, Delivery, Shift, read_shift, shift_start

pages = Blueprint("shifts", __name__, url_prefix="/shift")

_LISTED = 300
_COLUMNS = (
    *("time", "sample", "supplier", "name", "milk", "quantity_kg", "temperature_c", "verdict"),
    *("outcome", "reasons", "tests", "operator", "decided_by", "decision_reason", "simulated"),
)


@pages.get("")
def show() -> str:
    shift = _asked_shift()
    journal = station().unit.journal
    earlier = shift_start(journal, shift.end.seq if shift.end else None)
    return render_template(
        "shift.html",
        shift=shift,
        end=shift.end.seq if shift.end else None,
        earlier=earlier,
        listed=shift.deliveries[: -_LISTED - 1 : -1],
        composition=COMPOSITION,
        slip=shift_slip(station().config.title, shift),
    )


@pages.get("/deliveries.csv")
def export() -> Response:
    deliveries = _asked_shift().deliveries
    findings = list(dict.fromkeys(name for d in deliveries for name in d.record.findings))
    analyser = list(dict.fromkeys(name for d in deliveries for name in d.record.analyser))
    header = [*_COLUMNS, *findings, *(f"analyser_{name}" for name in analyser)]
    rows = (_row(delivery, findings, analyser) for delivery in deliveries)
    began = datetime.fromtimestamp(
        deliveries[0].time if deliveries else station().unit.clock.time()
    )
    name = f"{station().unit.config.unit}-shift-{began:%Y-%m-%d-%H%M}.csv"
    return download(csv_text(header, rows).encode("utf-8-sig"), name)


@pages.post("/slip")
def print_slip() -> ResponseReturnValue:
    station().print(shift_slip(station().config.title, _asked_shift()))
    return redirect(url_for(".show", end=request.args.get("end")))


@pages.post("/operator")
def name_operator() -> ResponseReturnValue:
    station().unit.journal.remember(
        "operator", forms.optional_text("operator", _("Operator")) or ""
    )
    return redirect(url_for(".show"))


@pages.post("/end")
def end() -> ResponseReturnValue:
    if station().unit.status().job:
        raise InputError(_("Wait until the test has finished."))
    ended = station().record(ShiftEnd(station().operator()))
    station().unit.journal.remember("operator", "")
    return redirect(url_for(".show", end=ended.seq))


def _asked_shift() -> Shift:
    journal = station().unit.journal
    if "end" not in request.args:
        return read_shift(journal)
    seq = request.args.get("end", 0, int)
    end = journal.get(seq) if 0 < seq <= journal.last_seq else None
    if end is None or not isinstance(end.entry, ShiftEnd):
        abort(404, _("There is no such shift."))
    return read_shift(journal, end)


def _row(delivery: Delivery, findings: Sequence[str], analyser: Sequence[str]) -> list[Cell]:
    record, change = delivery.record, delivery.cancellation or delivery.override
    supplier = station().suppliers.get(record.supplier)
    return [
        datetime.fromtimestamp(delivery.time).astimezone().isoformat(timespec="seconds"),
        record.sample,
        record.supplier,
        supplier.name if supplier else None,
        record.milk,
        record.quantity_kg,
        record.temperature_c,
        delivery.verdict,
        delivery.standing,
        " ".join(record.reasons),
        delivery.tests,
        record.operator,
        change.operator if change else None,
        change.reason if change else None,
        "yes" if record.simulated else "no",
        *(record.findings[name].value if name in record.findings else None for name in findings),
        *map(record.analyser.get, analyser),
    ]
