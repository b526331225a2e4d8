"""lactoscreen inspect: what the reader makes of a file."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import numpy as np

from edge.cli.printing import printable
from edge.core.reading import SIGNALS, Signal, Spectrum
from edge.files.spectra import Scans, read_spectra, spectra_files
from edge.files.spectrum_json import spectrum_object


@click.command()
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path)
)
@click.option("--signal", type=click.Choice(SIGNALS), help="For a file that does not state it.")
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def inspect(files: tuple[Path, ...], signal: Signal | None, form: str) -> None:
    """Show the spectra in a file or folder, as screening and training will read them.

    \b
    Example:
      lactoscreen inspect "M 25_Perc_1.Spectrum" --format json
    """
    for path in (file for given in files for file in spectra_files(given)):
        scans = read_spectra(path, signal)
        for line in _objects(scans) if form == "json" else _summary(path, scans):
            click.echo(line)


def _objects(scans: Scans) -> Iterator[bytes]:
    columns = dict(scans.columns)
    for index, (sample, values) in enumerate(zip(scans.samples, scans.values, strict=True)):
        spectrum = Spectrum(
            scans.wavelength_nm,
            values,
            scans.signal,
            instrument=scans.instrument,
            serial=scans.serial,
            settings=scans.settings,
        )
        cells = {name: column[index] for name, column in columns.items()}
        yield msgspec.json.encode({**spectrum_object(sample, spectrum), "columns": cells})


def _summary(path: Path, scans: Scans) -> Iterator[str]:
    axis, samples = scans.wavelength_nm, list(dict.fromkeys(scans.samples))
    usable = np.asarray(np.isfinite(scans.values).all(axis=1))
    unusable = [sample for sample, ok in zip(scans.samples, usable, strict=True) if not ok]
    sound = scans.values[usable]
    facts = {
        "scans": len(scans.samples),
        "samples": _some(samples),
        "channels": f"{len(axis)}, from {axis[0]:.2f} to {axis[-1]:.2f} nm",
        "signal": scans.signal or scans.settings.get("quantity", "not stated"),
        "values": f"{sound.min():.6g} to {sound.max():.6g}" if sound.size else "",
        "instrument": " ".join(filter(None, [scans.instrument, scans.serial])),
        "columns": ", ".join(scans.columns),
        "with gaps": _some(unusable) if unusable else "",
    }
    yield printable(str(path))
    for name, fact in facts.items():
        if fact:
            yield f"  {name:<11}" + printable(str(fact))


def _some(names: list[str]) -> str:
    return f"{len(names)} ({', '.join(names[:4])}{', ...' if len(names) > 4 else ''})"
