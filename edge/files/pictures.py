"""The readings that a table of pictures lists."""

import math
from collections.abc import Callable

from edge.core.errors import InputError
from edge.core.reading import Micrograph
from edge.files.images import read_image
from edge.files.labels import Labels

READERS = 4  # threads; decoding and OpenCV let go of the interpreter


def micrograph_reader(labels: Labels, pixel_um: float | None = None) -> Callable[[int], Micrograph]:
    """A function that reads a row's micrograph, with its `microscope` and `pixel_um` cells."""
    table = labels.table
    microscopes = table.get("microscope", [""] * table.count)
    has_scales = table.has("pixel_um")
    scales = table.numbers("pixel_um").tolist() if has_scales else [math.nan] * table.count
    for row, scale in enumerate(scales):
        if scale <= 0 or math.isinf(scale):
            raise InputError(f"{table.where(row)}: pixel_um must be a number above 0")

    def read(row: int) -> Micrograph:
        scale = pixel_um if math.isnan(scales[row]) else scales[row]
        return Micrograph(read_image(labels.files[row]), scale, serial=microscopes[row] or None)

    return read
