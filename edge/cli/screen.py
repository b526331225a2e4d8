"""`lactoscreen screen`."""

import gc
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import msgspec

from edge.cli.printing import print_screenings
from edge.cli.screen_files import FileSample, Stated, samples_in
from edge.core.bundle import load_bundle
from edge.core.finding import Screening
from edge.core.reading import SIGNALS, Signal
from edge.core.record import Record
from edge.screening.assay import Assay
from edge.screening.screener import Screener
from edge.store.rules import load_rules


class _ModelsCommand(click.Command):
    """Lets `--model A B` stand for `--model A --model B`, once the files have been named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--model" in args[1:] and not args[0].startswith("-"):
            args, option = args.copy(), ""
            for index, word in enumerate(args.copy()):
                if word.startswith("-"):
                    option = word
                elif option == "--model" and args[index - 1] != option:
                    args[index] = f"--model={word}"
        return super().parse_args(ctx, args)


@click.command(cls=_ModelsCommand)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--model",
    "models",
    multiple=True,
    required=True,
    metavar="BUNDLE...",
    help="Bundle files, or names of shipped bundles.",
)
@click.option("--rules", metavar="NAME|FILE", help="Judge the findings by these rules.")
@click.option("--signal", type=click.Choice(SIGNALS), help="[default: the file's, or the bundle's]")
@click.option("--each", is_flag=True, help="Screen the rows of a sample one by one.")
@click.option("--instrument", help="The instrument's model, to compare with the bundle's.")
@click.option("--milk", help="The type of milk, to compare with the bundle's.")
@click.option(
    "--declared",
    multiple=True,
    metavar="NAME=VALUE",
    help="What the label says, such as fat_pct=1.5 or fat_class=whole.",
)
@click.option(
    "--pixel-um",
    type=click.FloatRange(0, min_open=True),
    help="The micrographs' scale.  [default: that of the bundle's training pictures]",
)
@click.option("--simulated", is_flag=True, help="The readings are simulated, not measured.")
@click.option("--format", "form", type=click.Choice(["table", "json", "csv"]), default="table")
def screen(
    files: tuple[Path, ...],
    models: tuple[str, ...],
    rules: str | None,
    signal: Signal | None,
    each: bool,
    instrument: str | None,
    milk: str | None,
    declared: tuple[str, ...],
    pixel_um: float | None,
    simulated: bool,
    form: str,
) -> None:
    """Screen spectra, pictures, or tables that list pictures.

    Rows of one sample are screened together. A table's columns milk, temperature_c, supplier,
    declared_fat_pct and declared_fat_class are used where it has them.

    \b
    Example:
      lactoscreen screen today.csv --model raw-milk --rules eu-raw
    """
    if any("=" not in pair for pair in declared):
        raise click.BadParameter("write NAME=VALUE, such as fat_pct=1.5", param_hint="--declared")
    if declared and not rules:
        raise click.UsageError("a label is checked by rules: add --rules, such as eu-drinking")
    label = dict(pair.split("=", 1) for pair in declared)
    stated = Stated(signal, instrument, milk, label, pixel_um, simulated, each)
    # Every result is kept until it is printed, so collections would only walk them over and over.
    gc.disable()
    try:
        assays = [Assay(load_bundle(model)) for model in models]
        screener = Screener(assays, load_rules(rules) if rules else None)
        samples = samples_in(files, assays, stated)
        print_screenings(list(_judged(screener, samples, simulated)), form)
    finally:
        gc.freeze()
        gc.enable()


def _judged(
    screener: Screener, samples: Iterable[FileSample], simulated: bool
) -> Iterator[Screening]:
    """Each sample's screening, against what its supplier delivered further up."""
    history: dict[tuple[str | None, str | None], list[Record]] = {}
    for sample, outcomes, supplier in samples:
        earlier = history.get((supplier, sample.milk), ())
        result = screener.judge(sample, outcomes, earlier, simulated=simulated)
        if supplier and result.baseline:
            history[supplier, sample.milk] = [Record(**msgspec.structs.asdict(result))]
        else:
            result.baseline = {}
        yield result
