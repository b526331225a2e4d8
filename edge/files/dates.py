"""Dates and times as people write them in cells."""

import re
import warnings
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone

_DAY_OR_MONTH = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?\d{2}")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_EXCEL_EPOCH = datetime(1899, 12, 30)
_UNIX_EPOCH = datetime(1970, 1, 1)


def day_comes_first(cells: Iterable[str]) -> bool | None:
    """What the first cell that shows it says: 24/05/2017 and 01.02.2017 do, 01/02/2017 does not."""
    for match in filter(None, map(_DAY_OR_MONTH.match, cells)):
        if int(match[3]) > 12:
            return False
        if int(match[1]) > 12 or match[2] == ".":
            return True
    return None


def parse_time(cell: str, day_first: bool | None) -> datetime:
    """A time without a zone, in UTC if it states an offset. Raises `ValueError` with the cause."""
    if _NUMBER.fullmatch(cell):
        number = float(cell.replace(",", "."))
        if 30_000 < number < 80_000:
            return _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
        if 5e8 < number < 5e9:
            return _UNIX_EPOCH + timedelta(seconds=number)
        if len(cell) not in (8, 12, 14) or not cell.isdigit():
            raise ValueError("is not a date; write it as 2024-02-01")
    if order := _DAY_OR_MONTH.match(cell):
        if day_first is None and int(order[1]) != int(order[3]):
            raise ValueError("could have its day or its month first; write dates as 2024-02-01")
        if int(order[3 if day_first else 1]) > 12:
            raise ValueError("has its day and month in another order than the rows above")
    try:
        time = _parse(cell, bool(order and day_first))
        return time.astimezone(timezone.utc).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError, Warning) as error:
        raise ValueError("is not a date; write it as 2024-02-01") from error


def _parse(cell: str, day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        from dateutil import parser

    # dateutil fills in what is not written, so two defaults show whether the date is whole.
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        one, other = (
            parser.parse(cell, default=default, dayfirst=day_first)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    if one != other:
        raise ValueError(cell)
    time: datetime = one
    return time
