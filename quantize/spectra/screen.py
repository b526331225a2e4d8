"""The abnormal-milk screen: how far a spectrum lies from those of the calibration.

It works on absorbance with no scatter correction, which would hide a wrong gain or path length.
Every distance is a sum of squares of one linear map, so the graph needs three nodes for all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.manifest import Distance
from edge.core.reading import Floats, Signal
from quantize.data.splits import Fold
from quantize.spectra.noise import band_means, channel_noise
from quantize.spectra.views import LN10, Form, Squares

NAMES = ("T²", "Q", "level")

_BANDS = 64
_MAX_COMPONENTS = 8
_RESOLUTION = 1e-6  # of float32, with room to spare
_LEVEL_SD = 0.02  # absorbance: a gain of 5 % is ordinary between references


@dataclass(frozen=True, eq=False)
class Screen(Squares):
    """Predicts (scans, distances). `held_out` has those that set the limits, each from a fit that
    had not seen its scan."""

    distances: tuple[Distance, ...]
    held_out: Floats


def fit_screen(
    wavelength_nm: Floats,
    values: Floats,
    signal: Signal,
    folds: Sequence[Fold],
    form: Form | None = None,
) -> Screen:
    """Fit to all rows, with limits from the test rows of `folds`.

    Given a model's `form` of absorbance, the two share their logarithm in the graph.
    """
    form = form or Form.absorbance(values, signal)
    rows = form.apply(values)
    noise = channel_noise(rows)
    weights = 1 / np.hypot(noise / np.median(noise[np.isfinite(noise)]) / 3, 1)
    to_bands = weights[:, None] * band_means(len(wavelength_nm), _BANDS)
    bands, flat = rows @ to_bands, to_bands.sum(axis=0)
    level_sd = _LEVEL_SD * (LN10 if form.step == "log" else 1)
    components = min(_MAX_COMPONENTS, max(1, min(len(train) for train, _ in folds) // 5))

    def fit(chosen: Floats) -> tuple[Floats, Floats, Floats]:
        return _fit(chosen, flat, components, level_sd)

    parts = []
    for train, test in folds:
        projection, offset, sums = fit(bands[train])
        parts.append((bands[test] @ projection + offset) ** 2 @ sums)
    held_out = np.concatenate(parts)
    projection, offset, sums = fit(bands)
    refer = np.maximum(3 * np.quantile(held_out, 0.975, axis=0), [components, 1, 20])
    distances = tuple(
        Distance(name, float(limit), float(limit * factor))
        for name, limit, factor in zip(NAMES, refer, (100, 300, 10), strict=True)
    )
    return Screen(form, to_bands @ projection, offset, sums, distances, held_out)


def _fit(
    bands: Floats, flat: Floats, components: int, level_sd: float
) -> tuple[Floats, Floats, Floats]:
    mean = bands.mean(axis=0)
    centred = bands - mean
    to_level = flat / (flat @ flat)
    to_shape = np.eye(len(flat)) - np.outer(to_level, flat)
    variances, axes = np.linalg.eigh(to_shape.T @ centred.T @ centred @ to_shape / len(bands))
    variances = np.maximum(variances, _RESOLUTION**2 * np.mean(bands**2))
    scaled = to_shape @ axes / np.sqrt(variances)
    to_scores = scaled[:, -components:]
    to_rest = to_shape @ axes[:, :-components] / np.sqrt(variances[:-components].sum())
    scores, level = centred @ to_scores[:, -2:], centred @ to_level
    to_level = to_level - to_scores[:, -2:] @ (scores.T @ level / len(bands))
    to_level /= np.hypot(np.std(centred @ to_level), level_sd)
    projection = np.column_stack([to_scores, to_rest, to_level])
    sums = np.repeat(np.eye(3), [to_scores.shape[1], to_rest.shape[1], 1], axis=0)
    return projection, -mean @ projection, sums
