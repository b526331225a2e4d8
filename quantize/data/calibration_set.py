"""Spectra with their laboratory values, as training and upkeep read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.core.errors import InputError
from edge.core.reading import Floats, Signal
from edge.files.laboratory import with_laboratory
from edge.files.spectra import Scans, read_spectra
from edge.files.tables import Table, read_table
from quantize.data.splits import Fold, Indices, forward_folds, grouped_folds, linked_groups, within

MIN_SAMPLES = 5
MIN_CHANNELS = 8
_MAX_CLASSES = 30
_MOST_GAPS = 0.05  # of a channel's values
_FEWEST_LEVELS = 8  # with fewer, a model could not do without a whole level
_SMALL_SET = 150  # samples
_FEWEST_EARLIER = 30  # samples; a model of fewer errs for lack of them, and not from drift


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """A row for each usable scan. A target is numbers (NaN if unknown) or classes ("" if so).

    `rows` are their numbers among the scans that were read.
    `unusable` names the samples of scans that were left out for gaps or for being flat, and
    `empty_nm` the channels that were left out for gaps.
    """

    wavelength_nm: Floats
    values: Floats
    signal: Signal
    samples: NDArray[np.str_]
    groups: Indices
    times: NDArray[Any] | None
    targets: dict[str, NDArray[Any]]
    rows: Indices
    unusable: Sequence[str] = ()
    empty_nm: Sequence[float] = ()

    def rows_with(self, target: str) -> Indices:
        return np.flatnonzero(known(self.targets[target]))

    def without(self, unusable: NDArray[np.bool_]) -> "CalibrationSet":
        if not unusable.any():
            return self
        return replace(
            self,
            values=self.values[~unusable],
            samples=self.samples[~unusable],
            groups=self.groups[~unusable],
            times=None if self.times is None else self.times[~unusable],
            targets={name: column[~unusable] for name, column in self.targets.items()},
            rows=self.rows[~unusable],
            unusable=[*self.unusable, *self.samples[unusable].tolist()],
        )

    def grouped_folds(self, rows: Indices, strata: NDArray[Any] | None = None) -> list[Fold]:
        """Folds of `rows`. A small set gets more, so that each model sees nearly all of it."""
        count = 5 if len(set(self.samples[rows])) > _SMALL_SET else 10
        layers = None if strata is None else strata[rows]
        return within(rows, grouped_folds(self.groups[rows], count, strata=layers))

    def forward_folds(self, rows: Indices) -> list[Fold]:
        """Forward-in-time folds of `rows`, if they have times and are enough to train on."""
        if self.times is None:
            return []
        folds = within(rows, forward_folds(self.times[rows], self.samples[rows]))
        return [fold for fold in folds if len(set(self.samples[fold[0]])) >= _FEWEST_EARLIER]


def read_scans(path: Path, lab: Path | None, signal: Signal | None) -> Scans:
    """A table of spectra or a folder of exports, joined by sample id to a laboratory's table."""
    scans = read_spectra(path, signal)
    return scans if lab is None else with_laboratory(scans, read_table(lab, expect=["sample"]))


