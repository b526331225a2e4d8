"""The list of suppliers: picking one, changing one, and importing a table of them."""

from flask import Blueprint, Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.wording import _
from edge.files.export import csv_text
from edge.panel import forms
from edge.panel.station import station
from edge.panel.web import download
from edge.store.supplier_table import HEADINGS, suppliers_in
from edge.store.suppliers import Supplier

pages = Blueprint("suppliers", __name__, url_prefix="/suppliers")

_LISTED = 100


@pages.get("")
def show() -> str:
    found = station().suppliers.search(request.args.get("find", ""))
    edited = station().suppliers.get(request.args.get("edit"))
    return render_template(
        "suppliers.html", listed=found[:_LISTED], count=len(found), edited=edited
    )


@pages.post("")
def save() -> ResponseReturnValue:
    supplier_id = forms.text("supplier", _("Number"))
    if "remove" in request.form:
        station().suppliers.remove(supplier_id)
    else:
        name = forms.optional_text("name", _("Name")) or ""
        supplier = Supplier(supplier_id, name, station().chosen_milk())
        if "new" in request.form:
            station().suppliers.add(supplier)
        else:
            station().suppliers.save([supplier])
    return redirect(url_for(".show"))


@pages.post("/import")
def import_table() -> ResponseReturnValue:
    imported = suppliers_in(forms.uploaded_table(HEADINGS), station().milks(), station().suppliers)
    station().suppliers.save(imported)
    flash(_("Suppliers imported: {count}").format(count=len(imported)))
    return redirect(url_for(".show"))


@pages.get("/suppliers.csv")
def export() -> Response:
    rows = ([s.id, s.name, s.milk] for s in station().suppliers.all())
    content = csv_text(["supplier", "name", "milk"], rows).encode("utf-8-sig")
    return download(content, "suppliers.csv")
