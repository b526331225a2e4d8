"""`lactoscreen transfer`."""

from dataclasses import replace
from pathlib import Path

import click
import msgspec

from edge.core.bundle import load_bundle
from edge.core.errors import InputError
from edge.screening.assay import Assay
from quantize.cli.measuring import Readings, reading_options
from quantize.cli.options import (
    EXISTING,
    FILE_TO_WRITE,
    check_outputs,
    print_figures,
    report_option,
    save,
)
from quantize.cli.progress import progress
from quantize.report.transfer import transfer_advice, transfer_report
from quantize.upkeep import transfer as carrying
from quantize.upkeep.standards import MIN_SAMPLES, Standards


@click.command()
@click.argument("bundle")
@click.argument("first", type=EXISTING)
@click.argument("second", type=EXISTING, required=False)
@click.option(
    "--pick",
    type=click.IntRange(MIN_SAMPLES),
    metavar="N",
    help="Only name the N samples of FIRST to scan on the second instrument.",
)
@click.option("--out", type=FILE_TO_WRITE, help="The bundle to write.")
@click.option("--name", help="Its name.  [default: its file's]")
@click.option("--serial", help="The second instrument's serial number, to tie the bundle to it.")
@report_option
@reading_options
def transfer(
    bundle: str,
    first: Path,
    second: Path | None,
    pick: int | None,
    out: Path | None,
    name: str | None,
    serial: str | None,
    report: Path | None,
    readings: Readings,
    output_format: str,
) -> None:
    """Carry BUNDLE to a second instrument, from about ten samples scanned on both.

    FIRST holds their scans on the bundle's own instrument and SECOND on the other, under the same
    sample names. --signal and --instrument describe SECOND.

    \b
    Example:
      lactoscreen transfer milk.bundle lab.csv --pick 10
      lactoscreen transfer milk.bundle lab.csv unit-7.csv --out unit-7.bundle
    """
    assay = Assay(load_bundle(bundle))
    own = replace(readings, signal=None, instrument=None)
    standards = Standards.of(assay, own.scans(first))
    if pick and not (second or out):
        for sample in standards.pick(pick):
            if output_format == "json":
                click.echo(msgspec.json.encode({"sample": sample}))
            else:
                click.echo(sample)
        return
    if pick or not (second and out):
        raise InputError("give either SECOND and --out, or --pick alone")
    check_outputs(out, report, Path(bundle), first, second, readings.lab)
    scans = readings.scans(second)
    scans = replace(scans, signal=scans.signal or standards.signal, serial=serial or scans.serial)
    with progress("Transferring") as advance:
        done = carrying.transfer(assay.bundle, standards, scans, name or out.stem, advance)
    manifest = done.bundle.manifest
    for line in transfer_advice(assay.manifest, done):
        click.echo(line, err=True)
    save(done.bundle, out, transfer_report(assay.manifest, done), report)
    print_figures(manifest.validation, output_format, data=manifest.data)
