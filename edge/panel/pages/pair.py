"""Only the unit's own screen and paired devices get past this."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.wording import _
from edge.panel.station import station
from edge.panel.web import is_local

pages = Blueprint("pair", __name__)

_COOKIE = "paired"
_COOKIE_LIFE_S = 400 * 86400  # the most that browsers allow
_OPEN_TO_ALL = ("pair.enter", "static", "shared.static")


@pages.before_app_request
def require_pairing() -> ResponseReturnValue | None:
    paired = station().pairing.knows(request.cookies.get(_COOKIE, ""))
    if is_local() or paired or request.endpoint in _OPEN_TO_ALL:
        return None
    if request.method != "GET":
        abort(403, _("This device is not paired with the unit."))
    return redirect(url_for("pair.enter"))


@pages.route("/pair", methods=["GET", "POST"])
def enter() -> ResponseReturnValue:
    if request.method == "GET":
        return render_template("pair.html")
    token = station().pairing.redeem(request.form.get("code", ""))
    if token is None:
        return render_template("pair.html", refused=True), 403
    response = redirect("/")
    response.set_cookie(_COOKIE, token, _COOKIE_LIFE_S, httponly=True, samesite="Lax")
    return response


@pages.post("/pair/code")
def offer() -> ResponseReturnValue:
    if not is_local():
        abort(403, _("Only the unit's own screen shows a pairing code."))
    code = station().pairing.offer()
    if request.accept_mimetypes.best == "text/plain":
        return code, {"Content-Type": "text/plain"}
    flash(_("On the phone, enter {code} within five minutes.").format(code=code))
    return redirect(url_for("upkeep.overview"))


@pages.post("/pair/forget")
def forget() -> ResponseReturnValue:
    station().pairing.forget_all()
    return redirect(url_for("upkeep.overview"))
