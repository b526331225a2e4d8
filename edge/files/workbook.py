"""The cells of an xlsx workbook, as text that means what the spreadsheet shows."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl

from edge.core.errors import InputError
from edge.files.source import MAX_CELLS, MAX_FILE_BYTES, MAX_ROWS, refuse_past


def sheet_rows(content: bytes, name: str) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows of the first visible sheet that holds a table."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        refuse_past(name, unpacked, MAX_FILE_BYTES, "bytes when unpacked")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which are not used.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheet = next(filter(_holds_table, visible), visible[0])
            seen = 0  # openpyxl fills in every cell up to a row's last, even a formatted blank.
            for number, row in enumerate(sheet.iter_rows(), 1):
                refuse_past(name, seen := seen + len(row), MAX_CELLS, "cells")
                refuse_past(name, number // 2, MAX_ROWS, "rows")
                cells = [_text(cell) for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                yield number, cells
    except InputError:
        raise
    except Exception as error:  # openpyxl lets zip, XML and its own errors through.
        raise InputError(f"{name} is not a readable xlsx workbook: {error}") from error


def _holds_table(sheet: Any) -> bool:
    """Whether two rows have two cells each, unlike an empty sheet or a cover page."""
    sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
    rows = sheet.iter_rows(max_row=100, values_only=True)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 1


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if type(value) not in (int, float):
        return str(value)
    style = cell.number_format or ""
    if style.endswith("%") and not style.endswith("\\%"):
        return f"{value * 100:.12g}%"
    if value % 1:
        return repr(value)
    return str(int(value)).zfill(len(style) if set(style) == {"0"} else 0)
