"""Tables as people have them: finding the header, and columns as text, numbers or times."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from edge.core.errors import InputError
from edge.core.reading import Floats
from edge.files.cells import decimal_mark, is_empty, parse_number
from edge.files.dates import day_comes_first, parse_time
from edge.files.grid import SAMPLED_ROWS, Grid, read_grid
from edge.files.source import MAX_FILE_BYTES, name_of, read_bytes, refuse_past

T = TypeVar("T")

SAMPLE_NAMES = ("sample", "sample id", "sampleid", "sample name", "sample no", "sample code", "id")
_UNIT = re.compile(
    r"(?i)|-|units?|\[.*\]|\(.*\)|%.*|°?c|[km]?[gl](/.+)?|[nµu]m|cm-1|a\.?u\.?|min|h|hours|d|days"
)
_SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|mean|average):?")
_SEPARATORS = re.compile(r"[\s_-]+")


def fold(name: str) -> str:
    """A name without its letter case and spacing: `Fat pct` is `fat_pct`."""
    return _SEPARATORS.sub("_", name.strip().casefold())


class Table(Mapping[str, list[str]]):
    """Columns by name. `above` holds the rows over the header, such as a title.

    `places` says where in its rows each name's cell is, when some are left out.
    """

    def __init__(
        self,
        source: str,
        header: Sequence[str],
        grid: Grid,
        *,
        above: Sequence[Sequence[str]] = (),
        places: Sequence[int] | None = None,
    ) -> None:
        self.source = source
        self.header = header
        self.grid = grid
        self.above = above
        self.count = len(grid.rows)
        self.places = range(len(header)) if places is None else places
        self.names = [header[place] for place in self.places]
        self._places: dict[str, list[int]] = {}
        for place in self.places:
            self._places.setdefault(fold(header[place]), []).append(place)

    @classmethod
    def of(cls, source: str, columns: Mapping[str, Sequence[str]], count: int) -> "Table":
        rows = [[cells[index] for cells in columns.values()] for index in range(count)]
        return cls(source, list(columns), Grid(rows, range(1, count + 1), ","))

    def __getitem__(self, name: str) -> list[str]:
        if not self.has(name):
            raise KeyError(name)
        return self.text(name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.names if name)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.has(name)

    def has(self, name: str) -> bool:
        return fold(name) in self._places

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column."""
        return next(filter(self.has, names), None)

    def where(self, index: int) -> str:
        return f"{self.source}, row {self.grid.row_numbers[index]}"

    def take(self, indices: Iterable[int]) -> "Table":
        """A table of the rows at `indices`."""
        chosen, grid = list(indices), self.grid
        rows, numbers = [grid.rows[i] for i in chosen], [grid.row_numbers[i] for i in chosen]
        return Table(
            self.source, self.header, Grid(rows, numbers, grid.delimiter), places=self.places
        )

    def only(self, places: Sequence[int]) -> "Table":
        """A table of the columns at `places`."""
        return Table(self.source, self.header, self.grid, places=places)

    def text(self, name: str) -> list[str]:
        """The column's cells without their padding; `007` stays `007`."""
        places = self._places.get(fold(name))
        if places is None:
            shown = ", ".join(islice(self, 12)) + (", ..." if len(self) > 12 else "")
            raise InputError(f"{self.source} has no column {name!r}; it has: {shown or 'none'}")
        if len(places) > 1:
            raise InputError(f"{self.source} has {len(places)} columns named {name!r}; keep one")
        return self.text_at(places[0])

    def text_at(self, place: int) -> list[str]:
        mark = self.grid.delimiter
        rows = (
            row.split(mark, place + 1) if isinstance(row, str) else row for row in self.grid.rows
        )
        return [cells[place].strip() if place < len(cells) else "" for cells in rows]

    def numbers(self, name: str) -> Floats:
        """The column as numbers, NaN where a cell is empty."""
        cells = self.text(name)
        mark = decimal_mark(cells) or self.decimal_mark(cells)
        return np.array(self._parse(name, cells, lambda cell: parse_number(cell, mark)), float)

    def decimal_mark(self, cells: Sequence[str]) -> str | None:
        """The mark in `cells` such as 1,234, going by the rest of the table."""
        rows = map(self.grid.cells, self.grid.rows[:SAMPLED_ROWS])
        if shown := decimal_mark(chain.from_iterable(rows)):
            return shown
        if not any("," in cell for cell in cells):
            return "."
        return "," if self.grid.delimiter == ";" else None

    def times(self, name: str) -> NDArray[np.datetime64]:
        """The column as times to the second, NaT where a cell is empty."""
        cells = self.text(name)
        day_first = day_comes_first(cells)
        times = self._parse(
            name, cells, lambda cell: None if is_empty(cell) else parse_time(cell, day_first)
        )
        return np.array(times, "datetime64[s]")

    def _parse(self, name: str, cells: Sequence[str], parse: Callable[[str], T]) -> list[T]:
        parsed: list[T] = []
        try:
            parsed.extend(map(parse, cells))
        except ValueError as error:
            index = len(parsed)
            raise InputError(f"{self.where(index)}: {name} {cells[index][:60]!r} {error}") from None
        return parsed


