"""What the hub's and the manager's commands share."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import click
import msgspec
import sqlalchemy as sa

from edge.cli.printing import printable
from fleet.store.database import open_database

database_option = click.option(
    "--database",
    metavar="FILE|URL",
    default="hub.sqlite",
    envvar="LACTOSCREEN_DATABASE",
    show_default=True,
    show_envvar=True,
    help="The hub's SQLite file, or postgresql://USER@HOST/NAME.",
)
keys_option = click.option(
    "--keys",
    metavar="DIR",
    type=click.Path(path_type=Path, file_okay=False),
    default="fleet-keys",
    envvar="LACTOSCREEN_KEYS",
    show_default=True,
    show_envvar=True,
    help="The fleet's folder of keys.",
)
format_option = click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table"
)
existing_file = click.Path(path_type=Path, dir_okay=False, exists=True)


def opened(database: str) -> AbstractContextManager[sa.Engine]:
    """A database that is there already: a mistyped name must not make an empty one."""
    return open_database(database, create=False)


def print_rows(rows: Iterable[Mapping[str, object]], form: str) -> None:
    """As JSON, an object a line, or as a table."""
    listed = [dict(row) for row in rows]
    if form == "json":
        sys.stdout.write(msgspec.json.Encoder().encode_lines(listed).decode())
    elif listed:
        lines = [list(listed[0]), *([_cell(value) for value in row.values()] for row in listed)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            click.echo("  ".join(map(str.ljust, line, widths)).rstrip())
    else:
        click.echo("None.")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return "" if value is None else printable(str(value))
