"""From a calibration set to a model, with its intervals and its abnormal-milk screen."""

from dataclasses import dataclass

import numpy as np

from edge.core.manifest import Quantity, Target
from quantize.data.calibration_set import CalibrationSet, known
from quantize.data.metrics import Predictions, half_width, repeat_sd
from quantize.data.progress import Progress, silent
from quantize.data.splits import first_rows, grouped_folds, means_by
from quantize.spectra.recipes import plain_recipe
from quantize.spectra.regression import regress
from quantize.spectra.screen import Screen, fit_screen
from quantize.spectra.views import Linear


@dataclass(frozen=True, eq=False)
class Calibration:
    model: Linear
    targets: tuple[Target, ...]
    predictions: list[Predictions]
    screen: Screen


def calibrate(data: CalibrationSet, method: str, on_progress: Progress = silent) -> Calibration:
    (family,) = plain_recipe(data.values, data.signal)
    models, targets, predictions = [], [], []
    for done, (name, column) in enumerate(data.targets.items()):
        on_progress(done / len(data.targets), name)
        rows = known(column)
        truth, samples = column[rows], data.samples[rows]
        folds = grouped_folds(data.groups[rows], strata=truth)
        fit = regress(family, data.values[rows], truth, folds)
        predicted = np.empty(len(truth))
        predicted[np.concatenate([test for _, test in folds])] = np.concatenate(fit.held_out)
        width = half_width(predicted - truth)
        span = (float(truth.min()), float(truth.max()))
        models.append(fit.model)
        targets.append(Quantity(name, width, repeat_sd(predicted, samples), calibrated=span))
        predictions.append(
            Predictions(
                name,
                samples[first_rows(samples)].tolist(),
                means_by(samples, truth),
                means_by(samples, predicted),
                width,
            )
        )
    screen = fit_screen(data.wavelength_nm, data.values, data.signal, grouped_folds(data.groups))
    return Calibration(Linear.side_by_side(models), tuple(targets), predictions, screen)
