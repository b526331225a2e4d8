"""`lactoscreen explain`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from edge.core.bundle import load_bundle
from edge.core.errors import InputError, UnusableReading
from edge.core.micrograph_input import MicrographInput
from edge.core.reading import Micrograph
from edge.files.images import read_image
from edge.files.labels import IMAGE_SUFFIXES, read_labels
from edge.files.pictures import micrograph_reader
from quantize.cli.options import FILE_TO_WRITE
from quantize.cli.progress import progress
from quantize.cli.train_micrographs import PIXEL_UM

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("bundle_path", metavar="BUNDLE", type=click.Path(path_type=Path))
@click.argument("files", metavar="[FILE]...", nargs=-1, type=_FILE)
@click.option("--pixel-um", type=PIXEL_UM, help="The pictures' scale.  [default: as in training]")
@click.option(
    "--pictures",
    "most",
    type=click.IntRange(1),
    default=12,
    show_default=True,
    help="The most to average over, spread through those given.",
)
@click.option(
    "--report", "--out", type=FILE_TO_WRITE, help="[default: NAME-explained.html, beside BUNDLE]"
)
def explain(
    bundle_path: Path,
    files: tuple[Path, ...],
    pixel_um: float | None,
    most: int,
    report: Path | None,
) -> None:
    """Picture what a micrograph network looks at, in an HTML report.

    A FILE is a micrograph or a table of them; with none, stored training fields are used. The
    network's float weights must lie beside BUNDLE, as training left them.

    \b
    Example:
      lactoscreen explain scope.bundle held-out/labels.csv --report scope-explained.html
    """
    from quantize.export.network_weights import load_network, weights_path
    from quantize.report.explanation import explanation_report
    from quantize.upkeep import explain as method

    bundle = load_bundle(bundle_path)
    spec = bundle.manifest.input
    if not isinstance(spec, MicrographInput):
        raise InputError(f"{bundle_path} is not for micrographs, the only kind that explain takes")
    report = report or bundle_path.with_name(f"{bundle_path.stem}-explained.html")
    if report.resolve() in {
        path.resolve() for path in (bundle_path, weights_path(bundle_path), *files)
    }:
        raise InputError(f"writing {report} would destroy a file of this job; name another")
    module, stored = load_network(bundle_path)
    fields = {} if files else {f"Training field {n}": row for n, row in enumerate(stored[:most], 1)}
    pictures = list(_pictures(files, pixel_um))
    for name, read in pictures[:: max(1, len(pictures) // most)][:most]:
        try:
            fields[name] = method.levels_of(read(), spec)
        except UnusableReading as error:
            click.echo(f"Left out {name}: {error}", err=True)
    if not fields:
        raise InputError("none of the pictures can be used")
    with progress("Explaining") as advance:
        explanations = method.explain(bundle, spec, module, list(fields.values()), advance)
    explanation_report(bundle.manifest, list(fields), explanations).save(report)
    click.echo(f"Wrote {report}", err=True)


def _pictures(
    files: Sequence[Path], pixel_um: float | None
) -> Iterator[tuple[str, Callable[[], Micrograph]]]:
    def alone(file: Path) -> Micrograph:
        return Micrograph(read_image(file), pixel_um)

    for file in files:
        if file.suffix.lower() in IMAGE_SUFFIXES:
            yield str(file), partial(alone, file)
        else:
            labels = read_labels(file)
            read = micrograph_reader(labels, pixel_um)
            yield from (
                (name, partial(read, row)) for row, name in enumerate(labels.table.text("file"))
            )
