"""The dashboard's charts, from totals, laboratory samples and readings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from edge.core.finding import Z95
from edge.core.reading import Spectrum
from edge.panel.charts import Bars, Lines, Point, daily_bars, lines
from fleet.control.accuracy import pair_of
from fleet.control.laboratory import Matched
from fleet.store.schema import DAY_S, QUANTITIES
from fleet.store.trends import Totals

Days = Mapping[int, Totals]

_DRAWN_SCANS = 12
_DRAWN_CHANNELS = 1000
_LARGEST = 1e12  # a wilder value is no measurement, and would leave no scale for the others


def verdicts(totals: Days, days: range) -> Bars | None:
    if not totals:
        return None
    return daily_bars({day: totals[day].verdicts if day in totals else {} for day in days})


def composition(totals: Days, days: range, beside: Days) -> dict[str, Lines]:
    """By finding: the daily means, with those of a wider group `beside` them."""
    found, bars = {}, verdicts(totals, days)
    for name in QUANTITIES:
        own, wider = _means(totals, name), _means(beside, name)
        chart = lines({"Daily mean": own, "For comparison": wider}, dated=True)
        if own and chart and bars:
            found[name] = replace(chart, x=bars.x)
    return found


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
    return lines(series, dated=False)


def _means(totals: Days, name: str) -> list[Point]:
    means = ((day, totals[day].mean(name)) for day in sorted(totals))
    return [(day * DAY_S, mean) for day, mean in means if mean is not None]
