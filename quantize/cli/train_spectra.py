"""`lactoscreen train spectra`."""

from pathlib import Path

import click

from edge.core.manifest import SpectrumInput
from edge.core.reading import SIGNALS, Signal
from quantize.cli.options import Training, target_names, train_options
from quantize.cli.progress import progress
from quantize.data.calibration_set import calibration_set, read_scans
from quantize.export.graph import GraphBuilder
from quantize.export.spectra import screened_nodes
from quantize.export.write import check_agreement, make_bundle, synthetic_rows
from quantize.report.page import Report
from quantize.spectra.calibration import calibrate


@click.command()
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option("--target", required=True, metavar="COL[,COL]", help="The columns to predict.")
@click.option("--signal", type=click.Choice(SIGNALS), help="Needed unless the files state it.")
@click.option("--lab", type=click.Path(exists=True, path_type=Path), help="Laboratory values.")
@click.option("--group", metavar="COL", help="Rows that belong together.  [default: sample]")
@click.option("--time", metavar="COL", help="When each scan was made, to validate forward in time.")
@click.option("--method", type=click.Choice(["auto", "pls"]), default="auto", show_default=True)
@train_options
def spectra(
    table: Path,
    target: str,
    signal: Signal | None,
    lab: Path | None,
    group: str | None,
    time: str | None,
    method: str,
    training: Training,
) -> None:
    """Calibrate the spectra in TABLE, or in a folder of exports, against known values.

    \b
    Example:
      lactoscreen train spectra milk.csv --target fat_pct,protein_pct \\
        --signal reflectance --group cow --time time --out milk.bundle
    """
    scans = read_scans(table, lab, signal)
    data = calibration_set(scans, target_names(target), group, time)
    with progress("Calibrating") as advance:
        fit = calibrate(data, method, advance)
    graph = GraphBuilder((len(data.wavelength_nm),))
    model = graph.finish(screened_nodes(graph, fit.model, fit.screen))
    agreement = check_agreement(model, data.values, fit.model.predict(data.values), 1e-2)
    manifest = training.manifest(
        source=scans,
        input=SpectrumInput(tuple(data.wavelength_nm.tolist()), data.signal),
        targets=tuple(q.target for q in fit.quantities),
        distances=fit.screen.distances,
        validation={p.name: p.figures() for p in [q.held_out for q in fit.quantities]},
        training={"method": method, "graph_agreement": agreement},
    )
    bundle = make_bundle(manifest, model, synthetic_rows(data.values))
    report = Report(f"Calibration {manifest.name}", bundle.manifest)
    for predictions in [q.held_out for q in fit.quantities]:
        report.predictions(predictions)
    training.finish(bundle, report)
