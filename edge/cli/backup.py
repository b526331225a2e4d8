"""lactoscreen backup and lactoscreen restore"""

import os
from pathlib import Path

import click

from edge.cli.unit_options import become_owner, config_option
from edge.core.atomic import write_atomically
from edge.files.settings import parse_toml
from edge.store.backup import back_up, open_backup
from edge.store.lock import locked
from edge.unit.config import UnitConfig, load_config


@click.command()
@click.argument("out", metavar="FILE", type=click.Path(path_type=Path, dir_okay=False))
@config_option
def backup(out: Path, config_path: Path) -> None:
    """Save a unit in one file: journal, suppliers, bundles, configuration and keys.

    The unit may be running. Keep the file as you would a password.

    \b
    Example:
      lactoscreen backup /media/usb/unit-1.zip
    """
    config = load_config(config_path)
    credentials = config.uplink.credentials if config.uplink else None
    entries = back_up(out, config.data_dir, config_path, credentials)
    click.echo(f"saved {config.unit}, with {entries} entries, in {out}")


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--keep-config", is_flag=True, help="Keep this card's configuration.")
@config_option
def restore(path: Path, keep_config: bool, config_path: Path) -> None:
    """Put a backup on this card. Stop the unit first.

    What it replaces is moved aside, never deleted. The journal goes on under a new id.

    \b
    Example:
      lactoscreen restore /media/usb/unit-1.zip
    """
    with open_backup(path, config_path) as saved:
        text = config_path.read_bytes() if keep_config else saved.config()
        config = parse_toml(text, config_path, UnitConfig)
        with locked(config.data_dir, wait=False):
            if not config_path.exists() or config_path.read_bytes() != text:
                if config_path.exists():
                    old = config_path.with_name(f"{config_path.name}.before-restore")
                    write_atomically(old, config_path.read_bytes())
                    click.echo(f"this card's configuration is kept as {old}")
                write_atomically(config_path, text)
            credentials = config.uplink.credentials if config.uplink else None
            if credentials and not credentials.is_relative_to(config.data_dir):
                owner = config.data_dir.stat()
                for made in saved.restore_credentials(credentials):
                    os.chown(made, owner.st_uid, owner.st_gid)
            become_owner(config)
            entries, aside = saved.restore_data(config.data_dir)
    if aside:
        click.echo(f"this card's data is kept in {aside}")
    click.echo(f"restored {config.unit}, with {entries} entries, in {config.data_dir}")
