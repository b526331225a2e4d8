"""lactoscreen hub"""

import logging
import signal
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import click
import msgspec
import sqlalchemy as sa

from edge.core.bundle import MAX_BYTES
from edge.core.errors import InputError
from edge.core.messages import json_schema
from edge.files.source import refuse_past
from edge.panel.web import new_app, serving
from edge.unit.uplink_config import BrokerConfig
from edge.uplink.carried import read_carried
from fleet.cli.options import database_option, existing_file, format_option, opened, print_rows
from fleet.control import plans
from fleet.hub.ingest import ingest
from fleet.hub.service import Hub
from fleet.store import backup as backups
from fleet.store.database import is_sqlite, open_database, writing
from fleet.store.schema import set_aside
from fleet.store.totals import fold_all

_IMPORTED_AT_ONCE = 1000


def _address(
    _context: click.Context, _option: click.Parameter, text: str
) -> tuple[str, int] | None:
    if text == "off":
        return None
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise click.BadParameter("give PORT, HOST:PORT or off")
    return host.strip("[]") or "127.0.0.1", int(port)


def _address_option(name: str, default: str, text: str) -> Callable[[Any], Any]:
    return click.option(
        name,
        metavar="[HOST:]PORT",
        default=default,
        show_default=True,
        callback=_address,
        help=text,
    )


@click.group()
def hub() -> None:
    """Collect and show the fleet's results.

    \b
    Example:
      lactoscreen hub run --broker mqtt://127.0.0.1:1883
    """


@hub.command()
@click.option("--broker", metavar="URL", required=True, help="mqtts://HOST[:PORT]")
@click.option(
    "--credentials",
    metavar="DIR",
    type=click.Path(path_type=Path, file_okay=False, exists=True),
    help="The folder made by: fleet enrol --role hub.",
)
@click.option("--username", help="For a broker with passwords; DIR/password holds the password.")
@click.option("--protocol", type=click.Choice(["5", "3.1.1"]), default="5", show_default=True)
@click.option("--allow-plain-text", is_flag=True, help="Permit mqtt:// beyond this computer.")
@database_option
@click.option("--share", metavar="GROUP", help="Divide the messages with other hubs of this group.")
@_address_option("--dashboard", "127.0.0.1:8081", "Where to serve the dashboard, or off.")
@_address_option("--metrics", "off", "Where to serve /metrics for Prometheus.")
@click.option("--name", "names", multiple=True, help="A host name by which the pages are reached.")
def run(
    database: str,
    share: str | None,
    dashboard: tuple[str, int] | None,
    metrics: tuple[str, int] | None,
    names: tuple[str, ...],
    **broker: Any,
) -> None:
    """Store what units send, and serve the dashboard, until SIGTERM or Ctrl-C.

    \b
    Example:
      lactoscreen hub run --broker mqtts://broker.example.org --credentials fleet-keys/hubs/main
    """
    try:
        config = BrokerConfig(**broker)
    except ValueError as error:
        raise InputError(str(error)) from error
    if share is not None and not share.replace("-", "").isalnum():
        raise InputError("a group's name has only letters, digits and dashes")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fleet").setLevel(logging.INFO)
    with open_database(database) as engine, ExitStack() as pages:
        if share and is_sqlite(engine):
            raise InputError("hubs that share the messages need one PostgreSQL database")
        service = Hub(engine, config, share)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_signal: service.stop())
        if dashboard:
            from fleet.dashboard.app import serve_dashboard

            url = pages.enter_context(serve_dashboard(engine, *dashboard, names=names))
            click.echo(f"dashboard: {url}", err=True)
        if metrics:
            from fleet.hub.metrics import add_metrics

            app = add_metrics(new_app(__name__, names), service, engine)
            click.echo(f"metrics: {pages.enter_context(serving(app, *metrics))}metrics", err=True)
        service.run()


@hub.command("import")
@click.argument("files", nargs=-1, required=True, type=existing_file)
@database_option
@format_option
def import_(files: tuple[Path, ...], database: str, form: str) -> None:
    """Store the files that units saved with `lactoscreen outbox`.

    \b
    Example:
      lactoscreen hub import /media/usb/unit-7.jsonl.gz
    """
    for file in files:
        sum(1 for _message in read_carried(file))  # gzip's checksum is at the end
    rows = []
    with open_database(database) as engine:
        for file in files:
            counts = Counter(stored=0, duplicate=0, clashing=0, set_aside=0)
            messages = ((where, payload, False) for where, payload in read_carried(file))
            while batch := list(islice(messages, _IMPORTED_AT_ONCE)):
                counts.update(ingest(engine, batch).counts)
            rows.append({"file": str(file), **counts})
        fold_all(engine)
    print_rows(rows, form)


@hub.command()
@click.argument("file", type=existing_file)
@database_option
def submit(file: Path, database: str) -> None:
    """Queue commands that were signed on another computer, with --out.

    \b
    Example:
      lactoscreen hub submit install.plan
    """
    refuse_past(file.name, file.stat().st_size, 2 * MAX_BYTES, "bytes")
    try:
        plan = msgspec.msgpack.decode(file.read_bytes(), type=plans.Plan)
        with opened(database) as engine, writing(engine) as db:
            plans.submit(db, plan)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not a file of signed commands: {error}") from error
    click.echo(f"Queued {len(plan.commands)} commands as {plan.id}.")


@hub.command("set-aside")
@database_option
@format_option
def list_set_aside(database: str, form: str) -> None:
    """List the messages that could not be stored, and why.

    \b
    Example:
      lactoscreen hub set-aside --format json
    """
    with opened(database) as engine, engine.connect() as db:
        found = db.execute(sa.select(set_aside).order_by(set_aside.c.received)).all()
    shown = None if form == "json" else 60
    rows = (
        {
            "topic": m.topic,
            "reason": m.reason,
            "payload": m.payload[:shown].decode(errors="replace"),
        }
        for m in found
    )
    print_rows(rows, form)


@hub.command()
def schema() -> None:
    """Print the JSON Schema of the MQTT messages.

    \b
    Example:
      lactoscreen hub schema > mqtt.schema.json
    """
    click.echo(msgspec.json.format(msgspec.json.encode(json_schema()), indent=1).decode())


@hub.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@database_option
def backup(file: Path, database: str) -> None:
    """Copy the database to FILE. Hubs may go on running.

    \b
    Example:
      lactoscreen hub backup hub-monday.sqlite
    """
    with opened(database) as engine:
        backups.back_up(engine, file)
    click.echo(f"Saved {file}.")


@hub.command()
@click.argument("file", type=existing_file)
@database_option
def restore(file: Path, database: str) -> None:
    """Fill a new database, of either kind, from a backup. Units send again what came after it.

    \b
    Example:
      lactoscreen hub restore hub-monday.sqlite --database postgresql://hub@localhost/milk
    """
    with open_database(database) as engine:
        backups.restore(file, engine)
    click.echo(f"Restored {file}.")
