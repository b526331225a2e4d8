"""lactoscreen outbox"""

from pathlib import Path

import click

from edge.cli.unit_options import config_option
from edge.core.errors import InputError
from edge.store.journal import FILE, Journal
from edge.unit.config import load_config
from edge.unit.uplink_config import Policy
from edge.uplink.carried import write_carried


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@config_option
@click.option(
    "--after",
    metavar="SEQ",
    type=click.IntRange(0),
    default=0,
    help="Leave out entries up to this one.",
)
@click.option(
    "--readings",
    type=click.Choice(["none", "laboratory", "all"]),
    default="laboratory",
    show_default=True,
    help="Whose raw readings to include.",
)
def outbox(file: Path, config_path: Path, after: int, readings: Policy) -> None:
    """Save a unit's entries to FILE, for `lactoscreen hub import`.

    The unit may go on running. Nothing is marked as sent, and the hub drops what it has already.

    \b
    Example:
      lactoscreen outbox /media/usb/unit-7.jsonl.gz
    """
    config = load_config(config_path)
    if not (config.data_dir / FILE).is_file():
        raise InputError(f"{config.data_dir} has no journal yet")
    if file.exists():
        raise InputError(f"{file} already exists")
    with Journal(config.data_dir / FILE, read_only=True) as journal:
        count = write_carried(file, config.unit, journal, after, readings)
    click.echo(f"Saved {count} entries to {file}.")