def known(target: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows of a target have a value."""
    mask: NDArray[np.bool_] = np.isfinite(target) if target.dtype.kind == "f" else target != ""
    return mask


def calibration_set(
    scans: Scans,
    targets: Sequence[str],
    group: str | None = None,
    time: str | None = None,
    *,
    classes: bool = False,
) -> CalibrationSet:
    """Raise `InputError` if the scans cannot support a calibration for these columns.

    With `classes`, numbers in a target are the names of classes too.
    """
    table = scans.columns
    if scans.signal is None:
        raise InputError(f"{table.source} does not state its signal; give --signal")
    if len(scans.wavelength_nm) < MIN_CHANNELS:
        raise InputError(f"{table.source} has fewer than {MIN_CHANNELS} wavelengths")
    filled = _filled_channels(scans.values)
    values = scans.values if filled.all() else scans.values[:, filled]
    usable = np.isfinite(values).all(axis=1) & (values.max(axis=1) > values.min(axis=1))
    samples = np.array(scans.samples)
    columns = {name: (read_classes if classes else read_target)(table, name) for name in targets}
    labelled = np.any([known(column) for column in columns.values()], axis=0) if columns else True
    rows = np.flatnonzero(usable & labelled)
    if not usable.any():
        raise InputError(f"every spectrum in {table.source} is flat or has gaps")
    for name, column in columns.items():
        check_target(name, column[rows], samples[rows], table.source)
    groups = np.array(table.text(group)) if group else _repeats(list(columns.values()), samples)
    times = _read_times(table, time) if time else None
    if group:
        _check_filled(table, group, rows[groups[rows] == ""])
    if time and times is not None:
        _check_filled(table, time, rows[np.isnan(times[rows])])
    return CalibrationSet(
        scans.wavelength_nm[filled],
        values[rows],
        scans.signal,
        samples[rows],
        linked_groups(samples[rows], groups[rows]),
        None if times is None else times[rows],
        {name: column[rows] for name, column in columns.items()},
        rows,
        samples[~usable].tolist(),
        scans.wavelength_nm[~filled].tolist(),
    )


def _filled_channels(values: Floats) -> NDArray[np.bool_]:
    """All but those that often have no number, as a dead pixel or an opaque band's absorbance."""
    gaps = ~np.isfinite(values)
    gaps = gaps[gaps.mean(axis=1) < 0.5]
    filled: NDArray[np.bool_] = gaps.sum(axis=0) <= max(2, _MOST_GAPS * len(gaps))
    return filled if filled.sum() >= MIN_CHANNELS else np.ones_like(filled)


def _repeats(columns: Sequence[NDArray[Any]], samples: NDArray[np.str_]) -> NDArray[Any]:
    """A group for each run of rows with the same laboratory values, whatever they are named.

    They are likely to be scans of one milk, which would flatter validation from both its sides.
    """
    numbers = [column for column in columns if column.dtype.kind == "f"]
    if not numbers:
        return samples
    known_values = np.nan_to_num(np.column_stack(numbers), nan=np.inf)
    same = (known_values[1:] == known_values[:-1]).all(axis=1)
    has = np.isfinite(known_values).any(axis=1)
    runs = np.cumsum([True, *~(same & has[1:])])
    if not has.any() or linked_groups(samples[has], runs[has]).max() + 1 < _FEWEST_LEVELS:
        return samples
    return runs


def read_target(table: Table, name: str) -> NDArray[Any]:
    """Numbers, unless most cells hold a word: one "n.d." must not turn fat into classes."""
    try:
        return table.numbers(name)
    except InputError:
        filled = [cell for cell in table.text(name) if cell]
        if 2 * sum(cell.lstrip("+-.,")[:1].isdigit() for cell in filled) > len(filled) and (
            2 * len(set(filled)) > len(filled) or len(set(filled)) > _MAX_CLASSES
        ):
            raise
        return read_classes(table, name)


def read_classes(table: Table, name: str, spellings: Sequence[str] = ()) -> NDArray[np.str_]:
    """A column's words. Those that differ only in letter case are one, spelt as it first was."""
    spelling = {word.casefold(): word for word in spellings}
    return np.array([spelling.setdefault(cell.casefold(), cell) for cell in table.text(name)])


def check_target(name: str, column: NDArray[Any], samples: NDArray[Any], source: str) -> None:
    """Raise `InputError` unless there is enough to learn from and to validate on."""
    has = known(column)
    if (count := len(set(samples[has]))) < MIN_SAMPLES:
        raise InputError(
            f"{source} has {count} samples with both a usable reading and {name};"
            f" a calibration needs at least {MIN_SAMPLES}, and a good one 50"
        )
    kinds = np.unique(column[has])
    if len(kinds) < 2:
        raise InputError(f"{source}: {name} is {kinds[0]} throughout, so there is nothing to learn")
    if column.dtype.kind == "f":
        return
    if len(kinds) > _MAX_CLASSES:
        raise InputError(
            f"{source}: {name} has {len(kinds)} different values, and a target may have at most"
            f" {_MAX_CLASSES} classes; name a column of classes, or of numbers for --method auto"
        )
    for kind in kinds:
        if len(set(samples[column == kind])) < 2:
            raise InputError(
                f'{source}: only one sample has {name} "{kind}", too few to check; add more,'
                " or empty its cell"
            )


def _read_times(table: Table, name: str) -> NDArray[Any]:
    """Dates, or whole numbers such as the week's: only their order counts."""
    if all(len(cell) < 5 and cell.isdecimal() for cell in table.text(name) if cell):
        return table.numbers(name)
    return table.times(name)


def _check_filled(table: Table, name: str, empty_rows: Indices) -> None:
    if len(empty_rows):
        raise InputError(f"{table.where(int(empty_rows[0]))}: {name} is empty; fill it in")
