"""lactoscreen fleet user"""

import sys

import click

from fleet.cli.options import database_option, format_option, opened, print_rows
from fleet.store import logins
from fleet.store.database import writing


@click.group()
def user() -> None:
    """Manage the dashboard's logins.

    \b
    Example:
      lactoscreen fleet user add manager
    """


@user.command()
@click.argument("name")
@database_option
def add(name: str, database: str) -> None:
    """Add a login, or change its password, which is asked for or read from standard input.

    \b
    Example:
      lactoscreen fleet user add manager
    """
    with opened(database) as engine:
        if sys.stdin.isatty():
            password = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
        else:
            password = sys.stdin.readline().rstrip("\r\n")
        with writing(engine) as db:
            logins.set_password(db, name, password)
    click.echo(f"{name} can log in.")


@user.command()
@click.argument("name")
@database_option
def remove(name: str, database: str) -> None:
    """Remove a login, and end its sessions.

    \b
    Example:
      lactoscreen fleet user remove manager
    """
    with opened(database) as engine, writing(engine) as db:
        logins.remove_user(db, name)
    click.echo(f"Removed {name}.")


@user.command("list")
@database_option
@format_option
def list_users(database: str, form: str) -> None:
    """List the logins.

    \b
    Example:
      lactoscreen fleet user list
    """
    with opened(database) as engine, engine.connect() as db:
        print_rows(({"name": name} for name in logins.user_names(db)), form)
