"""Reading a table of labelled micrographs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from edge.core.errors import InputError
from edge.files.labels import read_labels
from edge.files.pictures import micrograph_reader
from quantize.data.progress import Progress, silent
from quantize.micrographs.dataset import Field


def read_fields(
    path: Path, targets: Sequence[str], group: str | None = None, on_progress: Progress = silent
) -> Iterator[Field]:
    """The table's pictures, one at a time. An empty cell is an unknown class."""
    labels = read_labels(path)
    table, groups, read = labels.table, labels.groups(group), micrograph_reader(labels)
    columns = [_one_spelling(table.text(target)) for target in targets]
    names, seen = table.text("file"), set()
    for row, file in enumerate(labels.files):
        if file.resolve() in seen:
            raise InputError(f"{table.where(row)}: {names[row]} is listed twice; keep one row")
        seen.add(file.resolve())
    for row, name in enumerate(names):
        on_progress(row / table.count, name)
        known = tuple(column[row] for column in columns)
        yield Field(name, read(row), labels.samples[row], groups[row], known)


def _one_spelling(cells: Sequence[str]) -> list[str]:
    """A class is spelt as it first is, in whatever case; yes and no, as the rules spell them."""
    spelling = {"yes": "yes", "no": "no"}
    return [spelling.setdefault(cell.casefold(), cell) for cell in cells]
