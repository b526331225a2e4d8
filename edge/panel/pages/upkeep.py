"""The unit itself: answering its prompts, the white reference, the check sample, its health."""

from urllib.parse import urlsplit, urlunsplit

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.record import Record
from edge.core.wording import _
from edge.panel import charts, forms
from edge.panel.station import station
from edge.panel.web import is_loopback
from edge.unit.job import Job

pages = Blueprint("upkeep", __name__, url_prefix="/unit")

_CHARTED = 60


@pages.get("")
def overview() -> str:
    unit = station().unit
    tests = unit.journal.find(purpose="check", newest_first=True, limit=_CHARTED)
    checks = [test.entry for test in tests if isinstance(test.entry, Record)]
    return render_template(
        "unit.html",
        health=unit.health(),
        check=checks[0] if checks else None,
        control_charts=charts.control_charts(checks[::-1]),
        admits_phones=not is_loopback(station().config.host),
    )


@pages.get("/state")
def state() -> str:
    """The top bar alone, for pages that have nothing else to keep up to date."""
    return render_template("panel.html")


@pages.post("/proceed")
def proceed() -> ResponseReturnValue:
    station().unit.proceed()
    return _back()


@pages.post("/cancel")
def cancel() -> ResponseReturnValue:
    station().unit.cancel()
    return _back()


@pages.post("/acknowledge")
def acknowledge() -> ResponseReturnValue:
    """The notice of a test that left no record covers the last result and its buttons."""
    station().forget_job()
    return redirect(_page_before())


@pages.post("/reference")
def reference() -> ResponseReturnValue:
    station().unit.renew_reference()
    return redirect(url_for(".overview"))


@pages.post("/check")
def check() -> ResponseReturnValue:
    lot = forms.text("lot", _("Lot"))
    operator = forms.optional_text("operator", _("Operator"))
    station().start(Job(purpose="check", lot=lot, operator=operator))
    return redirect(url_for(".overview"))


def _back() -> ResponseReturnValue:
    """The script stays on the page, and so keeps what is being typed for the next sample."""
    if "X-Posted-By-Script" in request.headers:
        return "", 204
    return redirect(_page_before())


def _page_before() -> str:
    before = urlsplit(request.referrer or "")
    return urlunsplit(("", "", "/" + before.path.lstrip("/\\"), before.query, ""))
