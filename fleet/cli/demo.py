"""`lactoscreen demo`."""

import contextlib
import signal
import tempfile
from pathlib import Path

import click

from edge.core.errors import InputError
from edge.unit.uplink_config import BrokerConfig
from fleet.demo.play import screen_some, serve
from fleet.demo.show import Show


@click.command()
@click.option(
    "--samples",
    type=click.IntRange(0),
    help="Screen this many, send all that is unsent, and exit.  [default: keep serving]",
)
@click.option(
    "--broker", "url", metavar="URL", help="A broker of yours.  [default: the demo's own]"
)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the journal is kept.  [default: a temporary folder; with --broker, your own]",
)
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def demo(samples: int | None, url: str | None, data_dir: Path | None, form: str) -> None:
    """Watch a simulated unit screen deliveries and report them over MQTT.

    Without --samples it goes on to serve the operator's panel and the fleet's dashboard.

    \b
    Example:
      lactoscreen demo --samples 20 --broker mqtt://127.0.0.1:1883
    """
    show = Show(as_json=form == "json")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as held:
        if url:
            broker = _own_broker(url)
            # What the broker does not take now must still be there on the next run.
            folder = data_dir or Path(click.get_app_dir("lactoscreen")) / "demo"
        else:
            from fleet.demo.broker import embedded_broker

            broker = BrokerConfig(broker=held.enter_context(embedded_broker()), protocol="3.1.1")
            folder = data_dir or Path(held.enter_context(tempfile.TemporaryDirectory()))
        show.say(f"The milk and the instruments are simulated. The broker is {broker.broker}")
        if samples is None:
            serve(folder, broker, show)
        else:
            screen_some(samples, folder, broker, show)


def _own_broker(url: str) -> BrokerConfig:
    try:
        # Nothing but simulated records is sent, so a trial broker on the network needs no TLS.
        return BrokerConfig(broker=url, allow_plain_text=True)
    except ValueError as error:
        raise InputError(f"--broker: {error}") from error
