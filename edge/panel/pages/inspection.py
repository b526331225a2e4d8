"""An inspector's cases: sealed samples, the signed evidence file and the report."""

import hashlib
from datetime import timedelta, timezone

import msgspec
from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.errors import InputError
from edge.core.record import Case, Record
from edge.core.wording import _
from edge.panel import forms
from edge.panel.station import products, station
from edge.panel.web import download
from edge.store.cases import Inspection, read_inspection
from edge.unit.job import Job

pages = Blueprint("inspection", __name__, url_prefix="/cases")

_LISTED = 50


@pages.get("")
def cases() -> str:
    sought = request.args.get("find", "").strip()
    sealed = station().unit.journal.find(sample=sought, purpose="inspection")
    with_seal = {test.entry.case for test in sealed if isinstance(test.entry, Record)}
    every = list(reversed(_cases().values()))
    found = [
        case
        for case in every
        if case.case in with_seal
        or sought.casefold() in " ".join(msgspec.structs.astuple(case)).casefold()
    ]
    inspector = every[0].inspector if every else ""
    return render_template("cases.html", cases=found[:_LISTED], inspector=inspector)


@pages.post("")
def open_case() -> ResponseReturnValue:
    case = Case(
        case=f"C{len(_cases()) + 1}",
        inspector=forms.text("inspector", _("Inspector")),
        place=forms.text("place", _("Place"), 200),
        premises=forms.optional_text("premises", _("Premises")) or "",
        confirmed_time=_confirmed_time(),
    )
    station().record(case)
    return redirect(url_for(".show", case_id=case.case))


@pages.get("/<case_id>")
def show(case_id: str) -> str:
    return render_template("case.html", inspection=_inspection(case_id), products=products())


@pages.post("/<case_id>/time")
def confirm_time(case_id: str) -> ResponseReturnValue:
    case = _inspection(case_id).case
    station().record(msgspec.structs.replace(case, confirmed_time=_confirmed_time()))
    return redirect(url_for(".show", case_id=case_id))


@pages.post("/<case_id>/samples")
def test(case_id: str) -> ResponseReturnValue:
    inspection = _inspection(case_id)
    if inspection.boot != station().unit.clock.boot:
        raise InputError(_("The unit was switched off. Confirm the time again."))
    seal = forms.text("seal", _("Seal number"))
    earlier = station().unit.journal.find(sample=seal, purpose="inspection")
    if any(getattr(test.entry, "verdict", None) != "invalid" for test in earlier):
        raise InputError(_("Seal {seal} already has a result.").format(seal=seal))
    rules = forms.choice("product", _("Declared product"), products())
    fat_pct = forms.number("fat_pct", _("Label fat, %"), 0, 60)
    brand = forms.optional_text("brand", _("Brand, batch"))
    job = Job(
        purpose="inspection",
        case=case_id,
        sample=seal,
        seal=seal,
        rules=rules,
        product="; ".join(filter(None, [products().get(rules or ""), brand])) or None,
        declared={} if fat_pct is None else {"fat_pct": fat_pct},
        milk=station().chosen_milk(),
        temperature_c=forms.temperature(),
        operator=inspection.case.inspector,
        microscope="microscope" in request.form,
    )
    station().start(job)
    return redirect(url_for(".show", case_id=case_id))


@pages.get("/<case_id>/evidence")
def evidence(case_id: str) -> Response:
    return download(_signed(_inspection(case_id)), _file_name(case_id))


@pages.get("/<case_id>/report")
def report(case_id: str) -> str:
    inspection = _inspection(case_id)
    return render_template(
        "report.html",
        inspection=inspection,
        file_name=_file_name(case_id),
        sha256=hashlib.sha256(_signed(inspection)).hexdigest(),
    )


@pages.get("/key")
def public_key() -> Response:
    from edge.core.signing import public_hex
    from edge.store.evidence import evidence_key

    config = station().unit.config
    return download(f"{public_hex(evidence_key(config.data_dir))}\n".encode(), f"{config.unit}.pub")


def _cases() -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for stamped in station().unit.journal.find(kind="case"):
        if isinstance(stamped.entry, Case):
            cases.setdefault(stamped.entry.case, stamped.entry)
    return cases


def _inspection(case_id: str) -> Inspection:
    inspection = read_inspection(station().unit.journal, case_id)
    return inspection or abort(404, _("There is no such case."))


def _confirmed_time() -> str:
    """The form's time, in the zone of the inspector's device."""
    if "confirmed" not in request.form:
        raise InputError(_("Check the date and time, and tick the box."))
    offset_min = forms.number("offset_min", _("Date and time"), -1000, 1000)
    typed = forms.moment("time", _("Date and time"))
    if typed.year < 2020:  # a clock that has lost its battery
        raise InputError(_("Check the date and time, and tick the box."))
    if offset_min is None:
        return typed.astimezone().isoformat(timespec="seconds")
    zone = timezone(timedelta(minutes=round(offset_min)))
    return typed.replace(tzinfo=zone).isoformat(timespec="seconds")


def _signed(inspection: Inspection) -> bytes:
    from edge.store.evidence import Evidence, evidence_key, sign_evidence

    unit = station().unit
    key = evidence_key(unit.config.data_dir)
    return sign_evidence(Evidence(unit.config.unit, inspection), unit.journal, unit.installed, key)


def _file_name(case_id: str) -> str:
    return f"{station().unit.config.unit}-{case_id}.evidence.zip"
