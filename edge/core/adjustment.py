"""Correcting a calibration's results from a few laboratory values, where they prove a need."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from edge.core.errors import InputError

MIN_SAMPLES = 3
MIN_SAMPLES_FOR_SLOPE = 10

_BLUNDER_SDS = 4.5
_PRIOR_SAMPLES = 10  # how much the calibration's own SEP counts beside the new samples'


@dataclass(frozen=True)
class Adjustment:
    """The corrected result is `slope` times the result plus `offset`.

    `bias` is the mean of result less laboratory, significant beyond ± `bias_limit`.
    `left_out` numbers the pairs that disagree so grossly with the rest as to be blunders.
    """

    kind: Literal["none", "bias", "slope and bias"]
    slope: float
    offset: float
    bias: float
    bias_limit: float
    left_out: tuple[int, ...]


def fit_adjustment(
    predicted: ArrayLike, laboratory: ArrayLike, *, slope: bool = True, sep: float | None = None
) -> Adjustment:
    """Two-sided t-tests at 95 %: first of the slope, if `slope` allows it, and then of the bias.

    `sep` is the calibration's known error about its bias. It lends a few samples the precision
    that they lack. Raises `InputError` for fewer than `MIN_SAMPLES` pairs.
    """
    results = np.asarray(predicted, dtype=float)
    errors = results - np.asarray(laboratory, dtype=float)
    if len(errors) < MIN_SAMPLES:
        raise InputError(
            f"an adjustment needs at least {MIN_SAMPLES} samples with a result and a laboratory "
            f"value, and there are {len(errors)}"
        )
    apart = np.abs(errors - np.median(errors))
    usual = max(1.4826 * float(np.median(apart)), sep or 0)
    can_tell = usual > 0 and (sep is not None or len(errors) >= MIN_SAMPLES_FOR_SLOPE)
    blunder = (apart > _BLUNDER_SDS * usual) & can_tell
    results, errors = results[~blunder], errors[~blunder]
    count, bias, left_out = (
        len(errors),
        float(errors.mean()),
        tuple(np.flatnonzero(blunder).tolist()),
    )

    prior = _PRIOR_SAMPLES if sep else 0
    freedom = count - 1 + prior
    variance = (count * errors.var() + prior * (sep or 0) ** 2) / freedom
    limit = float(stdtrit(freedom, 0.975) * np.sqrt(variance / count))

    spread = results - results.mean()
    if slope and count >= MIN_SAMPLES_FOR_SLOPE and spread.any():
        trend = float(spread @ errors / (spread @ spread))
        scatter = np.sum((errors - bias - trend * spread) ** 2) / (count - 2)
        significant = abs(trend) > stdtrit(count - 2, 0.975) * np.sqrt(scatter / (spread @ spread))
        # A slope far from 1 means samples that are too alike, or a calibration past mending.
        if significant and 0.5 <= 1 - trend <= 2:
            offset = trend * float(results.mean()) - bias
            return Adjustment("slope and bias", 1 - trend, offset, bias, limit, left_out)
    if abs(bias) > limit:
        return Adjustment("bias", 1.0, -bias, bias, limit, left_out)
    return Adjustment("none", 1.0, 0.0, bias, limit, left_out)
