"""The dashboard as a whole."""

import gc
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from flask import Flask, abort, render_template, request
from sqlalchemy.exc import DataError, DBAPIError

from edge.core.finding import VERDICTS
from edge.panel.web import is_loopback, new_app, serving
from fleet.dashboard import wording
from fleet.dashboard.asked import PAGE, PERIODS, close_database, engine, link
from fleet.dashboard.pages import commands, drift, laboratory, login, milk, records, units
from fleet.store.database import describe_fault
from fleet.store.schema import QUANTITIES

_log = logging.getLogger(__name__)


@contextmanager
def serve_dashboard(
    engine: sa.Engine, host: str, port: int, names: Collection[str] = ()
) -> Iterator[str]:
    """Serve the dashboard from a thread, and give its address.

    `names` are the host names under which it is reached, as through a proxy.
    """
    with serving(create_app(engine, host, names), host, port) as url:
        gc.freeze()  # a full collection of all that was imported would hold a page for 0.1 s
        try:
            yield url
        finally:
            gc.unfreeze()


def create_app(engine: sa.Engine, host: str, names: Collection[str] = ()) -> Flask:
    app = new_app("fleet.dashboard", names)
    app.extensions["engine"] = engine
    app.extensions["door"] = login.Door(is_private=is_loopback(host) and not names)
    app.before_request(_refuse_nul)
    for module in (login, units, milk, drift, records, laboratory, commands):
        app.register_blueprint(module.pages)
    app.teardown_request(close_database)
    app.register_error_handler(DBAPIError, _database_fault)
    app.jinja_env.globals.update(
        say=wording,
        link=link,
        periods=PERIODS,
        quantities=QUANTITIES,
        verdict_order=VERDICTS[::-1],
        page_rows=PAGE,
        zip=zip,
    )
    for template in app.jinja_env.list_templates():  # so that no visitor waits for compiling
        app.jinja_env.get_template(template)
    return app


def _refuse_nul() -> None:
    """PostgreSQL's text cannot hold one, so nothing stored has one."""
    if any("\0" in text for text in (request.path, *request.args.values())):
        abort(400, "The address holds a NUL character.")


def _database_fault(error: DBAPIError) -> tuple[str, int]:
    _log.warning("%s", describe_fault(engine(), error))
    if isinstance(error, DataError):
        message, status = "The database cannot hold a value that was sent.", 400
    else:
        message, status = "The database does not answer. The hub's log says why.", 503
    return render_template("refusal.html", message=message), status
