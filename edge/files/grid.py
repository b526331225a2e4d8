"""A CSV, TSV or xlsx file as rows of cells, before any row is known to be the header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from edge.core.errors import InputError
from edge.files.source import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, decode, refuse_past

# A line without quotes stays whole: splitting 20,000 spectra into cells takes longer than
# parsing their numbers.
Row = str | list[str]

SAMPLED_ROWS = 200
_DELIMITERS = "\t;|,"
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NUMBERS = re.compile(r"\s*[-+.\deE]+( +[-+.\deE]+)+\s*")


@dataclass(frozen=True)
class Grid:
    """The rows that hold something, and the number of each as an editor shows it."""

    rows: Sequence[Row]
    row_numbers: Sequence[int]
    delimiter: str

    def cells(self, row: Row) -> list[str]:
        """The row's cells, stripped, up to the last that holds something."""
        split = row.split(self.delimiter) if isinstance(row, str) else row
        cells = [cell.strip() for cell in split]
        while cells and not cells[-1]:
            cells.pop()
        return cells


def read_grid(content: bytes, name: str) -> Grid:
    if content.startswith(b"PK\x03\x04"):
        from edge.files.workbook import sheet_rows

        return _grid(sheet_rows(content, name), "\t", name)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or locked Excel file; save it as .xlsx or CSV")
    text = decode(content, name)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", 2 * MAX_ROWS)
    refuse_past(name, (len(lines) + 1) // 2, MAX_ROWS, "rows")
    sample = list(islice(filter(str.strip, lines), SAMPLED_ROWS))
    refuse_past(name, max(map(len, sample), default=0), 100 * MAX_COLUMNS, "characters in a row")
    if 2 * sum(bool(_SPACED_NUMBERS.fullmatch(line)) for line in sample) > len(sample):
        return _grid(((n, line.split()) for n, line in enumerate(lines, 1)), "\t", name)
    delimiter = _delimiter(sample)
    return _grid(_records(lines, delimiter, name), delimiter, name)


def _delimiter(lines: Sequence[str]) -> str:
    """The mark that cuts most lines alike. The comma loses a tie: it may be a decimal mark."""
    bare = [_QUOTED.sub("", line) for line in lines]

    def agreement(mark: str) -> int:
        counts = Counter(line.count(mark) for line in bare)
        alike = max((n for marks, n in counts.items() if marks), default=0)
        return alike if mark == "," else alike + min(len(bare) - counts[0] - alike, alike)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _records(lines: Sequence[str], delimiter: str, name: str) -> Iterator[tuple[int, Row]]:
    numbered = enumerate(lines, 1)

    def continuation(start: int) -> Iterator[str]:
        yield from (f"{line}\n" for _, line in numbered)
        raise InputError(f"{name}, row {start}: a quotation mark is never closed")

    for number, line in numbered:
        if '"' not in line:
            yield number, line
            continue
        source = chain([f"{line}\n"], continuation(number))
        try:
            yield number, next(csv.reader(source, delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{name}, row {number}: check its quotation marks: {error}") from error


def _grid(numbered: Iterator[tuple[int, Row]], delimiter: str, name: str) -> Grid:
    rows: list[Row] = []
    numbers: list[int] = []
    blank = f"{delimiter} \t\xa0\x1a\0`"
    widest = 0
    for number, row in numbered:
        if not (row.lstrip(blank) if isinstance(row, str) else "".join(row).strip()):
            continue
        rows.append(row)
        numbers.append(number)
        if len(row) > MAX_COLUMNS or len(rows) <= SAMPLED_ROWS or not isinstance(row, str):
            widest = max(widest, row.count(delimiter) + 1 if isinstance(row, str) else len(row))
            refuse_past(name, widest, MAX_COLUMNS, "columns")
        if len(rows) > MAX_ROWS or len(rows) * widest > MAX_CELLS:
            break
    refuse_past(name, len(rows), MAX_ROWS, "rows")
    refuse_past(name, len(rows) * widest, MAX_CELLS, "cells")
    if not rows:
        raise InputError(f"{name} is empty")
    return Grid(rows, numbers, delimiter)
