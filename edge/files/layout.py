"""Where a table keeps its spectra: one a row, or one a column."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from edge.core.errors import InputError
from edge.files.cells import decimal_mark, parse_block, parse_number
from edge.files.grid import SAMPLED_ROWS, Grid
from edge.files.source import MAX_COLUMNS, refuse_past
from edge.files.tables import SAMPLE_NAMES, Table, fold, refuse_shifted_cells
from edge.files.units import Stored, axis_unit, quantity

MIN_CHANNELS = 4
_CHANNEL = re.compile(
    r"(?P<prefix>[xwart]|wl|nm|nir|abs|spc|wavelength|)[ _.]??(?P<number>\d[\d., \xa0]*?(e\+?\d+)?)"
    r"[ _]?[(\[]?(nm|[uµμ]m|cm\W{0,2}[1¹]|1/cm)?[)\]]?",
    re.IGNORECASE,
)
_AXIS_WORD = re.compile(r"wave ?(l|n)|wellen|lambda|λ|^x$|x.axis", re.IGNORECASE)
_SIGNAL_WORDS = re.compile(
    r"absorb\w*|abs|reflect\w*|transmi\w*|kubelka|munk|log\w*|y.axis|unitless|percent"
    r"|\b(or|au|a|u|r|t|y|1)\b|\W",
    re.IGNORECASE,
)


def holds_spectra(table: Table) -> bool:
    return len(_channels(table.header, table)) >= MIN_CHANNELS or _axis_column(table) is not None


def find_spectra(table: Table) -> tuple[Stored, Table]:
    """The spectra, and a table of what else is said about each."""
    x_label = y_label = ""
    if (place := _axis_column(table)) is not None:
        x_label = table.header[place]
        table, y_label = _transposed(table, place)
    channels = _channels(table.header, table)
    if len(channels) < MIN_CHANNELS:
        raise InputError(
            f"{table.source} holds no spectra: wavelengths should head its columns, "
            "or fill its first column"
        )
    if not table.count:
        raise InputError(f"{table.source} has wavelengths but no spectra")
    places = list(channels)
    others = table.only([place for place in table.places if place not in channels])
    y_label = y_label or _stated_signal(others)
    if "%" not in y_label and table.take([0]).text_at(places[0])[0].endswith("%"):
        y_label += " %"
    stored = Stored(
        np.array(list(channels.values())),
        parse_block(table.grid, places, len(table.header)),
        x_label if axis_unit(x_label) else table.header[places[0]],
        y_label,
    )
    return stored, others


def sample_column(table: Table) -> list[str] | None:
    """The column that names the samples: `sample`, or a first column without a name."""
    if name := table.find(*SAMPLE_NAMES):
        return table.text(name)
    unnamed = (table.text_at(place) for place in table.places[:2] if not table.header[place])
    return next(filter(any, unnamed), None)


def _channels(cells: Sequence[str], table: Table) -> dict[int, float]:
    """The cells that are positions on an axis, such as `960`, `960,5 nm` or `X960`, by place."""
    matches = {n: match for n, cell in enumerate(cells) if (match := _CHANNEL.fullmatch(cell))}
    usual = Counter(match["prefix"] for match in matches.values()).most_common(1)
    found = {n: match["number"] for n, match in matches.items() if match["prefix"] == usual[0][0]}
    texts = list(found.values())
    # A header such as 962.860 is text to a spreadsheet, so it keeps its point among commas.
    mark = decimal_mark(texts) or (table.decimal_mark(texts) if "," in "".join(texts) else ".")
    channels = {}
    for place, text in found.items():
        try:
            channels[place] = parse_number(text, mark or ".")
        except ValueError:
            continue
    return channels


def _axis_column(table: Table) -> int | None:
    """The place of the column of wavelengths, if the spectra run down the table."""
    across = list(_channels(table.header, table).values())
    top = table.take(range(min(table.count, SAMPLED_ROWS)))
    for place, name in enumerate(table.header):
        is_named = not _CHANNEL.fullmatch(name) and (_AXIS_WORD.search(name) or axis_unit(name))
        if place and not is_named:
            continue
        cells = top.text_at(place)
        down = list(_channels(cells, top).values())
        if len(down) < max(MIN_CHANNELS, len(cells) / 2) or not _is_monotonic(down):
            continue
        if len(across) >= MIN_CHANNELS and _is_axis(across) and not _is_axis(down):
            continue
        if is_named:
            return place
        if min(down) < 180 or len(down) < 2 * MIN_CHANNELS:
            continue
        is_corner = fold(name) in ("", *map(fold, SAMPLE_NAMES))
        if _CHANNEL.fullmatch(name) and not (len(across) >= MIN_CHANNELS and _is_axis(across)):
            return place
        if is_corner and len(across) >= MIN_CHANNELS and _is_monotonic(across):
            if _is_axis(down) and not _is_axis(across):
                return place
        elif is_corner and _is_axis(down) and len(down) > len(table.header) / 100:
            return place
    return None


def _is_monotonic(values: Sequence[float]) -> bool:
    steps = np.diff(values)
    return bool(np.all(steps > 0) or np.all(steps < 0))


def _is_axis(values: Sequence[float]) -> bool:
    """Whether these are more like wavelengths than like sample numbers, which count by one."""
    steps = np.sort(np.abs(np.diff(values)))
    counting = steps[len(steps) // 2] == 1 and len(values) < 100
    return _is_monotonic(values) and min(values) >= 180 and not counting


def _transposed(table: Table, axis: int) -> tuple[Table, str]:
    """The table with a spectrum a row, and the signal's label if a column bears it."""
    refuse_past(table.source, table.count, MAX_COLUMNS, "channels")
    refuse_shifted_cells(table)
    rows = [table.grid.cells(row) for row in table.grid.rows]
    names, label = list(table.header), ""
    if _CHANNEL.fullmatch(names[axis]):
        rows.insert(0, names)
        names = [""] * len(names)
    # Left of the wavelengths, a column without a name only counts the rows.
    chosen = [n for n, name in enumerate(names) if n > axis or (n < axis and name)]
    # An instrument's export has one column named for the signal, beside the detector's counts.
    signals = [n for n in chosen if quantity(names[n]) and not _SIGNAL_WORDS.sub("", names[n])]
    if signals:
        label = names[signals[0]]
        chosen = [n for n in signals if names[n] == label]
        names = [""] * len(names)
    columns = list(zip_longest(names, *rows, fillvalue=""))
    grid = Grid([list(columns[n]) for n in chosen], [n + 1 for n in chosen], "\t")
    return Table(table.source, ["sample", *columns[axis][1:]], grid), label


def _stated_signal(table: Table) -> str:
    stated = {cell.lower() for cell in table.text("signal") if cell} if "signal" in table else set()
    if len(stated) > 1 and any(map(quantity, stated)):
        raise InputError(f"{table.source} mixes signals: {', '.join(sorted(stated)[:3])}")
    return min(stated, default="")
