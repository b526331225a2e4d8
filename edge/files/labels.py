"""A table of pictures and what is known of them: a `file` column, relative to the table."""

from dataclasses import dataclass
from pathlib import Path

from edge.core.errors import InputError
from edge.files.tables import Table, read_table

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")


@dataclass(frozen=True, eq=False)
class Labels:
    """A row's sample is in the `sample` column or, without one, is named after its file."""

    table: Table
    files: list[Path]
    samples: list[str]

    def groups(self, column: str | None) -> list[str]:
        """What validation keeps together: a column such as the cow, or else the sample."""
        return self.samples if column is None else _filled(self.table, column)


def read_labels(path: Path) -> Labels:
    return labels_in(read_table(path, expect=["file"]), path.parent)


def labels_in(table: Table, folder: Path) -> Labels:
    """The pictures of a table that was read from `folder`."""
    if not table.count:
        raise InputError(f"{table.source} lists no pictures; add a row for each")
    # A table that was written on Windows has backslashes in its paths.
    names = [Path(name.replace("\\", "/")) for name in _filled(table, "file")]
    files = [folder / name for name in names]
    for row, file in enumerate(files):
        if not file.is_file():
            raise InputError(f"{table.where(row)}: there is no picture {file}")
    if table.has("sample"):
        return Labels(table, files, _filled(table, "sample"))
    stems = [name.stem for name in names]
    # day1/01.jpg and day2/01.jpg are two samples.
    distinct = len(set(stems)) == len(set(names))
    return Labels(table, files, stems if distinct else [name.as_posix() for name in names])


def _filled(table: Table, column: str) -> list[str]:
    cells = table.text(column)
    if "" in cells:
        raise InputError(f"{table.where(cells.index(''))}: {column} is empty; fill it in")
    return cells
