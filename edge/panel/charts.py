"""Where the marks of a chart lie. The template charts.html draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from edge.core.record import Record

WIDTH, HEIGHT = 560, 220
LEFT, RIGHT, TOP, BOTTOM = 52, WIDTH - 14, 12, HEIGHT - 28

_DAY_S = 86400

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    ticks: Sequence[tuple[float, str]]

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class Lines:
    """Series by name, with dashed `limits`. A point outside the limits is marked."""

    x: Axis
    y: Axis
    series: dict[str, Sequence[Point]]
    limits: tuple[float, float] | None

    def path(self, name: str) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in self.series[name])


@dataclass(frozen=True)
class Bars:
    """A stack a day: each bar is (class, left, top, width, height, count)."""

    x: Axis
    y: Axis
    bars: Sequence[tuple[str, float, float, float, float, int]]


def lines(
    series: dict[str, Sequence[Point]], *, limits: tuple[float, float] | None = None, dated: bool
) -> Lines | None:
    """None when there is nothing to draw. With `dated`, x is seconds since 1970."""
    series = {name: points for name, points in series.items() if points}
    if not series:
        return None
    xs, ys = zip(*(point for points in series.values() for point in points), strict=True)
    x = _date_axis(min(xs), max(xs)) if dated else _number_axis([*xs, min(xs) + 5], LEFT, RIGHT)
    return Lines(x, _number_axis([*ys, *(limits or ())], BOTTOM, TOP), series, limits)


def control_charts(checks: Sequence[Record]) -> dict[str, Lines | None]:
    """By finding: the newest lot's checks, oldest first, within its action limits.

    They go by number and not by date, since a unit's clock may be wrong.
    """
    sound = [check for check in checks if check.findings]
    if not sound:
        return {}
    newest = sound[-1]
    lot = [check for check in sound if check.lot == newest.lot]
    drawn = {}
    for name, finding in newest.findings.items():
        if not isinstance(finding.value, str):
            points = [
                (number, float(check.findings[name].value))
                for number, check in enumerate(lot, 1)
                if name in check.findings
            ]
            limits = None
            if finding.low is not None and finding.high is not None:
                limits = (finding.low, finding.high)
            drawn[name] = lines({name: points}, limits=limits, dated=False)
    return drawn


def daily_bars(counts: dict[int, dict[str, int]]) -> Bars | None:
    """`counts` holds, by day since 1970, each class's count from the bottom of the stack up."""
    if not counts:
        return None
    x = _date_axis((min(counts) - 0.5) * _DAY_S, (max(counts) + 0.5) * _DAY_S)
    y = _number_axis([0, 4, *(sum(day.values()) for day in counts.values())], BOTTOM, TOP)
    width = round(min(0.8 * (RIGHT - LEFT) * _DAY_S / (x.high - x.low), 48), 1)
    bars = []
    for day, stack in counts.items():
        left, below = round(x(day * _DAY_S) - width / 2, 1), 0
        for name, count in stack.items():
            if count:
                top = y(below + count)
                bars.append((name, left, top, width, round(y(below) - top, 1), count))
                below += count
    return Bars(x, y, bars)


def _number_axis(values: Sequence[float], start: float, end: float) -> Axis:
    low, high = min(values), max(values)
    if high - low < 1e-6 * max(abs(high), 1):
        low, high = low - 0.5, high + 0.5
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * n for n in (1, 2, 5, 10) if power * n >= rough)
    ticks = [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return Axis(ticks[0], ticks[-1], start, end, [(tick, f"{tick:.7g}") for tick in ticks])


def _date_axis(low: float, high: float) -> Axis:
    first, last = math.floor(low / _DAY_S), math.ceil(high / _DAY_S)
    if last - first <= 2:
        low, high = min(low, first * _DAY_S), max(high, low + _DAY_S / 2)
    every = max(math.ceil((last - first) / 6), 1)
    days = [day * _DAY_S for day in range(first, last + 1, every) if low <= day * _DAY_S <= high]
    ticks = [(day, f"{datetime.fromtimestamp(day, timezone.utc):%m-%d}") for day in days]
    return Axis(low, high, LEFT, RIGHT, ticks)
