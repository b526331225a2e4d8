"""`lactoscreen train spectra`."""

from pathlib import Path
from typing import Any

import click

from edge.core.manifest import SpectrumInput
from edge.core.reading import SIGNALS, Signal
from quantize.cli.options import EXISTING, Training, target_names, train_options
from quantize.cli.progress import progress
from quantize.data.calibration_set import calibration_set, read_scans
from quantize.export.spectra_graph import calibration_bundle
from quantize.report.spectra import calibration_report, cautions
from quantize.spectra.calibration import METHODS, Calibration, calibrate


@click.command()
@click.argument("table", type=EXISTING)
@click.option("--target", required=True, metavar="COL[,COL]", help="The columns to predict.")
@click.option("--signal", type=click.Choice(SIGNALS), help="Needed unless the files state it.")
@click.option("--lab", type=EXISTING, help="A separate table of laboratory values, by sample.")
@click.option("--group", metavar="COL", help="Rows that belong together.  [default: sample]")
@click.option(
    "--time", metavar="COL", help="Each scan's date or week, to validate forward in time."
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="auto",
    show_default=True,
    help="pls is absorbance, SNV and one PLS model. vc-svm is for classes only.",
)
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
    data = calibration_set(scans, target_names(target), group, time, classes=method == "vc-svm")
    with progress("Calibrating") as advance:
        fit = calibrate(data, method, advance)
    manifest = training.manifest(
        source=scans,
        input=SpectrumInput(tuple(data.wavelength_nm.tolist()), data.signal),
        targets=tuple(each.target for each in fit.fits),
        distances=fit.distances,
        validation={each.target.name: each.held_out.figures() for each in fit.fits},
        training=_facts(fit, method),
    )
    bundle = calibration_bundle(fit, manifest)
    for warning in cautions(fit):
        click.echo(warning, err=True)
    training.finish(bundle, calibration_report(bundle.manifest, fit))


def _facts(fit: Calibration, method: str) -> dict[str, Any]:
    """How the bundle was made. No sample is named, since a bundle travels."""
    return {
        "method": method,
        "scans": len(fit.data.values),
        "samples": len(set(fit.data.samples)),
        "groups": len(set(fit.data.groups)),
        "left_out": {each.target.name: len(each.suspects) for each in fit.quantities},
        "later": {each.target.name: each.later.figures() for each in fit.quantities if each.later},
        "recipes": {each.target.name: each.recipes for each in fit.quantities},
        "classifiers": {each.target.name: each.summary for each in fit.classes},
    }
