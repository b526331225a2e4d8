"""From the files given to `screen` to samples and their assays' outcomes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from edge.core.errors import InputError
from edge.core.reading import Micrograph, Photo, Reading, Sample, Signal, Spectrum
from edge.files.cells import is_empty
from edge.files.labels import IMAGE_SUFFIXES, Labels, labels_in
from edge.files.source import name_of
from edge.files.spectra import Scans, holds_spectra, read_file, spectra_files, spectra_in
from edge.files.tables import Table, fold
from edge.screening.assay import Assay, Outcome

T = TypeVar("T")

_KINDS: dict[str, type[Reading]] = {"photo": Photo, "micrograph": Micrograph}
_DECLARED = "declared_"
_Label = dict[str, str | float]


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
    supplier: str | None


def samples_in(paths: Sequence[Path], assays: Sequence[Assay], stated: Stated) -> list[FileSample]:
    """The samples in input order.

    A spectrum and a picture of the same name are one sample. Two files' spectra are never one,
    since tables of different days often number their samples alike.
    """
    samples: list[FileSample] = []
    places: dict[str, int] = {}
    for file in (file for path in paths for file in spectra_files(path, IMAGE_SUFFIXES)):
        for new in _read(file, assays, stated):
            place = places.get(new.sample.name)
            if place is not None and _complement(samples[place], new):
                samples[place] = _joined(samples[place], new, stated)
            else:
                places[new.sample.name] = len(samples)
                samples.append(new)
    return samples


def _complement(old: FileSample, new: FileSample) -> bool:
    return bool(old.outcomes and new.outcomes) and old.outcomes.keys().isdisjoint(new.outcomes)


def _joined(old: FileSample, new: FileSample, stated: Stated) -> FileSample:
    """The later file fills in what the earlier left unsaid."""
    first, second = old.sample, new.sample
    sample = replace(
        first,
        milk=second.milk if first.milk == stated.milk else first.milk,
        temperature_c=second.temperature_c if first.temperature_c is None else first.temperature_c,
        declared={**second.declared, **first.declared},
    )
    return FileSample(sample, old.outcomes | new.outcomes, old.supplier or new.supplier)


def _read(file: Path, assays: Sequence[Assay], stated: Stated) -> Iterator[FileSample]:
    if file.suffix.lower() in IMAGE_SUFFIXES:
        name = name_of(file)
        return _pictures(Labels(Table.of(name, {}, 1), [file], [Path(name).stem]), assays, stated)
    found = read_file(file, stated.signal)
    if not isinstance(found, Table):
        return _scans(found, assays, stated)
    if found.has("file") and not holds_spectra(found):
        return _pictures(labels_in(found, file.parent), assays, stated)
    return _scans(spectra_in(found, stated.signal), assays, stated)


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
    from concurrent.futures import ThreadPoolExecutor

    from edge.files.images import read_photo
    from edge.files.pictures import READERS, micrograph_reader

    read_micrograph, kinds = micrograph_reader(labels, stated.pixel_um), _kinds(labels, assays)

    def reading(row: int) -> Reading:
        picture = read_photo(labels.files[row]) if kinds[row] is Photo else read_micrograph(row)
        return replace(picture, instrument=stated.instrument, simulated=stated.simulated)

    def measure(rows: Sequence[int]) -> dict[Assay, Outcome]:
        readings = [reading(row) for row in rows]
        return {
            assay: assay.measure(own)
            for assay in assays
            if (own := [one for one in readings if isinstance(one, assay.kind)])
        }

    groups = _groups(labels.samples, stated.each)
    described = list(_describe(labels.table, labels.samples, groups, stated))
    with ThreadPoolExecutor(READERS) as pool:
        measured = list(pool.map(measure, groups))
    for outcomes, (sample, supplier) in zip(measured, described, strict=True):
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
) -> Iterator[tuple[Sample, str | None]]:
    """Each group's sample, without readings, and its supplier."""
    milks, suppliers = (
        _agreed(table, column, _cells(table, column), groups)
        if table.has(column)
        else [None] * len(groups)
        for column in ("milk", "supplier")
    )
    degrees: list[float | None] = [None] * len(groups)
    if table.has("temperature_c"):
        cells = _numbers(table, "temperature_c")
        known = ([value for row in rows if (value := cells[row]) is not None] for rows in groups)
        degrees = [sum(each) / len(each) if each else None for each in known]
    given = Table.of("--declared", {_DECLARED + k: [v] for k, v in stated.declared.items()}, 1)
    labels = _labels(table, groups, _labels(given, [[0]], {})[0])
    for rows, milk, degree, label, supplier in zip(
        groups, milks, degrees, labels, suppliers, strict=True
    ):
        yield Sample(names[rows[0]], (), milk or stated.milk, degree, label), supplier


def _labels(table: Table, groups: Sequence[Sequence[int]], common: _Label) -> list[_Label]:
    """What each group declares, over `common`. A percentage is a number, anything else a class."""
    labels = [common] * len(groups)
    for column in (name for name in map(fold, table.names) if name.startswith(_DECLARED)):
        cells: Sequence[str | float | None] = (
            _numbers(table, column) if column.endswith("_pct") else _cells(table, column)
        )
        labels = [
            label if value is None else {**label, column.removeprefix(_DECLARED): value}
            for label, value in zip(labels, _agreed(table, column, cells, groups), strict=True)
        ]
    return labels


def _cells(table: Table, column: str) -> list[str | None]:
    return [None if is_empty(cell) else cell for cell in table.text(column)]


def _numbers(table: Table, column: str) -> list[float | None]:
    return [None if math.isnan(value) else value for value in table.numbers(column).tolist()]


def _agreed(
    table: Table, column: str, cells: Sequence[T | None], groups: Sequence[Sequence[int]]
) -> list[T | None]:
    """What each group's rows say in a column. Some may be silent, but none may say otherwise."""
    agreed = []
    for rows in groups:
        value = cells[rows[0]]
        for row in rows[1:]:
            if value is None:
                value = cells[row]
            elif cells[row] is not None and str(cells[row]).casefold() != str(value).casefold():
                raise InputError(
                    f"{table.where(row)}: {column} is {cells[row]!r}, but {value!r} in an earlier "
                    "row of the same sample; give each sample its own name, or use --each"
                )
        agreed.append(value)
    return agreed
