"""lactoscreen fleet units, dismiss, commands and cancel"""

from collections import defaultdict

import click
import sqlalchemy as sa

from edge.core.errors import InputError
from fleet.cli.options import database_option, format_option, opened, print_rows
from fleet.control import rollouts
from fleet.control.dispatch import WAITING, set_state
from fleet.store.database import writing
from fleet.store.schema import alerts, commands, units
from fleet.store.units import clear_alert, decode_heartbeat

_LISTED = 2000


@click.command()
@database_option
@format_option
def list_units(database: str, form: str) -> None:
    """List the units that the hub has heard from, with the codes of their open alerts.

    \b
    Example:
      lactoscreen fleet units
    """
    codes = defaultdict(list)
    with opened(database) as engine, engine.connect() as db:
        for alert in db.execute(sa.select(alerts).order_by(alerts.c.code)):
            codes[alert.unit].append(alert.code)
        found = db.execute(sa.select(units).order_by(units.c.name)).all()
    rows = []
    for unit in found:
        health = decode_heartbeat(unit.health) if unit.health else None
        rows.append(
            {
                "unit": unit.name,
                "site": unit.site,
                "state": "revoked" if unit.revoked else unit.state,
                "spectrometer": health and health.spectrometer,
                "bundles": health
                and [f"{name} ({sha[:8]})" for name, sha in health.bundles.items()],
                "backlog": health and health.backlog,
                "alerts": codes[unit.name],
            }
        )
    print_rows(rows, form)


@click.command()
@click.argument("unit")
@click.argument("code")
@database_option
def dismiss(unit: str, code: str, database: str) -> None:
    """Close an alert of the hub's. One whose cause remains comes back.

    \b
    Example:
      lactoscreen fleet dismiss kisumu-1 cloned
    """
    with opened(database) as engine, writing(engine) as db:
        if not clear_alert(db, unit, "hub", code):
            raise InputError(f"the hub has no alert {code} of its own for {unit}")


@click.command()
@click.argument("which", metavar="[ID|UNIT]", required=False)
@database_option
@format_option
def list_commands(which: str | None, database: str, form: str) -> None:
    """Show the newest commands: all, those queued together under an id, or a unit's.

    \b
    Example:
      lactoscreen fleet commands kisumu-1
    """
    c = commands.c
    query = sa.select(c.id, c.unit, c.state, c.summary.label("command"), c.reason)
    if which:
        query = query.where(_under(which) | (c.unit == which))
    with opened(database) as engine, engine.connect() as db:
        found = db.execute(query.order_by(c.issued.desc()).limit(_LISTED)).all()
    print_rows((row._asdict() for row in reversed(found)), form)


@click.command()
@click.argument("which", metavar="ID")
@database_option
def cancel(which: str, database: str) -> None:
    """Withdraw a command, or all that were queued with it, unless it has been sent.

    \b
    Example:
      lactoscreen fleet cancel 9f3c20ab
    """
    reason = "the manager cancelled it"
    with opened(database) as engine, writing(engine) as db:
        count = set_state(db, _under(which) & commands.c.state.in_(WAITING), "cancelled", reason)
        if not rollouts.stop(db, which, reason) and not count:
            raise InputError(f"no command of {which} is waiting to be sent")
    click.echo(f"Cancelled {count} commands.")


def _under(name: str) -> sa.ColumnElement[bool]:
    return (commands.c.id == name) | commands.c.id.startswith(f"{name}-", autoescape=True)
