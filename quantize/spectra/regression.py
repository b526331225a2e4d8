"""Calibrating one quantity: its model, its interval, and the values that were left out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.core.finding import Z95
from edge.core.manifest import Quantity
from edge.core.reading import Floats
from edge.screening import pooling
from quantize.data.calibration_set import CalibrationSet
from quantize.data.metrics import Predictions, half_width, repeat_sd
from quantize.data.splits import codes, first_rows, means_by
from quantize.spectra.ensemble import Ensemble, search
from quantize.spectra.recipes import Design
from quantize.spectra.suspects import Suspect, wrong_values

# An interval is used for longer than the weeks that set it, and drift grows. It grows most where
# good recipes already disagree; a single model cannot show that, and gets a larger margin.
_DRIFT_MARGIN, _SINGLE_MODEL_MARGIN = 1.15, 1.25
_RECIPES_NAMED = 6


@dataclass(frozen=True, eq=False)
class Regression:
    """`held_out` is by group, and `later` from models that saw only earlier samples.

    `recipes` describes those with the largest shares.
    """

    target: Quantity
    coefficients: Floats
    offset: float
    held_out: Predictions
    later: Predictions | None
    suspects: list[Suspect]
    recipes: list[dict[str, Any]]


def regress(
    data: CalibrationSet, name: str, design: Design, features: Floats, *, automatic: bool
) -> Regression:
    """`automatic` weeds out wrong values and combines models; otherwise the best one is taken."""
    truth, rows = data.targets[name], data.rows_with(name)
    suspects = wrong_values(design, features, truth, data.samples, rows) if automatic else []
    rows = rows[~np.isin(data.samples[rows], [suspect.sample for suspect in suspects])]
    grouped, forward = data.grouped_folds(rows, truth), data.forward_folds(rows)
    count = len(set(data.samples[rows]))
    ensemble = search(design, features, truth, grouped, forward, combine=automatic, samples=count)
    by_group, by_time = ensemble.held_out(features, grouped), np.full(len(truth), np.nan)
    drifted = []
    for fold, (_, test) in enumerate(forward, len(grouped)):
        by_time[test] = ensemble.predict(features[test], fold)
        drifted.append((by_time - truth)[test])
    margin = _DRIFT_MARGIN if automatic else _SINGLE_MODEL_MARGIN
    width = half_width((by_group - truth)[rows], margin, samples=count)
    width = float(np.hypot(width, Z95 * ensemble.disagreement))
    if drifted:
        width = max(width, half_width(np.concatenate(drifted), margin))
    target = Quantity(
        name,
        width,
        repeat_sd(by_group[rows], data.samples[rows]),
        calibrated=(float(truth[rows].min()), float(truth[rows].max())),
    )
    return Regression(
        target,
        ensemble.coefficients[-1],
        float(ensemble.offsets[-1]),
        _by_sample(data, target, by_group),
        _by_sample(data, target, by_time) if forward else None,
        suspects,
        _leading_recipes(design, ensemble),
    )


def _by_sample(data: CalibrationSet, target: Quantity, predicted: Floats) -> Predictions:
    rows = np.flatnonzero(np.isfinite(predicted))
    samples = data.samples[rows]
    counts = np.bincount(codes(samples)).tolist()
    return Predictions(
        target.name,
        samples[first_rows(samples)].tolist(),
        means_by(samples, data.targets[target.name][rows]),
        means_by(samples, predicted[rows]),
        np.array([pooling.half_width(target, count) for count in counts]),
    )


def _leading_recipes(design: Design, ensemble: Ensemble) -> list[dict[str, Any]]:
    names = [name for family in design.families for name in family.names]
    shares = ensemble.weights.sum(axis=1)
    return [
        {
            "recipe": names[n],
            "share": round(float(shares[n]), 3),
            "components": int(ensemble.weights[n].argmax()) + 1,
            "rmse": float(f"{ensemble.errors[n, ensemble.weights[n].argmax()]:.3g}"),
        }
        for n in np.argsort(-shares)[:_RECIPES_NAMED]
        if shares[n] > 0
    ]
