"""What the commands that work on a unit's data share."""

import os
from pathlib import Path

import click

from edge.unit.config import UnitConfig

config_option = click.option(
    "--config",
    "config_path",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False),
    default="/etc/lactoscreen/unit.toml",
    show_default=True,
    help="The unit's configuration.",
)


def become_owner(config: UnitConfig) -> None:
    """Under sudo, go on as the data's owner: the service could not change files left by root."""
    if os.geteuid() == 0 and config.data_dir.exists():
        owner = config.data_dir.stat()
        os.setegid(owner.st_gid)
        os.seteuid(owner.st_uid)
