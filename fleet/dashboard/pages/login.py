"""Only this computer, or somebody who has logged in, gets past this."""

import re
import threading
import time
from collections.abc import Callable

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge.panel.web import is_local
from fleet.dashboard.asked import database, engine
from fleet.store import logins
from fleet.store.database import writing

pages = Blueprint("login", __name__)

ATTEMPTS = 5
WAIT_S = 60

_COOKIE = "fleet.login"
_OPEN_TO_ALL = ("login.enter", "static", "shared.static")
_OWN_PAGE = re.compile(r"/(?!/)[\w%/?&=+.,:;~@!$'()*-]*", re.ASCII)


class Door:
    """A dashboard `is_private` if it listens on loopback alone and has no name for a proxy."""

    def __init__(self, *, is_private: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_private = is_private
        self.clock = clock
        self._failures: dict[tuple[str, str], tuple[int, float]] = {}
        self._lock = threading.Lock()  # also bounds the memory that hashing takes

    def admits(self, name: str, password: str) -> bool:
        """After five wrong passwords, that address may not try that name for a minute."""
        key = (request.remote_addr or "", name)
        with self._lock:
            now = self.clock()
            self._failures = {k: v for k, v in self._failures.items() if now - v[1] < WAIT_S}
            failures, _ = self._failures.get(key, (0, now))
            if failures >= ATTEMPTS:
                abort(429, "Too many wrong passwords. Wait a minute, then try again.")
            if logins.is_password(database(), name, password):
                self._failures.pop(key, None)
                return True
            self._failures[key] = (failures + 1, now)
            return False


@pages.before_app_request
def require_login() -> ResponseReturnValue | None:
    if request.endpoint in _OPEN_TO_ALL:
        return None
    g.user = logins.session_user(database(), request.cookies.get(_COOKIE, ""))
    # A proxy on this computer can pass for it, so once there is a login, it is always asked for.
    if g.user or (_door().is_private and is_local() and not logins.user_names(database())):
        return None
    if request.method != "GET":
        abort(403, "Log in first.")
    return redirect(url_for("login.enter", next=request.full_path.removesuffix("?")))


@pages.route("/login", methods=["GET", "POST"])
def enter() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("login.html", any_user=bool(logins.user_names(database())))
    name = request.form.get("name", "").strip()[: logins.LONGEST_NAME + 1]
    if not (name.isprintable() and _door().admits(name, request.form.get("password", ""))):
        return render_template("login.html", any_user=True, refused=True), 403
    with writing(engine()) as db:
        token = logins.begin_session(db, name)
    wanted = request.args.get("next", "")
    response = redirect(wanted if _OWN_PAGE.fullmatch(wanted) else "/")
    over_tls = (request.origin or "").startswith("https:")
    response.set_cookie(
        _COOKIE, token, logins.SESSION_S, httponly=True, samesite="Lax", secure=over_tls
    )
    return response


@pages.post("/logout")
def leave() -> ResponseReturnValue:
    with writing(engine()) as db:
        logins.end_session(db, request.cookies.get(_COOKIE, ""))
    response = redirect(url_for(".enter"))
    response.delete_cookie(_COOKIE)
    return response


def _door() -> Door:
    door: Door = current_app.extensions["door"]
    return door
