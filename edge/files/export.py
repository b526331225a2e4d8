"""Tables for people to open in a spreadsheet, in which text can never run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain

Cell = str | int | float | None

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """CSV in which text that starts like a formula has an apostrophe before it."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in chain([header], rows)
    )
    return text.getvalue()


def xlsx_bytes(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """A workbook of one sheet in which text is typed as text, so `007` and `=1+1` stay so."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def typed(value: Cell) -> object:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", value))
        cell.data_type = "s"
        return cell

    for row in chain([header], rows):
        sheet.append([typed(value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
