"""From the files given to `screen` to samples and their assays' outcomes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from edge.core.errors import InputError
from edge.core.reading import Micrograph, Photo, Reading, Sample, Signal, Spectrum
from edge.files.labels import IMAGE_SUFFIXES, Labels, labels_in
from edge.files.spectra import Scans, holds_spectra, read_spectra, spectra_files, spectra_in
from edge.files.tables import Table, fold, is_table, read_table
from edge.screening.assay import Assay, Outcome

_KINDS: dict[str, type[Reading]] = {"photo": Photo, "micrograph": Micrograph}
_DECLARED = "declared_"


@dataclass(frozen=True)
class Stated:
    """What the command line says about every file."""

    signal: Signal | None
    instrument: str | None
    milk: str | None
    declared: Mapping[str, str]
    pixel_um: float | None
    simulated: bool
    each: bool


class FileSample(NamedTuple):
    sample: Sample
    outcomes: dict[Assay, Outcome]
    supplier: str


def samples_in(paths: Sequence[Path], assays: Sequence[Assay], stated: Stated) -> list[FileSample]:
    """The samples in input order.

    A spectrum and a picture of the same name are one sample. Two files' spectra are never one,
    since tables of different days often number their samples alike.
    """
    samples: list[FileSample] = []
    by_name: dict[str, FileSample] = {}
    for file in (file for path in paths for file in _files_in(path)):
        for new in _read(file, assays, stated):
            old = by_name.get(new.sample.name)
            if (
                old
                and old.outcomes
                and new.outcomes
                and old.outcomes.keys().isdisjoint(new.outcomes)
            ):
                old.outcomes.update(new.outcomes)
            else:
                samples.append(new)
                by_name[new.sample.name] = new
    return samples


def _files_in(path: Path) -> list[Path]:
    if path.is_dir() and (
        pictures := sorted(file for file in path.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES)
    ):
        return pictures
    return spectra_files(path)


def _read(file: Path, assays: Sequence[Assay], stated: Stated) -> Iterator[FileSample]:
    if file.suffix.lower() in IMAGE_SUFFIXES:
        return _pictures(Labels(Table.of(file.name, {}, 1), [file], [file.stem]), assays, stated)
    if not is_table(file):
        return _scans(read_spectra(file, stated.signal), assays, stated)
    table = read_table(file)
    if table.has("file") and not holds_spectra(table):
        return _pictures(labels_in(table, file.parent), assays, stated)
    return _scans(spectra_in(table, stated.signal), assays, stated)


def _scans(scans: Scans, assays: Sequence[Assay], stated: Stated) -> Iterator[FileSample]:
    instrument = stated.instrument or scans.instrument
    scans = replace(scans, instrument=instrument, simulated=stated.simulated)
    groups = _groups(scans.samples, stated.each)
    fitting = [assay for assay in assays if assay.kind is Spectrum]
    outcomes = [(assay, assay.measure_scans(scans, groups)) for assay in fitting]
    described = _describe(scans.columns, scans.samples, groups, stated)
    for index, (sample, supplier) in enumerate(described):
        yield FileSample(sample, {assay: each[index] for assay, each in outcomes}, supplier)


def _pictures(labels: Labels, assays: Sequence[Assay], stated: Stated) -> Iterator[FileSample]:
    from edge.files.images import read_photo
    from edge.files.pictures import micrograph_reader

    read_micrograph, kinds = micrograph_reader(labels, stated.pixel_um), _kinds(labels, assays)

    def reading(row: int) -> Reading:
        picture = read_photo(labels.files[row]) if kinds[row] is Photo else read_micrograph(row)
        return replace(picture, instrument=stated.instrument, simulated=stated.simulated)

    groups = _groups(labels.samples, stated.each)
    described = _describe(labels.table, labels.samples, groups, stated)
    for rows, (sample, supplier) in zip(groups, described, strict=True):
        readings = [reading(row) for row in rows]
        outcomes = {
            assay: assay.measure(own)
            for assay in assays
            if (own := [one for one in readings if isinstance(one, assay.kind)])
        }
        yield FileSample(sample, outcomes, supplier)


def _kinds(labels: Labels, assays: Sequence[Assay]) -> list[type[Reading]]:
    """What each picture is: the table says so, or else the bundles leave no doubt."""
    table, wanted = labels.table, {assay.kind for assay in assays}
    if not wanted >= {Photo, Micrograph}:
        only = Micrograph if Micrograph in wanted else Photo
        cells = table.get("kind", [""] * table.count)
        return [_KINDS.get(fold(cell), only) for cell in cells]
    for row, cell in enumerate(table.get("kind", [""])):
        if fold(cell) not in _KINDS:
            raise InputError(
                f"{table.source}: cannot tell whether {labels.files[row].name} is a dish photo or "
                "a micrograph; list the pictures in a table with the columns file and kind "
                "(photo or micrograph), or screen with one bundle at a time"
            )
    return [_KINDS[fold(cell)] for cell in table.text("kind")]


def _groups(names: Sequence[str], each: bool) -> list[list[int]]:
    groups: dict[str | int, list[int]] = {}
    for row, name in enumerate(names):
        groups.setdefault(row if each else name, []).append(row)
    return list(groups.values())


def _describe(
    table: Table, names: Sequence[str], groups: Sequence[Sequence[int]], stated: Stated
) -> Iterator[tuple[Sample, str]]:
    """Each group's sample, without readings, and its supplier. Its first row speaks for it."""
    blank = [""] * len(names)
    milk, suppliers = table.get("milk", blank), table.get("supplier", blank)
    has_temperature = table.has("temperature_c")
    degrees = (
        table.numbers("temperature_c").tolist() if has_temperature else [math.nan] * len(names)
    )
    given = Table.of("--declared", {_DECLARED + k: [v] for k, v in stated.declared.items()}, 1)
    common, own = _labels(given)[0], _labels(table)
    for rows in groups:
        row = rows[0]
        temperature_c = None if math.isnan(degrees[row]) else degrees[row]
        declared = {**common, **own[row]} if own[row] else common
        yield (
            Sample(names[row], (), milk[row] or stated.milk, temperature_c, declared),
            suppliers[row],
        )


def _labels(table: Table) -> list[dict[str, str | float]]:
    """What each row declares. A percentage is a number, and anything else a class."""
    labels: list[dict[str, str | float]] = [{}] * table.count
    for column in (name for name in map(fold, table.names) if name.startswith(_DECLARED)):
        cells = table.text(column)
        values = table.numbers(column).tolist() if column.endswith("_pct") else cells
        labels = [
            {**label, column.removeprefix(_DECLARED): value} if cell else label
            for label, cell, value in zip(labels, cells, values, strict=True)
        ]
    return labels
