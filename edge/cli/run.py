"""lactoscreen run"""

import ctypes
import signal
import sys
from pathlib import Path

import click

from edge.cli.unit_options import config_option
from edge.cli.wiring import services
from edge.core.record import Alert, Record, Stamped
from edge.panel.language import choose_language
from edge.unit.config import load_config
from edge.unit.loop import Unit
from edge.unit.status import Status

LOW_BATTERY_STATUS = 75
_M_ARENA_MAX = -8


@click.command()
@config_option
def run(config_path: Path) -> None:
    """Run a unit: its loop, its panel and its uplink.

    SIGTERM or Ctrl-C stops it cleanly. When the battery is low it exits with status 75.

    \b
    Example:
      lactoscreen run --config /etc/lactoscreen/unit.toml
    """
    # glibc would keep a heap for each of some twenty threads, and give little of it back.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
    config = load_config(config_path)
    choose_language(config.panel.language)
    with Unit(config) as unit:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_signal: unit.stop())
        log = _Log()
        unit.watch(log.status)
        unit.journal.on_append(log.entry)
        with services(unit) as started:
            if started.panel_url:
                click.echo(f"panel: {started.panel_url}", err=True)
            unit.run()
    if unit.low_battery:
        sys.exit(LOW_BATTERY_STATUS)


class _Log:
    """A line for each change of state, each question to the operator, each record and alert."""

    def __init__(self) -> None:
        self._last = ""

    def status(self, status: Status) -> None:
        if status.fault:
            self._say(f"fault: {status.fault.message}")
        elif status.prompt and status.prompt.confirm:
            self._say(f"{status.state}: {status.prompt.text}")
        elif status.state == "ready":
            self._say(
                "ready" if status.calibrated else "ready to calibrate: no bundle is installed"
            )

    def entry(self, stamped: Stamped) -> None:
        entry = stamped.entry
        if isinstance(entry, Record):
            self._say(f"record {stamped.seq}: {entry.verdict}. {' '.join(entry.reasons)}")
        elif isinstance(entry, Alert):
            self._say(f"alert {entry.code}: {'over' if entry.cleared else entry.message}")

    def _say(self, line: str) -> None:
        if line != self._last:
            self._last = line
            click.echo(line, err=True)
