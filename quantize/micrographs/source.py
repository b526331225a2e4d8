"""Reading a table of labelled micrographs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.reading import Micrograph
from edge.files.images import read_image
from edge.files.labels import read_labels
from quantize.data.progress import Progress, silent
from quantize.micrographs.dataset import Field


def read_fields(
    path: Path, targets: Sequence[str], group: str | None = None, on_progress: Progress = silent
) -> Iterator[Field]:
    """The table's pictures, one at a time. It may have `microscope` and `pixel_um` columns.

    An empty cell is an unknown class, and "Yes" is "yes".
    """
    labels = read_labels(path)
    table, groups = labels.table, labels.groups(group)
    columns = [[cell.casefold() for cell in table.text(target)] for target in targets]
    microscopes = table.text("microscope") if table.has("microscope") else [""] * table.count
    scales = table.numbers("pixel_um") if table.has("pixel_um") else np.full(table.count, np.nan)
    names, seen = table.text("file"), set()
    for row, file in enumerate(labels.files):
        if file.resolve() in seen:
            raise InputError(f"{table.where(row)}: {names[row]} is listed twice; keep one row")
        seen.add(file.resolve())
        if scales[row] <= 0 or np.isinf(scales[row]):
            raise InputError(f"{table.where(row)}: pixel_um must be a number above 0")
    for row, file in enumerate(labels.files):
        on_progress(row / table.count, names[row])
        pixel_um = None if np.isnan(scales[row]) else float(scales[row])
        micrograph = Micrograph(read_image(file), pixel_um, serial=microscopes[row] or None)
        known = tuple(column[row] for column in columns)
        yield Field(names[row], micrograph, labels.samples[row], groups[row], known)
