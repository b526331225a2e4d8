"""What `validate`, `adjust` and `transfer` share: their options, and measuring a table."""

import functools
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import click

from edge.cli.screen_files import Stated, samples_in
from edge.core.errors import InputError
from edge.core.manifest import SpectrumInput
from edge.core.reading import SIGNALS, Signal
from edge.files.labels import read_labels
from edge.files.spectra import Scans
from edge.screening.assay import Assay
from quantize.cli.options import EXISTING, Command, format_option
from quantize.data.calibration_set import read_scans
from quantize.upkeep.validation import Measured, Validation, compare


@dataclass(frozen=True)
class Readings:
    """What the user said about the readings in a table."""

    lab: Path | None
    signal: Signal | None
    instrument: str | None
    simulated: bool

    def scans(self, path: Path) -> Scans:
        scans = read_scans(path, self.lab, self.signal)
        instrument = self.instrument or scans.instrument
        return replace(scans, instrument=instrument, simulated=self.simulated)

    def validation(
        self, assay: Assay, path: Path, pixel_um: float | None, *, each: bool = False
    ) -> Validation:
        """The results that `screen` gives for `path`, beside the known values."""
        if isinstance(assay.manifest.input, SpectrumInput):
            scans = self.scans(path)
            table, names, serial = scans.columns, scans.samples, scans.serial
        elif self.lab:
            raise InputError("--lab is for spectra; put the values in the table of pictures")
        else:
            labels = read_labels(path)
            table, names, serial = labels.table, labels.samples, None
        groups: dict[str | int, list[int]] = {}
        for row, name in enumerate(names):
            groups.setdefault(row if each else name, []).append(row)
        if isinstance(assay.manifest.input, SpectrumInput):
            outcomes = assay.measure_scans(scans, groups.values())
        else:
            stated = Stated(None, self.instrument, None, {}, pixel_um, self.simulated, each)
            outcomes = [
                one.outcomes.get(assay) or assay.conclude([])
                for one in samples_in([path], [assay], stated)
            ]
        measured = [
            Measured(names[rows[0]], rows, outcome)
            for rows, outcome in zip(groups.values(), outcomes, strict=True)
        ]
        return replace(compare(assay.manifest, table, measured), serial=serial)


pixel_option = click.option(
    "--pixel-um", type=click.FloatRange(0, min_open=True), help="Of micrographs."
)


def reading_options(command: Command) -> Command:
    """Add the options that describe readings, passed to the command as `readings`."""

    @click.option("--lab", type=EXISTING, help="A separate table of laboratory values, by sample.")
    @click.option("--signal", type=click.Choice(SIGNALS), help="[default: the file's or bundle's]")
    @click.option("--instrument", help="The instrument's model, such as neospectra.")
    @click.option("--simulated", is_flag=True, help="The readings are simulated, not measured.")
    @format_option
    @functools.wraps(command)
    def with_readings(**options: Any) -> None:
        readings = Readings(**{field.name: options.pop(field.name) for field in fields(Readings)})
        command(readings=readings, **options)

    return with_readings
