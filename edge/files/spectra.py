"""The one reader of spectra: tables, instruments' exports and folders of them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.reading import Signal, Spectra
from edge.files.formats import format_of, read_format
from edge.files.layout import find_spectra, holds_spectra, sample_column
from edge.files.source import MAX_CELLS, name_of, read_bytes, refuse_past
from edge.files.tables import Table, fold, read_table
from edge.files.units import Stored, in_our_units, quantity, settle_signal

__all__ = ["Scans", "holds_spectra", "read_file", "read_spectra", "spectra_files", "spectra_in"]

_SUFFIX = re.compile(r"\.(csv|tsv|txt|dpt|xlsx|spectrum|j?dx|jcm|jcamp|spc|\d+)", re.IGNORECASE)
_SAME_AXIS_NM = 0.01


@dataclass(frozen=True, eq=False)
class Scans(Spectra):
    """Spectra from a file, whose other columns can be had as numbers and times too."""

    columns: Table


def read_spectra(path: Path, signal: Signal | None = None) -> Scans:
    """Read a file, or a folder of exports on one axis. `signal` is for files that state none."""
    if path.is_dir():
        files = spectra_files(path)
        return _joined(path.name, files, [read_spectra(file, signal) for file in files])
    found = read_file(path, signal)
    return spectra_in(found, signal) if isinstance(found, Table) else found


def read_file(path: Path, signal: Signal | None = None) -> Scans | Table:
    """JCAMP-DX, SPC or OPUS as scans, and anything else as a table. It may be a pipe."""
    content = read_bytes(path)
    if kind := format_of(content, path.name):
        stored = read_format(kind, path, content)
        return _scans(stored, Table.of(name_of(path), {}, len(stored.y)), signal)
    return read_table(path, content)


def spectra_files(path: Path, also: Collection[str] = ()) -> list[Path]:
    """A folder's exports by name, without its notes and laboratory tables; or the file itself.

    Files with a suffix in `also` are listed among them.
    """
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir(), key=_natural_order)
        if file.is_file() and file.name[0] not in ".~"
        if file.suffix.lower() in also
        or (_SUFFIX.fullmatch(file.suffix) and not _is_other_table(file))
    ]
    if not files:
        raise InputError(f"{path} holds no spectra")
    return files


def spectra_in(table: Table, signal: Signal | None = None) -> Scans:
    """The spectra in a table that is already read."""
    stored, others = find_spectra(table)
    scans = _scans(stored, others, signal)
    notes = {fold(row[0]): row[1] for row in table.above if len(row) > 1}
    if "scan_config_name:" in notes:
        return replace(scans, instrument="nirscan", serial=notes.get("serial_number:"))
    if any(fold(name).startswith("x_axis:") for name in table.header[:2]):
        return replace(scans, instrument="neospectra")
    return scans


def _scans(stored: Stored, columns: Table, given: Signal | None) -> Scans:
    name = columns.source
    signal = settle_signal(stored.y_label, given, name)
    wavelength_nm, values = in_our_units(stored, signal, name)
    stem = Path(name).stem
    samples = [
        sample or (stem if len(values) == 1 else f"{stem}:{number}")
        for number, sample in enumerate(sample_column(columns) or [""] * len(values), 1)
    ]
    stated = quantity(stored.y_label)
    settings = {"quantity": stated} if stated and signal is None else {}
    return Scans(wavelength_nm, values, signal, samples, columns, settings=settings)


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold())


def _is_other_table(file: Path) -> bool:
    """Whether it is a read-me or a table of samples. A damaged export is not: it gets reported."""
    if fold(file.stem) in ("readme", "read_me", "notes", "license"):
        return True
    if file.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx"):
        return False
    try:
        table = read_table(file)
    except InputError:
        return False
    return table.find("sample", "sample id", "id", "file") is not None and not holds_spectra(table)


def _joined(name: str, files: Sequence[Path], parts: Sequence[Scans]) -> Scans:
    first = parts[0]
    for file, part in zip(files, parts, strict=True):
        if part.wavelength_nm.shape != first.wavelength_nm.shape or not np.allclose(
            part.wavelength_nm, first.wavelength_nm, rtol=0, atol=_SAME_AXIS_NM
        ):
            raise InputError(
                f"{file.name} has other wavelengths than {files[0].name}; "
                "keep each instrument's files in a folder of their own"
            )
        if part.signal != first.signal:
            raise InputError(
                f"{file.name} holds {part.signal or 'no stated signal'} but {files[0].name} "
                f"{first.signal or 'none'}; keep one kind in the folder"
            )
    refuse_past(name, sum(part.values.size for part in parts), MAX_CELLS, "cells")
    samples = [sample for part in parts for sample in part.samples]
    names = {fold(column): column for part in parts for column in part.columns}
    columns = {
        column: [c for part in parts for c in part.columns.get(column, [""] * len(part.samples))]
        for column in names.values()
    }
    return replace(
        first,
        values=np.vstack([part.values for part in parts]),
        samples=samples,
        columns=Table.of(name, columns, len(samples)),
        serial=first.serial if len({part.serial for part in parts}) == 1 else None,
    )
