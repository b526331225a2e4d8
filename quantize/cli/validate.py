"""`lactoscreen validate`."""

from pathlib import Path

import click

from edge.core.bundle import load_bundle
from edge.screening.assay import Assay
from quantize.cli.measuring import Readings, pixel_option, reading_options
from quantize.cli.options import EXISTING, check_outputs, print_figures, report_option
from quantize.report.upkeep import validation_advice, validation_report


@click.command()
@click.argument("bundle")
@click.argument("table", type=EXISTING)
@click.option("--each", is_flag=True, help="Judge each row alone, not each sample's mean.")
@pixel_option
@report_option
@reading_options
def validate(
    bundle: str,
    table: Path,
    each: bool,
    pixel_um: float | None,
    report: Path | None,
    readings: Readings,
    output_format: str,
) -> None:
    """Compare BUNDLE's results for the spectra or pictures in TABLE with their known values.

    Use samples that had no part in training it.

    \b
    Example:
      lactoscreen validate milk.bundle june.csv --report june.html
    """
    assay = Assay(load_bundle(bundle))
    report = report or Path(bundle).with_name(f"{Path(bundle).stem}-validation.html")
    check_outputs(None, report, Path(bundle), table, readings.lab)
    found = readings.validation(assay, table, pixel_um, each=each)
    manifest = assay.manifest
    print_figures(
        {predictions.name: predictions.figures() for predictions in found.predictions},
        output_format,
        data="simulated" if readings.simulated else manifest.data,
        invalid=len(found.invalid),
        unfamiliar=len(found.unfamiliar),
    )
    for line in validation_advice(manifest, found):
        click.echo(line, err=True)
    validation_report(manifest, found, table.name, simulated=readings.simulated).save(report)
    click.echo(f"Wrote the report {report}", err=True)
