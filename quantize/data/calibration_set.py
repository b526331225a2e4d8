"""Spectra with their laboratory values, as training and upkeep read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.core.errors import InputError
from edge.core.reading import Floats, Signal
from edge.files.laboratory import with_laboratory
from edge.files.spectra import Scans, read_spectra
from edge.files.tables import Table, read_table
from quantize.data.splits import Indices, linked_groups

MIN_SAMPLES = 5
MIN_CHANNELS = 8


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """A row for each usable scan. A target is numbers (NaN if unknown) or classes ("" if so).

    `unusable` names the samples of scans that were left out for gaps or for being flat.
    """

    wavelength_nm: Floats
    values: Floats
    signal: Signal
    samples: NDArray[np.str_]
    groups: Indices
    times: NDArray[np.datetime64] | None
    targets: dict[str, NDArray[Any]]
    unusable: Sequence[str] = ()


def read_scans(path: Path, lab: Path | None, signal: Signal | None) -> Scans:
    """A table of spectra or a folder of exports, joined by sample id to a laboratory's table."""
    scans = read_spectra(path, signal)
    return scans if lab is None else with_laboratory(scans, read_table(lab, expect=["sample"]))


def known(target: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows of a target have a value."""
    mask: NDArray[np.bool_] = np.isfinite(target) if target.dtype.kind == "f" else target != ""
    return mask


def calibration_set(
    scans: Scans, targets: Sequence[str], group: str | None = None, time: str | None = None
) -> CalibrationSet:
    """Raise `InputError` if the scans cannot support a calibration for these columns."""
    table = scans.columns
    if scans.signal is None:
        raise InputError(f"{table.source} does not state its signal; give --signal")
    if len(scans.wavelength_nm) < MIN_CHANNELS:
        raise InputError(f"{table.source} has fewer than {MIN_CHANNELS} wavelengths")
    usable = np.isfinite(scans.values).all(axis=1)
    usable[usable] = np.ptp(scans.values[usable], axis=1) > 0
    samples = np.array(scans.samples)
    columns = {name: _target(table, name) for name in targets}
    rows = np.flatnonzero(usable & np.any([known(c) for c in columns.values()], axis=0))
    for name, column in columns.items():
        _check_target(name, column[rows], samples[rows], table.source)
    groups = np.array(table.text(group)) if group else samples
    times = table.times(time) if time else None
    if group:
        _check_filled(table, group, rows[groups[rows] == ""])
    if time and times is not None:
        _check_filled(table, time, rows[np.isnat(times[rows])])
    return CalibrationSet(
        scans.wavelength_nm,
        scans.values[rows],
        scans.signal,
        samples[rows],
        linked_groups(samples[rows], groups[rows]),
        None if times is None else times[rows],
        {name: column[rows] for name, column in columns.items()},
        samples[~usable].tolist(),
    )


def _target(table: Table, name: str) -> NDArray[Any]:
    """Numbers, unless most cells hold a word: one "n.d." must not turn fat into classes."""
    try:
        return table.numbers(name)
    except InputError:
        cells = table.text(name)
        filled = [cell for cell in cells if cell]
        if 2 * sum(cell.lstrip("+-.,")[:1].isdigit() for cell in filled) > len(filled) and (
            2 * len(set(filled)) > len(filled) or len(set(filled)) > _MAX_CLASSES
        ):
            raise
        spelling: dict[str, str] = {}
        return np.array([spelling.setdefault(cell.casefold(), cell) for cell in cells])


_MAX_CLASSES = 30


def _check_target(name: str, column: NDArray[Any], samples: NDArray[Any], source: str) -> None:
    has = known(column)
    if (count := len(set(samples[has]))) < MIN_SAMPLES:
        raise InputError(
            f"{source} has {count} samples with both a usable spectrum and {name};"
            f" a calibration needs at least {MIN_SAMPLES}, and a good one 50"
        )
    kinds = np.unique(column[has])
    if len(kinds) < 2:
        raise InputError(f"{source}: {name} is {kinds[0]} throughout, so there is nothing to learn")
    if column.dtype.kind == "f":
        return
    if len(kinds) > _MAX_CLASSES:
        raise InputError(f"{source}: {name} has {len(kinds)} classes; the limit is {_MAX_CLASSES}")
    for kind in kinds:
        if len(set(samples[column == kind])) < 2:
            raise InputError(
                f'{source}: only one sample has {name} "{kind}", too few to check; add more,'
                " or empty its cell"
            )


def _check_filled(table: Table, name: str, empty_rows: Indices) -> None:
    if len(empty_rows):
        raise InputError(f"{table.where(int(empty_rows[0]))}: {name} is empty; fill it in")
