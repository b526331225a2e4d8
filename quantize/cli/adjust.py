"""`lactoscreen adjust`."""

from dataclasses import asdict
from pathlib import Path

import click

from edge.core.bundle import load_bundle
from edge.screening.assay import Assay
from quantize.cli.measuring import Readings, pixel_option, reading_options
from quantize.cli.options import (
    EXISTING,
    check_outputs,
    out_option,
    print_figures,
    report_option,
    save,
)
from quantize.report.upkeep import adjustment_report, correction_words, left_out_words
from quantize.upkeep.adjustment import adjusted, corrections


@click.command()
@click.argument("bundle")
@click.argument("table", type=EXISTING)
@click.option("--bias-only", is_flag=True, help="Never change the slope.")
@pixel_option
@out_option
@report_option
@reading_options
def adjust(
    bundle: str,
    table: Path,
    bias_only: bool,
    pixel_um: float | None,
    out: Path,
    report: Path | None,
    readings: Readings,
    output_format: str,
) -> None:
    """Correct BUNDLE's bias, or its slope and bias, where the samples in TABLE prove a need.

    Five samples can show a bias. A slope takes ten that differ widely.

    \b
    Example:
      lactoscreen adjust milk.bundle this-week.csv --out milk-2.bundle
    """
    check_outputs(out, report, Path(bundle), table, readings.lab)
    assay = Assay(load_bundle(bundle))
    checked = readings.validation(assay, table, pixel_um)
    found = corrections(assay.manifest, checked, slope=not bias_only)
    result = adjusted(assay.bundle, found, checked.serial)
    for line in left_out_words(checked):
        click.echo(line, err=True)
    save(result, out, adjustment_report(result.manifest, checked, found), report)
    for each in found:
        if output_format == "json":
            samples, fit = each.before.samples, each.adjustment
            figures = asdict(fit) | {
                "n": len(samples),
                "left_out": [samples[n] for n in fit.left_out],
                "half_width": each.target.half_width,
            }
            print_figures({each.target.name: figures}, output_format, data=result.manifest.data)
        else:
            click.echo(f"{each.target.name}: {correction_words(each)}")
