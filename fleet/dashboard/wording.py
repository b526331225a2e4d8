"""Times, counts and shares as the dashboard words them. Times are UTC, as sites may differ."""

import time
from datetime import datetime, timedelta

from edge.panel import words
from fleet.store.schema import DAY_S

_EPOCH = datetime(1970, 1, 1)


def utc(time_s: float) -> datetime:
    return _EPOCH + timedelta(seconds=min(max(time_s, 0), 1e11))


def moment(time_s: float) -> str:
    return f"{utc(time_s):%Y-%m-%d %H:%M}"


def day(number: int) -> str:
    return f"{utc(number * DAY_S):%Y-%m-%d}"


def ago(time_s: float | None) -> str:
    return "never" if time_s is None else age(time.time() - time_s)


def age(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    return "just now" if seconds < 60 else f"{words.duration(seconds)} ago"


def count(number: float) -> str:
    return f"{number:,.0f}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f} %"


def signed(value: float | None) -> str:
    return "–" if value is None else f"{round(value, 2) + 0:+.2f}"
