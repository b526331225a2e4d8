"""The dashboard's charts, from totals, laboratory samples and readings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from edge.core.finding import Z95, Finding
from edge.core.reading import Spectrum
from edge.core.record import Record
from edge.panel.charts import Bars, Lines, Point, control_charts, daily_bars, lines
from edge.panel.words import quantity
from fleet.control.accuracy import pair_of
from fleet.control.laboratory import Matched
from fleet.store.schema import DAY_S, QUANTITIES
from fleet.store.trends import Totals

Days = Mapping[int, Totals]
Figure = Callable[[Totals], float | None]

_DRAWN_SCANS = 12
_DRAWN_CHANNELS = 1000
_LARGEST = 1e12  # a wilder value is no measurement, and would leave no scale for the others


def verdicts(totals: Days, days: range) -> Bars | None:
    if not totals:
        return None
    days = _worth_drawing(totals, days)
    return daily_bars({day: totals[day].verdicts if day in totals else {} for day in days})


def over_time(totals: Days, days: range, beside: Days) -> dict[str, Lines]:
    """By title: daily figures, with those of a wider group `beside` them."""
    figures: dict[str, Figure] = {"Failed or referred, in % of deliveries": _unaccepted_pct}
    for name in QUANTITIES:
        figures[f"{quantity(name)}, daily mean in %"] = partial(Totals.mean, name=name)
    days = _worth_drawing(totals, days)
    found, axis = {}, daily_bars({days[0]: {}, days[-1]: {}})
    for title, figure in figures.items():
        own, wider = _daily(totals, days, figure), _daily(beside, days, figure)
        chart = lines({title: own, "For comparison": wider}, dated=True)
        if own and chart and axis:
            found[title] = replace(chart, x=axis.x)
    return found


def of_checks(checks: Sequence[Record]) -> dict[str, Lines | None]:
    """By finding, the control chart."""

    def drawable(finding: Finding) -> bool:
        numbers = (finding.value, finding.low, finding.high)
        return all(isinstance(number, float) and abs(number) < _LARGEST for number in numbers)

    return control_charts(
        [check for check in checks if all(map(drawable, check.findings.values()))]
    )


def against_laboratory(samples: Sequence[Matched]) -> dict[str, Lines | None]:
    """By finding: what the unit said less what the laboratory did, within its claimed interval."""
    found = {}
    for name in dict.fromkeys(name for sample in samples for name in sample.values):
        pairs = [
            (sample.time, pair)
            for sample in reversed(samples)
            if (pair := pair_of(sample.record.findings.get(name), sample.values.get(name)))
            if max(map(abs, pair)) < _LARGEST
        ]
        if pairs:
            errors = [(moment, pair.ours - pair.laboratory) for moment, pair in pairs]
            claimed = Z95 * median(pair.sd for _, pair in pairs)
            found[name] = lines({name: errors}, limits=(-claimed, claimed), dated=True)
    return found


def spectrum(scans: Sequence[Spectrum]) -> Lines | None:
    """The scans of an invalid record may have holes."""
    series: dict[str, Sequence[Point]] = {}
    for number, scan in enumerate(scans[:_DRAWN_SCANS], 1):
        points = np.column_stack([scan.wavelength_nm, scan.values])
        points = points[(np.abs(points) < _LARGEST).all(axis=1)]
        series[f"Scan {number}"] = points[:: len(points) // _DRAWN_CHANNELS + 1].tolist()
    chart = lines(series, dated=False)
    if chart is None:
        return None
    wavelengths = [nm for points in series.values() for nm, _ in points]
    low, high = min(wavelengths), max(*wavelengths, min(wavelengths) + 1)
    ticks = [tick for tick in chart.x.ticks if low <= tick[0] <= high]
    return replace(chart, x=replace(chart.x, low=low, high=high, ticks=ticks))


def _worth_drawing(totals: Days, days: range) -> range:
    """From the first day with deliveries, but at least a week."""
    return range(min([*totals, days.stop - 7]), days.stop)


def _unaccepted_pct(totals: Totals) -> float:
    return 100 * totals.share("fail", "refer")


def _daily(totals: Days, days: range, figure: Figure) -> list[Point]:
    values = ((day, figure(totals[day])) for day in days if day in totals)
    return [(day * DAY_S, value) for day, value in values if value is not None]
