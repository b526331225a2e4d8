"""The lactoscreen command: its subcommands, and how a failure ends."""

import contextlib
import io
import os
import sys

import click

from edge.cli.lazy import Lazy, LazyGroup
from edge.core.errors import InputError, LactoscreenError

_COMMANDS = {
    "demo": Lazy("fleet.cli.demo:demo", "Watch a simulated unit screen deliveries.", "demo"),
    "screen": Lazy("edge.cli.screen:screen", "Screen spectra and pictures from files."),
    "inspect": Lazy("edge.cli.inspect:inspect", "Show what a file holds."),
    "scan": Lazy("edge.cli.scan:scan", "Take one scan from a spectrometer."),
    "globules": Lazy("edge.cli.globules:globules", "Measure the fat globules in a micrograph."),
    "run": Lazy("edge.cli.run:run", "Run a unit."),
    "install": Lazy("edge.cli.install:install", "Put a bundle or rules on this unit."),
    "doctor": Lazy("edge.cli.doctor:doctor", "Check a unit and say how to mend it."),
    "bench": Lazy("edge.cli.bench:bench", "Time this unit's assays."),
    "backup": Lazy("edge.cli.backup:backup", "Save a unit's data in one file."),
    "restore": Lazy("edge.cli.backup:restore", "Put a backup on a new card."),
    "outbox": Lazy("edge.cli.outbox:outbox", "Save a unit's entries for a hub to import."),
    "pair": Lazy("edge.cli.pair:pair", "Get a code that lets a phone use the panel."),
    "verify": Lazy("edge.cli.verify:verify", "Verify an inspection's evidence file."),
    "train": Lazy("quantize.cli.train:train", "Make a bundle from labelled readings.", "quantize"),
    "validate": Lazy(
        "quantize.cli.validate:validate", "Check a bundle against the laboratory.", "quantize"
    ),
    "adjust": Lazy("quantize.cli.adjust:adjust", "Correct a bundle's bias or slope.", "quantize"),
    "transfer": Lazy(
        "quantize.cli.transfer:transfer", "Carry a bundle to another instrument.", "quantize"
    ),
    "export": Lazy("quantize.cli.export:export", "Quantize a network for each runtime.", "nets"),
    "explain": Lazy("quantize.cli.explain:explain", "Picture what a network looks at.", "nets"),
    "hub": Lazy("fleet.cli.hub:hub", "Collect and show the fleet's results.", "fleet"),
    "fleet": Lazy("fleet.cli.fleet:fleet", "Enrol units and send them commands.", "fleet"),
}


@click.group(
    cls=LazyGroup, lazy=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="lactoscreen")
def cli() -> None:
    """Screen milk for added water, skimming, blending, centrifuging and freezing.

    \b
    Example:
      lactoscreen demo --samples 8
    """


def main() -> None:
    """Run the command. A failure is one message on standard error, with no traceback."""
    named = _COMMANDS.get(sys.argv[1] if sys.argv[1:] else "")
    if named and not named.target.startswith("quantize"):
        # Only training has large matrices. Elsewhere NumPy's idle threads spin, and slow the start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may lack the letters of a name.
    try:
        cli(prog_name="lactoscreen")
    except LactoscreenError as error:
        _fail(str(error), error.status)
    except MemoryError:
        _fail("there is not enough memory for this job; split its input", LactoscreenError.status)
    except OSError as error:
        if error.filename is None:
            _fail(error.strerror or str(error), LactoscreenError.status)
        _fail(f"{error.filename}: {error.strerror}", InputError.status)


def _fail(message: str, status: int) -> None:
    # A message may quote a file, whose control characters a terminal would obey.
    shown = "".join(c if c.isprintable() or c == "\n" else " " for c in message)
    click.echo(f"lactoscreen: {shown}", err=True)
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again on its way out, and add a message and a status.
        with contextlib.suppress(OSError):
            sys.stdout.close()
    sys.exit(status)