def read_table(path: Path, content: bytes | None = None, *, expect: Collection[str] = ()) -> Table:
    """Read CSV, TSV or xlsx. With `content`, as from an upload, `path` is only its name.

    A row that holds one of the names in `expect` is the header, whatever stands above it.
    """
    if content is None:
        content = read_bytes(path)
    refuse_past(path.name, len(content), MAX_FILE_BYTES, "bytes")
    name = name_of(path)
    grid = read_grid(content, name)
    top = [grid.cells(row) for row in grid.rows[:SAMPLED_ROWS]]
    start = _header_index(top, {fold(each) for each in (*expect, "sample", "file")})
    header = top[start]
    body = [
        (row, number)
        for row, number in zip(grid.rows[start + 1 :], grid.row_numbers[start + 1 :], strict=True)
        if row != grid.rows[start]  # Files joined end to end repeat their header.
    ]
    if body and _holds_units(grid.cells(body[0][0])):
        del body[0]
    while len(body) > 1 and _is_footer(grid.cells(body[-1][0]), len(header)):
        body.pop()
    rows = Grid([row for row, _ in body], [number for _, number in body], grid.delimiter)
    table = Table(name, header, rows, above=top[:start])
    # Among spectra a stray delimiter spoils one row only.
    if sum(any(map(str.isdigit, cell)) for cell in header[:100]) < 8:
        refuse_shifted_cells(table)
    return table


def _holds_units(cells: Sequence[str]) -> bool:
    """A letter alone, such as `C`, is a sample with nothing filled in."""
    return all(map(_UNIT.fullmatch, cells)) and (len(cells) > 1 or len(cells[0]) > 1)


def _is_footer(cells: Sequence[str], width: int) -> bool:
    """A total or a comment. A full row that starts `# 12` is a sample."""
    is_comment = cells[0].startswith("# ") and 2 * len(cells) <= width
    return is_comment or bool(_SUMMARY.fullmatch(cells[0]))


def _header_index(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """Titles and notes fill fewer cells than the table, or end their first with a colon."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(widths, key=lambda each: (widths[each] * each, each), default=1)
    candidates = [
        index
        for index, row in enumerate(rows)
        if 2 * sum(map(bool, row)) >= max(width, len(row)) and len(row) >= min(width, 2)
        if not row[0].endswith(":")
    ]
    for index in candidates[:20]:
        if any(fold(cell) in expected for cell in rows[index][:50]):
            return index
    return next((index for index in candidates if len(rows[index]) >= width), 0)


def refuse_shifted_cells(table: Table) -> None:
    """A stray delimiter moves cells under other names."""
    width = len(table.header)
    for index, row in enumerate(table.grid.rows):
        if len(cells := table.grid.cells(row)) > width:
            raise InputError(
                f"{table.where(index)} has {len(cells)} cells but the header has {width}; "
                f"put quotation marks round a cell that holds {table.grid.delimiter!r}"
            )
