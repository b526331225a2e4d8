"""What the panel and the dashboard share: the guard against other sites, and the server."""

import ipaddress
import mimetypes
import secrets
import socket
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, Flask, Response, abort, render_template, request
from waitress import wasyncore
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher
from werkzeug.exceptions import HTTPException
from werkzeug.utils import secure_filename

from edge.core.errors import DeviceError, InputError, LactoscreenError
from edge.core.wording import _
from edge.panel import words

MAX_UPLOAD_BYTES = 128 * 2**20

_THREADS = 16  # every open panel holds one while it waits for news
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def new_app(import_name: str, names: Collection[str]) -> Flask:
    """An app that answers to localhost, plain addresses and `names`, and to no other site."""
    app = Flask(import_name)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    app.config["SESSION_COOKIE_NAME"] = import_name  # cookies do not tell ports apart
    app.config["SESSION_COOKIE_SAMESITE"] = "Lax"
    app.secret_key = secrets.token_bytes()  # signs only the notices that outlive a redirect
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals.update(_=_, words=words)
    app.register_blueprint(
        Blueprint(
            "shared",
            __name__,
            static_folder="static/shared",
            static_url_path="/shared",
            template_folder="templates/shared",
        )
    )
    known = {"localhost", *(name.lower() for name in names)}

    @app.before_request
    def refuse_other_sites() -> None:
        # A name can be pointed at this machine by whoever owns it; an address cannot.
        if _host() not in known and _address(_host()) is None:
            abort(421, _("This page is not served under that name. Use its address."))
        if request.method not in ("GET", "HEAD") and not _is_same_origin():
            abort(403, _("A page of another site may not do this."))

    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(LactoscreenError, _refusal)
    return app


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


def is_local() -> bool:
    """Whether the request comes from this machine, and was not passed on by a proxy."""
    return (
        is_loopback(request.remote_addr or "")
        and is_loopback(_host())
        and not any(header in request.headers for header in _PROXY_HEADERS)
    )


def download(content: bytes | Iterable[bytes], name: str) -> Response:
    response = Response(content, mimetype=mimetypes.guess_type(name)[0] or "text/plain")
    response.headers.set("Content-Disposition", "attachment", filename=secure_filename(name))
    return response


@contextmanager
def serving(app: Flask, host: str, port: int) -> Iterator[str]:
    """Serve `app` from a thread, and give the address at which this machine reaches it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise DeviceError(
            f"cannot serve pages on {host} port {port}: {error.strerror}; choose another"
        ) from error
    channels: dict[int, Any] = {}
    workers = ThreadedTaskDispatcher()
    workers.set_thread_count(_THREADS)
    server: Any = create_server(  # its stubs misdescribe the trigger
        app,
        map=channels,
        _dispatcher=workers,
        sockets=[listener],
        max_request_body_size=MAX_UPLOAD_BYTES,
        channel_request_lookahead=1,  # lets a waiting request see that its browser has left
        clear_untrusted_proxy_headers=False,  # is_local must see them
    )
    thread = threading.Thread(target=server.run, name="pages", daemon=True)
    thread.start()
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    shown = f"[{reachable}]" if family == socket.AF_INET6 else reachable
    try:
        yield f"http://{shown}:{listener.getsockname()[1]}/"
    finally:
        workers.set_thread_count(0)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join()


def _host() -> str:
    try:
        return urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_same_origin() -> bool:
    """Browsers send one of these headers with every POST. A request with neither is a program."""
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        return False
    return request.origin in (None, f"http://{request.host}", f"https://{request.host}")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _refusal(error: Exception) -> tuple[str, int]:
    if isinstance(error, HTTPException):
        message, status = error.description, error.code or 500
    else:
        message, status = str(error), 400 if isinstance(error, InputError) else 503
    return render_template("refusal.html", message=message), status
