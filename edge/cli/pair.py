"""lactoscreen pair."""

from http.client import HTTPConnection
from pathlib import Path

import click

from edge.cli.unit_options import config_option
from edge.core.errors import DeviceError, InputError
from edge.unit.config import load_config


@click.command()
@config_option
def pair(config_path: Path) -> None:
    """Print a code with which one phone can pair with the running unit, within five minutes.

    A unit with a screen shows the same under Unit, Pair a phone.

    \b
    Example:
      lactoscreen pair --config /etc/lactoscreen/unit.toml
    """
    panel = load_config(config_path).panel
    if not panel.enabled:
        raise InputError(f"{config_path} turns the panel off")
    connection = HTTPConnection("::1" if ":" in panel.host else "127.0.0.1", panel.port, 30)
    try:
        connection.request("POST", "/pair/code", headers={"Accept": "text/plain"})
        response = connection.getresponse()
        if response.status != 200:
            raise OSError(response.reason)
        click.echo(response.read())
    except OSError as error:
        raise DeviceError(
            f"the panel does not answer on port {panel.port} ({error}); is the unit running?"
        ) from error
    finally:
        connection.close()
