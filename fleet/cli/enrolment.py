"""lactoscreen fleet init, enrol and revoke"""

from pathlib import Path
from typing import get_args

import click

from fleet.cli.options import database_option, keys_option, opened
from fleet.control.dispatch import UNDER_WAY, WAITING, set_state
from fleet.control.keyring import CERTIFICATE_DAYS, Keyring, Role
from fleet.store.database import upsert, writing
from fleet.store.schema import commands, units

role_option = click.option(
    "--role",
    type=click.Choice(get_args(Role)),
    default="unit",
    show_default=True,
    help="A reader may subscribe to all that units send, and publish nothing.",
)
days_option = click.option(
    "--days",
    type=click.IntRange(1, 3650),
    default=CERTIFICATE_DAYS,
    show_default=True,
    help="How long the certificate lasts.",
)


def say_reload(keyring: Keyring) -> None:
    click.echo(f"Copy {keyring.broker_folder} to the broker, then: systemctl reload mosquitto")


@click.command()
@click.option(
    "--host",
    "hosts",
    multiple=True,
    required=True,
    help="The broker's name or address; repeatable.",
)
@click.option("--port", type=click.IntRange(1, 65535), default=8883, show_default=True)
@click.option(
    "--installed-at", metavar="DIR", help="Where the broker will keep its folder, if not in --keys."
)
@keys_option
def init(hosts: tuple[str, ...], port: int, installed_at: str | None, keys: Path) -> None:
    """Make a fleet's authority, its signing key and Mosquitto's configuration.

    Keep the folder on the manager's computer, not on the hub, and keep a copy of it.

    \b
    Example:
      lactoscreen fleet init --host broker.example.org --installed-at /etc/mosquitto/lactoscreen
    """
    keyring = Keyring.create(keys, hosts, port, installed_at)
    click.echo(f"Made the fleet of {keyring.url} in {keys}.")
    click.echo(f"The broker's configuration is {keyring.broker_folder / 'mosquitto.conf'}.")


@click.command()
@click.argument("names", nargs=-1, required=True)
@role_option
@click.option("--replace", is_flag=True, help="Give a new key, and revoke the old one.")
@days_option
@keys_option
def enrol(names: tuple[str, ...], role: Role, replace: bool, days: int, keys: Path) -> None:
    """Make a credentials folder for each name, and admit it to the broker.

    \b
    Example:
      lactoscreen fleet enrol kisumu-1 kisumu-2
    """
    keyring = Keyring(keys)
    keyring.enrol(role, names, days, replace=replace)
    for name in names:
        click.echo(f"{name}: {keyring.credentials(role, name)}")
    click.echo(f"Give each its own folder, and the broker {keyring.url}.")
    say_reload(keyring)


@click.command()
@click.argument("name")
@role_option
@keys_option
@database_option
def revoke(name: str, role: Role, keys: Path, database: str) -> None:
    """Revoke a certificate and its access rules. A unit's records stay in the hub.

    \b
    Example:
      lactoscreen fleet revoke kisumu-2
    """
    keyring = Keyring(keys)
    keyring.revoke(role, name)
    click.echo(f"Revoked {name}.")
    say_reload(keyring)
    if role == "unit" and ("://" in database or Path(database).is_file()):
        with opened(database) as engine, writing(engine) as db:
            upsert(db, units, [{"name": name, "revoked": True}])
            unfinished = commands.c.state.in_([*WAITING, *UNDER_WAY])
            set_state(db, (commands.c.unit == name) & unfinished, "cancelled", "revoked")
