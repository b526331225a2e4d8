"""`lactoscreen export`."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from edge.core.atomic import write_atomically
from edge.core.bundle import load_bundle, shipped_bundles
from edge.core.errors import InputError, LactoscreenError
from quantize.cli.options import format_option, out_option
from quantize.cli.progress import progress

if TYPE_CHECKING:
    from quantize.export.runtimes import Outcome

_RUNTIMES = ("onnxruntime", "litert", "tensorrt")
_NO_CONVERTER = "it needs the TFLite converter: pip install '.[tflite-export]'"


@click.command()
@click.argument("name", metavar="BUNDLE")
@click.option(
    "--check",
    "table",
    metavar="TABLE",
    type=click.Path(exists=True, path_type=Path),
    help="Spectra or LABELS to measure accuracy on.  [default: the stored training inputs]",
)
@click.option(
    "--runtime",
    "asked",
    type=click.Choice(_RUNTIMES),
    multiple=True,
    help="Only for this one. Repeatable.  [default: all]",
)
@out_option
@format_option
def export(
    name: str, table: Path | None, asked: tuple[Any, ...], out: Path, output_format: str
) -> None:
    """Give a network bundle an int8 graph for onnxruntime, LiteRT and TensorRT.

    The network's float weights must lie beside BUNDLE, as training left them. Where int8 loses
    more than 1 point, the most sensitive layers stay float; if it still does, it is left out.

    \b
    Example:
      lactoscreen export scope.bundle --check held-out/labels.csv --out scope-int8.bundle
    """
    bundle = load_bundle(name)
    path = Path(name) if Path(name).is_file() else shipped_bundles()[name]
    convertible = importlib.util.find_spec("litert_torch") is not None
    if "litert" in asked and not convertible:
        raise LactoscreenError(f"no litert graph can be made; {_NO_CONVERTER}")

    from quantize.export.accuracy import Rows, labelled_rows
    from quantize.export.network_weights import load_network, weights_path
    from quantize.export.runtimes import Outcome, export_runtimes

    if out.resolve() in {file.resolve() for file in (path, weights_path(path), table or path)}:
        raise InputError(f"writing {out} would destroy a file of this job; name another")
    network = load_network(path)
    rows = labelled_rows(bundle, table) if table else Rows(network.calibration)
    runtimes: list[Any] = [
        r for r in dict.fromkeys(asked or _RUNTIMES) if convertible or r != "litert"
    ]
    with progress("Quantizing") as advance:
        exported, outcomes = export_runtimes(bundle, network, runtimes, rows, advance)
    if not (asked or convertible):
        outcomes.append(Outcome("litert", "int8", left_out=_NO_CONVERTER))
    write_atomically(weights_path(out), weights_path(path).read_bytes())
    exported.save(out)

    basis = {"rows": len(rows.inputs), "labelled": list(rows.truth), "data": bundle.manifest.data}
    for outcome in outcomes:
        fields = msgspec.structs.asdict(outcome) | basis
        click.echo(msgspec.json.encode(fields) if output_format == "json" else _line(outcome))
    click.echo(
        f"Wrote {out}. Accuracy is over {len(rows.inputs)} {bundle.manifest.data} readings "
        + (f"of {table}" if table else "from training")
        + f", labelled for {', '.join(rows.truth) or 'no target'}; "
        "without labels it is agreement with float32.",
        err=True,
    )


def _line(outcome: "Outcome") -> str:
    parts = [f"{outcome.runtime} {outcome.precision}".ljust(19)]
    if outcome.bytes:
        time = "on the unit" if outcome.ms is None else f"{outcome.ms:.3g} ms"
        parts += [f"{outcome.bytes / 1000:7.0f} kB", f"{time:>11}"]
        parts += [f"{name} {points:.1f} %" for name, points in outcome.accuracy.items()]
    if outcome.left_out:
        parts.append(f"left out: {outcome.left_out}")
    elif outcome.float_layers:
        parts.append(f"{outcome.float_layers} of {outcome.layers} layers left float")
    return "  ".join(parts)
