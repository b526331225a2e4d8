"""lactoscreen fleet renew"""

from pathlib import Path

import click
import sqlalchemy as sa

from edge.core.errors import InputError
from fleet.cli.enrolment import days_option, say_reload
from fleet.cli.options import keys_option
from fleet.cli.signing import Signer, signs, units_argument
from fleet.control.keyring import Keyring, Role
from fleet.control.plans import Step
from fleet.store.schema import commands


@click.group()
def renew() -> None:
    """Renew certificates and keys. For a new key on a unit, see `fleet enrol --replace`.

    \b
    Example:
      lactoscreen fleet renew units all
    """


@renew.command()
@units_argument
@days_option
@signs
def units(signer: Signer, names: tuple[str, ...], days: int) -> None:
    """Send units a later certificate for the key that they have. No visit is needed.

    \b
    Example:
      lactoscreen fleet renew units all
    """
    chosen = signer.units(names)
    renewals = signer.keyring.renew("unit", chosen, days)
    signer.send([Step(unit, renewal) for unit, renewal in zip(chosen, renewals, strict=True)])


@renew.command()
@click.argument("role", type=click.Choice(["hub", "reader"]))
@click.argument("name")
@days_option
@keys_option
def client(role: Role, name: str, days: int, keys: Path) -> None:
    """Renew a hub's or a reader's certificate.

    \b
    Example:
      lactoscreen fleet renew client hub main
    """
    keyring = Keyring(keys)
    keyring.renew(role, [name], days)
    click.echo(f"Copy {keyring.credentials(role, name)} to the {role}.")


@renew.command()
@days_option
@keys_option
def broker(days: int, keys: Path) -> None:
    """Give the broker a new key and certificate, and extend the authority's own.

    \b
    Example:
      lactoscreen fleet renew broker
    """
    keyring = Keyring(keys)
    keyring.renew_broker(days)
    say_reload(keyring)


@renew.command("signing-key")
@signs
def signing_key(signer: Signer) -> None:
    """Make a new signing key, and tell every unit to obey it alone.

    A unit that misses this is told before its next command.

    \b
    Example:
      lactoscreen fleet renew signing-key
    """
    with signer.engine.connect() as db:
        if rollout := db.scalar(sa.select(commands.c.rollout).where(commands.c.state == "held")):
            raise InputError(f"rollout {rollout} is signed with the old key; finish or cancel it")
    signer.keyring.renew_signing_key()
    signer.send([], also_rekey=signer.keyring.units())
