"""lactoscreen scan: bring up one spectrometer."""

import sys
from typing import Any

import click
import msgspec
import numpy as np

from edge.core.errors import InputError, LactoscreenError, UnusableReading
from edge.core.reading import SIGNALS, Spectrum
from edge.core.wording import _
from edge.files.spectrum_json import spectrum_object
from edge.instruments.config import SpectrometerConfig
from edge.instruments.spectrometers import open_spectrometer

_TABLE_ROWS = 12


@click.command()
@click.argument("url", metavar="INSTRUMENT_URL")
@click.option("--sample", default="scan", help="The sample's name in the output.")
@click.option("--timeout", "timeout_s", type=float, help="Seconds to wait beyond the scan time.")
@click.option("--scan-time-ms", type=int, help="NeoSpectra; 2000 unless given.")
@click.option("--points", type=int, help="NeoSpectra; 257 unless given.")
@click.option("--configuration", type=int, help="NIRscan: a stored one; 0 unless given.")
@click.option("--gain", type=int, help="NIRscan: 1, 2, 4 ... 64; 16 unless given.")
@click.option("--signal", type=click.Choice(SIGNALS), help="NIRscan, or files that do not say.")
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def scan(sample: str, form: str, **settings: Any) -> None:
    """Take a white reference, check it with one scan, then scan one sample.

    INSTRUMENT_URL is neospectra://HOST[:PORT], nirscan://DEVICE or folder://PATH.

    \b
    Example:
      lactoscreen scan nirscan:///dev/serial0 --format json
    """
    given = {name: value for name, value in settings.items() if value is not None}
    try:
        config = msgspec.convert(given, SpectrometerConfig)
    except msgspec.ValidationError as error:
        raise InputError(f"the instrument takes no such setting: {error}") from error
    with open_spectrometer(config) as spectrometer:
        spectrometer.connect()
        try:
            if spectrometer.takes_reference:
                _prompt(_("Put the white tile on the window"))
                spectrometer.reference()
                _prompt(_("Put the sample on the window"))
            else:
                click.echo(_("Scan the sample in the instrument's own software."), err=True)
            spectrum = spectrometer.scan()
        except UnusableReading as error:
            raise LactoscreenError(f"{spectrometer.name}: {error}") from error
    if form == "json":
        click.echo(msgspec.json.encode(spectrum_object(sample, spectrum)))
    else:
        click.echo(f"{spectrometer.name}, serial {spectrum.serial or 'not stated'}")
        click.echo(_table(spectrum))


def _prompt(step: str) -> None:
    if sys.stdin.isatty():
        click.echo(_("{step}, then press Enter. ").format(step=step), err=True, nl=False)
        sys.stdin.readline()


def _table(spectrum: Spectrum) -> str:
    count = len(spectrum.values)
    shown = np.unique(np.linspace(0, count - 1, _TABLE_ROWS).astype(int))
    rows = (f"{spectrum.wavelength_nm[i]:9.1f}  {spectrum.values[i]:.4f}" for i in shown)
    head = f"{'nm':>9}  {spectrum.signal or 'value'} ({len(shown)} of {count} channels)"
    return "\n".join([head, *rows])
