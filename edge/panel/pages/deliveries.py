"""Taking a delivery, and what can be done about one: retest, override, cancel, slip."""

from typing import cast

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.errors import InputError
from edge.core.finding import Action
from edge.core.record import Cancellation, Override
from edge.core.wording import _
from edge.panel import forms
from edge.panel.station import station
from edge.panel.web import is_local
from edge.store.deliveries import Delivery, find_delivery, newest_delivery
from edge.store.shifts import shift_start
from edge.unit.job import Job

pages = Blueprint("deliveries", __name__, url_prefix="/deliveries")

MAX_QUANTITY_KG = 50_000
_OFFERED = 4


@pages.get("")
def take() -> str:
    journal = station().unit.journal
    return render_template("deliver.html", delivery=newest_delivery(journal, shift_start(journal)))


@pages.post("")
def test() -> ResponseReturnValue:
    station().start(_typed_job())
    return redirect(url_for(".take"))


@pages.post("/arm")
def arm() -> str:
    """Let the unit's own button start what the form now holds, or nothing if that is wrong.

    The answer says who the supplier is, or who may be meant.
    """
    unit, suppliers = station().unit, station().suppliers
    job = supplier = before = refusal = None
    typed = request.form.get("supplier", "").strip()
    try:
        supplier = suppliers.identify(typed) if typed else None
        job = _typed_job()
    except InputError as error:
        refusal = str(error)
    device = None if is_local() else request.remote_addr
    if typed:
        station().button.offer(device, job)
    else:
        station().button.withdraw(device)
    if supplier:
        before = newest_delivery(unit.journal, shift_start(unit.journal), supplier.id)
    matches = suppliers.search(typed)[:_OFFERED] if typed and not supplier else []
    return render_template(
        "who.html", typed=typed, supplier=supplier, before=before, matches=matches, refusal=refusal
    )


@pages.get("/find")
def find() -> ResponseReturnValue:
    sample = forms.text("sample", _("Sample")).lower()
    return redirect(url_for(".show", delivery_id=_delivery(sample).id))


@pages.get("/<delivery_id>")
def show(delivery_id: str) -> str:
    delivery = _delivery(delivery_id)
    return render_template(
        "delivery.html",
        delivery=delivery,
        slip=station().slip(delivery),
        is_open=_is_open(delivery),
        decisions=_decisions(delivery),
    )


@pages.post("/<delivery_id>/retest")
def retest(delivery_id: str) -> ResponseReturnValue:
    if not _is_open(_delivery(delivery_id)):
        raise _closed()
    job = Job(
        delivery=delivery_id,
        temperature_c=forms.temperature(),
        operator=station().operator(),
        microscope="microscope" in request.form,
    )
    station().start(job)
    return redirect(url_for(".take"))


@pages.post("/<delivery_id>/override")
def override(delivery_id: str) -> ResponseReturnValue:
    delivery = _delivery(delivery_id)
    if not (offered := _decisions(delivery)):
        raise _closed()
    decision = forms.choice("action", _("Decision"), offered)
    reason, operator = forms.text("reason", _("Reason"), 300), forms.text("operator", _("Operator"))
    if decision is None:
        raise InputError(_("{label}: choose one from the list.").format(label=_("Decision")))
    if decision == "cancel":
        station().record(Cancellation(delivery.id, reason, operator))
    else:
        station().record(Override(delivery.id, cast(Action, decision), reason, operator))
    return redirect(url_for(".show", delivery_id=delivery.id))


@pages.post("/<delivery_id>/slip")
def print_slip(delivery_id: str) -> ResponseReturnValue:
    station().print(station().slip(_delivery(delivery_id)))
    return redirect(url_for(".take"))


def _typed_job() -> Job:
    supplier = station().suppliers.identify(forms.text("supplier", _("Supplier")))
    return Job(
        supplier=supplier.id,
        milk=station().chosen_milk() or supplier.milk,
        quantity_kg=forms.number("quantity_kg", _("Quantity, kg"), 0.01, MAX_QUANTITY_KG),
        temperature_c=forms.temperature(),
        operator=station().operator(),
        microscope="microscope" in request.form,
    )


def _delivery(delivery_id: str) -> Delivery:
    delivery = find_delivery(station().unit.journal, delivery_id)
    return delivery or abort(404, _("There is no such delivery."))


def _is_open(delivery: Delivery) -> bool:
    return not delivery.cancellation and delivery.seq > shift_start(station().unit.journal)


def _decisions(delivery: Delivery) -> tuple[str, ...]:
    """Milk that was neither accepted nor rejected is still to be settled after its shift."""
    if _is_open(delivery):
        return ("accept", "hold", "reject", "cancel")
    return ("accept", "reject") if delivery.standing in ("hold", "untested") else ()


def _closed() -> InputError:
    return InputError(_("This delivery is cancelled, or its shift has ended."))
