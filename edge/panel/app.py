"""The panel as a whole: who may use it, and how its pages keep up with the unit."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from flask import Flask, Response, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from edge.core.errors import DeviceError
from edge.core.record import Record, Stamped
from edge.panel.pages import calibration, deliveries, inspection, pair, shifts, suppliers, upkeep
from edge.panel.pairing import Pairing
from edge.panel.station import Station, station
from edge.panel.web import is_local, new_app, serving
from edge.store.deliveries import find_delivery
from edge.store.suppliers import Suppliers
from edge.unit.loop import Unit
from edge.unit.panel_config import PanelConfig

_LONGEST_WAIT_S = 20


@contextmanager
def serve_panel(unit: Unit, config: PanelConfig) -> Iterator[str]:
    """Serve the panel from a thread, and give its address."""
    with serving(create_app(unit, config), config.host, config.port) as url:
        yield url


def create_app(unit: Unit, config: PanelConfig) -> Flask:
    app = new_app("edge.panel", config.names)
    folder = unit.config.data_dir
    app.extensions["station"] = Station(unit, config, Suppliers(folder), Pairing(folder))
    for module in (pair, deliveries, shifts, suppliers, inspection, calibration, upkeep):
        app.register_blueprint(module.pages)
    app.add_url_rule("/", view_func=_home)
    app.before_request(_await_news)
    app.context_processor(_page_context)
    app.after_request(_leave_redirect_to_script)
    unit.journal.on_append(lambda stamped: _forget_failure(app.extensions["station"], stamped))
    if config.print_every_slip:
        _print_each_delivery(app.extensions["station"])
    return app


def _home() -> ResponseReturnValue:
    unit = station().unit
    if not unit.status().calibrated:
        return redirect(url_for("calibration.collect"))
    return redirect(url_for("inspection.cases" if unit.config.battery else "deliveries.take"))


def _await_news() -> None:
    """A page asks for itself again with the status that it shows, and gets the next one."""
    unit = station().unit
    g.status = unit.status()
    shown = request.headers.get("X-Shown-Status", type=int)
    g.refreshing = shown is not None
    if g.refreshing:
        station().button.note_open_page(_LONGEST_WAIT_S + 5)
    has_left = request.environ.get("waitress.client_disconnected", bool)
    for _second in range(_LONGEST_WAIT_S):
        if g.status.version != shown or has_left():
            break
        g.status = unit.wait_status(g.status.version, 1)


def _page_context() -> dict[str, Any]:
    return {"station": station(), "status": g.get("status"), "is_local": is_local()}


def _leave_redirect_to_script(response: Response) -> Response:
    """The script posts forms, so that a refusal keeps what was typed, and then moves on itself."""
    if response.status_code == 302 and "X-Posted-By-Script" in request.headers:
        response.status_code = 204
    return response


def _forget_failure(station: Station, stamped: Stamped) -> None:
    """A later record, even one that the unit's button began, ends the notice of a failed job."""
    if isinstance(stamped.entry, Record):
        station.forget_job()


def _print_each_delivery(station: Station) -> None:
    printer = ThreadPoolExecutor(1, "printer")

    def print_slip(delivery_id: str) -> None:
        try:
            if delivery := find_delivery(station.unit.journal, delivery_id):
                station.print(station.slip(delivery))
            station.unit.clear_alert("printer")
        except DeviceError as error:
            station.unit.alert("printer", str(error))

    def queue(stamped: Stamped) -> None:
        record = stamped.entry
        if isinstance(record, Record) and record.purpose == "delivery" and record.delivery:
            printer.submit(print_slip, record.delivery)

    station.unit.journal.on_append(queue)
