"""One sample, screened as its readings arrive."""

import itertools
import math
import statistics
from collections.abc import Iterator

import msgspec

from edge.core.errors import UnusableReading
from edge.core.finding import Screening
from edge.core.manifest import Classes
from edge.core.reading import Reading, Sample, Spectrum
from edge.screening.adulteration import History
from edge.screening.assay import Assay, Outcome
from edge.screening.pooling import Row, half_width, interval, mean_row, spread
from edge.screening.screener import Screener

_MOVE_SD = 2.5  # how far the remaining readings are taken to be able to move a mean
_SURE = 0.99  # the probability from which more readings are not expected to change a class
_LEAST_ODDS_SD = 2.0  # of a row's log odds: two rows may agree by chance


class Trial:
    """Runs the graphs on each reading as it comes, so that the verdict is ready with the last."""

    def __init__(self, screener: Screener, sample: Sample, history: History = ()) -> None:
        self._screener = screener
        self._sample = sample
        self._history = history
        self._rows: dict[Assay, list[Row]] = {}
        self._dropped: dict[Assay, list[str]] = {}
        self._usable: list[Reading] = []
        self._simulated = False
        for reading in sample.readings:
            self.add(reading)

    def add(self, reading: Reading) -> str | None:
        """Take a reading in. Returns why it was left out, if it was."""
        self._simulated |= reading.simulated
        fault = None
        for assay in self._screener.assays:
            if isinstance(reading, assay.kind):
                rows = self._rows.setdefault(assay, [])
                dropped = self._dropped.setdefault(assay, [])
                try:
                    rows += assay.rows(reading)
                except UnusableReading as error:
                    dropped.append(fault := str(error))
        if fault is None:
            self._usable.append(reading)
        return fault

    def count(self, kind: type[Reading]) -> int:
        """The number of usable readings of a kind."""
        return sum(isinstance(reading, kind) for reading in self._usable)

    def repeats(self, name: str) -> tuple[list[float], float] | None:
        """A quantity from each usable scan in turn, and the spread expected among them."""
        for assay, rows in self._rows.items():
            for target, column, *_range in assay.quantities:
                if target.name == name and assay.kind is Spectrum:
                    values = [target.slope * row[column] + target.offset for row in rows]
                    return values, target.repeat_sd
        return None

    def screening(self) -> Screening:
        return self._judge(self._outcomes())

    def settled(self, kind: type[Reading], planned: int) -> bool:
        """Whether taking all `planned` readings of a kind would leave the verdict as it is."""
        taken = self.count(kind)
        if taken < 2 or taken >= planned:
            return taken >= planned
        outcomes = self._outcomes()
        now = self._judge(outcomes)
        return all(
            (end.verdict, end.causes) == (now.verdict, now.causes)
            for assay, outcome in outcomes.items()
            if assay.kind is kind
            for ending in self._endings(assay, outcome, taken, planned)
            for end in [self._judge({**outcomes, assay: ending})]
        )

    def _outcomes(self) -> dict[Assay, Outcome]:
        return {a: a.conclude(rows, self._dropped[a]) for a, rows in self._rows.items()}

    def _judge(self, outcomes: dict[Assay, Outcome]) -> Screening:
        return self._screener.judge(
            self._sample, outcomes, self._history, simulated=self._simulated
        )

    def _endings(
        self, assay: Assay, outcome: Outcome, taken: int, planned: int
    ) -> Iterator[Outcome]:
        """The extremes at which the outcome could stand after all `planned` readings."""
        if outcome.unusable:
            return
        rows = self._rows[assay]
        if outcome.scattered:  # it is least if all that remain fall on the mean
            yield assay.conclude(rows + [mean_row(rows)] * (planned - taken))
        for classes, span in assay.classes:
            if (outcome.findings[classes.name].probability or 0) < _SURE:
                count = len(rows) * planned // taken
                for mean in _favouring_each(classes, span, rows, count):
                    yield assay.conclude([mean] * count)
        # A distance is near its limit if single readings fall on both sides of it.
        for row in rows:
            yield msgspec.structs.replace(outcome, unfamiliar=assay.conclude([row]).unfamiliar)
        extremes, mean = [], mean_row(rows)
        for target, column, *_range in assay.quantities:
            value = float(outcome.findings[target.name].value)
            seen_sd = abs(target.slope) * spread(rows, column, mean[column])
            move = _MOVE_SD * max(target.repeat_sd, seen_sd) * math.sqrt(1 / taken - 1 / planned)
            half = half_width(target, len(rows) * planned // taken)
            extremes.append([(target.name, interval(value + m, half)) for m in (-move, move)])
        for corner in itertools.product(*extremes):
            yield msgspec.structs.replace(outcome, findings={**outcome.findings, **dict(corner)})


def _favouring_each(target: Classes, span: slice, rows: list[Row], count: int) -> Iterator[Row]:
    """The mean of `count` rows, if those still to come should favour each class in turn."""
    mean, columns = mean_row(rows), range(span.start, span.stop)
    best = max(columns, key=mean.__getitem__)
    seen_sd = max(statistics.stdev(row[best] - row[other] for row in rows) for other in columns)
    least_sd = _LEAST_ODDS_SD / target.sharpness[min(count, len(target.sharpness)) - 1]
    move = _MOVE_SD * max(least_sd, seen_sd) * math.sqrt(1 / len(rows) - 1 / count)
    for favoured in columns:
        yield [value + move * (column == favoured) for column, value in enumerate(mean)]
