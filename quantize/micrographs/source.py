"""Reading a table of labelled micrographs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from edge.core.errors import InputError
from edge.files.labels import read_labels
from edge.files.pictures import micrograph_reader
from quantize.data.calibration_set import read_classes
from quantize.data.progress import Progress, silent
from quantize.micrographs.dataset import Field

_UNKNOWN = {"?", "-", "n/a", "#n/a", "na", "nan"}  # but not "none", which names a class


def read_fields(
    path: Path, targets: Sequence[str], group: str | None = None, on_progress: Progress = silent
) -> Iterator[Field]:
    """The table's pictures, one at a time. An empty cell, or n/a, is an unknown class."""
    labels = read_labels(path)
    table, groups, read = labels.table, labels.groups(group), micrograph_reader(labels)
    columns = [_known(read_classes(table, target, ("yes", "no")).tolist()) for target in targets]
    names, seen = table.text("file"), set()
    for row, file in enumerate(labels.files):
        if file.resolve() in seen:
            raise InputError(f"{table.where(row)}: {names[row]} is listed twice; keep one row")
        seen.add(file.resolve())
    for row, name in enumerate(names):
        on_progress(row / table.count, name)
        known = tuple(cells[row] for cells in columns)
        picture = read(row)
        picture = replace(picture, serial=picture.serial and picture.serial.casefold())
        yield Field(name, picture, labels.samples[row], groups[row], known)


def _known(cells: list[str]) -> list[str]:
    """With "" for each unknown class. Beside a plus, a minus is a test's result."""
    unknown = _UNKNOWN - {"-"} if "+" in cells else _UNKNOWN
    return ["" if cell.casefold() in unknown else cell for cell in cells]
