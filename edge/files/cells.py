"""Numbers as people write them in cells."""

import re
import struct
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from edge.core.reading import Floats
from edge.files.grid import Grid

_EMPTY = {"", "-", "--", "–", "—", "nan", "na", "n/a", "n.a.", "#n/a", "null", "none"}
_TIDY = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "'": " ", "’": " ", "．": "."})
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_MILLIONS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}\1\d{3}")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[-+]?[\d., ]*([.,])\d+([eE][-+]?\d+)?")


def is_empty(cell: str) -> bool:
    return cell.lower() in _EMPTY


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that shows it: 3,5 and 1.500.000 do, 1,234 does not."""
    for cell in map(_tidy, cells):
        if millions := _MILLIONS.fullmatch(cell):
            return "," if millions[1] == "." else "."
        match = _DECIMAL.fullmatch(cell)
        if match and cell.count(match[1]) == 1 and not _EITHER_WAY.fullmatch(cell):
            return match[1]
    return None


def parse_number(cell: str, mark: str | None) -> float:
    """A finite number or, if the cell is empty, NaN. `mark` is the decimal mark, where known.

    Raises `ValueError` with the cause.
    """
    if is_empty(cell):
        return np.nan
    text = _tidy(cell)
    if _EITHER_WAY.fullmatch(text):
        if mark is None and "," in text:
            raise ValueError(
                f"could be {text.replace(',', '.')} or {text.replace(',', '')}; write one of those"
            )
        text = text.replace("." if mark == "," else ",", "")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    if not _PLAIN.fullmatch(text) or abs(number := float(text)) == np.inf:
        raise ValueError("is not a number")
    return number


def _tidy(cell: str) -> str:
    return cell.translate(_TIDY).removesuffix("%").strip()


def parse_block(grid: Grid, columns: Sequence[int], width: int) -> Floats:
    """The ascending `columns` of rows that should have `width` cells: (rows, columns).

    A cell that is missing or no number is NaN, as is all of a row that has too many cells.
    """
    count, first, after = len(columns), columns[0], width - 1 - columns[-1]
    if first + count + after != width:
        rows = [_cell_by_cell(grid.cells(row), columns, width) for row in grid.rows]
        return np.array(rows)
    values = np.empty((len(grid.rows), count))
    # Row by row, msgspec's JSON parser is faster than numpy.loadtxt, and one bad row costs little.
    decode = msgspec.json.Decoder(list[float]).decode
    pack, buffer = struct.Struct(f"{count}d").pack_into, values.data
    delimiter = grid.delimiter
    for index, row in enumerate(grid.rows):
        if isinstance(row, str):
            run = row.rsplit(delimiter, after)[0] if after else row.rstrip(delimiter)
            run = run.split(delimiter, first)[-1]
        else:
            run = delimiter.join(row[first : first + count]) if len(row) == width else ""
        if delimiter != ",":
            run = run.replace(",", ".").replace(delimiter, ",")
        try:
            pack(buffer, index * 8 * count, *decode(f"[{run}]"))
        except (msgspec.DecodeError, struct.error):
            values[index] = _cell_by_cell(grid.cells(row), columns, width)
    return values


def _cell_by_cell(cells: list[str], columns: Sequence[int], width: int) -> list[float]:
    if len(cells) > width:
        return [np.nan] * len(columns)
    cells += [""] * (width - len(cells))
    return [_or_nan(cells[column]) for column in columns]


def _or_nan(cell: str) -> float:
    text = _tidy(cell).replace(",", ".")
    number = float(text) if _PLAIN.fullmatch(text) else np.nan
    return np.nan if abs(number) == np.inf else number
