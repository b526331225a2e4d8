"""lactoscreen doctor: check a whole unit, and say how to mend each fault."""

import os
import pwd
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from edge.cli.unit_options import become_owner, config_option
from edge.instruments.pins import Pins
from edge.unit.config import UnitConfig, load_config

_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command()
@config_option
@click.option("--white", is_flag=True, help="The white tile is in place: take a reference too.")
@click.option("--signals", is_flag=True, help="Light and sound each verdict, to check the wiring.")
@click.option(
    "--lamp-off", is_flag=True, help="Only put the lamp and lights out, as after a crash."
)
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def doctor(config_path: Path, white: bool, signals: bool, lamp_off: bool, form: str) -> None:
    """Check a unit's storage, instruments, bundles and broker. Exits 1 if any has a fault.

    Stop the service first, or the instruments are left out. Nothing is recorded.

    \b
    Example:
      sudo lactoscreen doctor --config /etc/lactoscreen/unit.toml --white
    """
    config = load_config(config_path.absolute())
    if lamp_off:
        with Pins(config.pins) as pins:
            pins.connect()
        return
    from edge.cli.checkup import check_unit

    _become_service(config)
    faults = 0
    for check in check_unit(config, white=white, signals=signals):
        faults += check.state == "fault"
        if form == "json":
            click.echo(msgspec.json.encode(check))
        else:
            text = "\n".join(textwrap.wrap(check.message, 76)).replace("\n", "\n" + " " * 22)
            state = click.style(f"{check.state:7}", fg=_COLOURS[check.state])
            click.echo(f"{state}{check.part:15}{text}")
    if faults:
        sys.exit(1)


def _become_service(config: UnitConfig) -> None:
    """Under sudo, meet the permissions that the service meets, in its working directory."""
    with suppress(KeyError, OSError):
        owner = config.data_dir.stat()
        os.chdir(config.data_dir)
        os.initgroups(pwd.getpwuid(owner.st_uid).pw_name, owner.st_gid)
    become_owner(config)
