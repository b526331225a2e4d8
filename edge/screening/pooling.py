"""From a graph's output rows for one sample to its findings.

This is plain Python because a sample has a handful of numbers, on which NumPy is slower.
"""

import math
from collections.abc import Sequence

from edge.core.finding import Z95, Finding
from edge.core.manifest import Classes, Quantity

Row = list[float]
Chances = dict[str, float]  # each class's probability


def mean_row(rows: Sequence[Row]) -> Row:
    return rows[0] if len(rows) == 1 else [sum(c) / len(rows) for c in zip(*rows, strict=True)]


def half_width(target: Quantity, count: int) -> float:
    """That of the 95 % interval for the mean of `count` rows."""
    repeats = min(Z95 * target.repeat_sd, target.half_width)
    return math.sqrt(target.half_width**2 - repeats**2 * (1 - 1 / count))


def interval(value: float, half: float) -> Finding:
    # Four digits of the half-width lose nothing, and keep messages short.
    scale = 10.0 ** (3 - math.floor(math.log10(half))) if half > 1e-30 else 1e6
    value, half = round(value * scale), round(half * scale)
    return Finding(value / scale, (value - half) / scale, (value + half) / scale)


def spread(rows: Sequence[Row], column: int, mean: float) -> float:
    """The standard deviation of a column over two rows or more."""
    return math.hypot(*[row[column] - mean for row in rows]) / math.sqrt(len(rows) - 1)


def chances(target: Classes, mean_logits: Row, count: int) -> Chances:
    sharpness = target.sharpness[min(count, len(target.sharpness)) - 1]
    best = max(mean_logits)
    weights = [math.exp(sharpness * (logit - best)) for logit in mean_logits]
    total = sum(weights)
    return {name: weight / total for name, weight in zip(target.classes, weights, strict=True)}


def likeliest(classes: Chances) -> Finding:
    best = max(classes, key=classes.__getitem__)
    return Finding(best, probability=round(classes[best], 4))
