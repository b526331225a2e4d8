"""A photo calibration: a method fitted to all photos, and judged on groups that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.manifest import Classes, Distance, Quantity, Target
from edge.core.reading import Floats
from quantize.data import metrics
from quantize.data.metrics import Predictions
from quantize.data.progress import Progress, silent
from quantize.data.splits import (
    Fold,
    Indices,
    codes,
    first_rows,
    grouped_folds,
    kennard_stone,
    means_by,
)
from quantize.photos.dataset import PhotoSet
from quantize.photos.ensemble import fit_ensemble
from quantize.photos.models import Model, Quadratic, Scaling
from quantize.photos.paper import CLASSIFIERS, REGRESSORS
from quantize.photos.screen import fit_screen, limits
from quantize.photos.search import FOLDS

METHODS = {"auto": fit_ensemble, **REGRESSORS, **CLASSIFIERS}
_LEAST_TO_FIT = 3
_KENNARD_STONE_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Fitted:
    scaling: Scaling
    model: Model
    screen: Quadratic

    def outputs(self, features: Floats) -> Floats:
        """What the graph gives: the model's columns, then the distances."""
        scaled = self.scaling.apply(features)
        return np.hstack([self.model.predict(scaled), self.screen.predict(scaled)])


@dataclass(frozen=True, eq=False)
class Calibration:
    method: str
    fitted: Fitted
    target: Target
    distances: tuple[Distance, ...]
    predictions: Predictions


def calibrate(data: PhotoSet, method: str, on_progress: Progress = silent) -> Calibration:
    """Every choice of settings is made again within each fold, so the figures are not flattered."""
    folds = grouped_folds(data.groups, FOLDS, strata=data.truth)
    width = data.wanted().shape[1]
    held_out = _held_out(data, method, folds, on_progress)
    scores, everything = held_out[:, :width], np.arange(len(data.truth))
    target = _classes(data, scores) if data.classes else _quantity(data, scores[:, 0])
    return Calibration(
        method,
        _fit(data, method, everything),
        target,
        limits(held_out[:, width:], data.spec),
        _predictions(data, everything, scores, target),
    )


def kennard_stone_test(data: PhotoSet, calibration: Calibration) -> Predictions:
    """The paper's test: fit to the four fifths that span the rest, but keeping groups whole."""
    points = means_by(data.groups, calibration.fitted.scaling.apply(data.features))
    count = min(round(_KENNARD_STONE_SHARE * len(points)), len(points) - 1)
    chosen = np.isin(codes(data.groups), kennard_stone(points, count))
    train, test = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    outputs = _fit(data, calibration.method, train).outputs(data.features[test])
    return _predictions(data, test, outputs[:, : data.wanted().shape[1]], calibration.target)


def _fit(data: PhotoSet, method: str, rows: Indices) -> Fitted:
    if len(rows) < _LEAST_TO_FIT:
        raise InputError("one group holds nearly all the photos, which leaves too few to check it")
    scaling = Scaling.fit(data.features[rows], data.wear[rows])
    scaled = scaling.apply(data.features[rows])
    model = METHODS[method](scaled, data.wanted()[rows], data.groups[rows])
    return Fitted(scaling, model, fit_screen(scaled, data.spec))


def _held_out(data: PhotoSet, method: str, folds: Sequence[Fold], on_progress: Progress) -> Floats:
    parts = []
    for done, (train, test) in enumerate(folds):
        on_progress(done / (len(folds) + 1), f"validating {method}")
        parts.append(_fit(data, method, train).outputs(data.features[test]))
    return np.vstack(parts)[np.argsort(np.concatenate([test for _, test in folds]))]


def _quantity(data: PhotoSet, predicted: Floats) -> Quantity:
    return Quantity(
        data.name,
        metrics.half_width(predicted - data.truth),
        metrics.repeat_sd(predicted, data.samples),
        calibrated=(float(data.truth.min()), float(data.truth.max())),
    )


def _classes(data: PhotoSet, scores: Floats) -> Classes:
    called = _predictions(data, np.arange(len(scores)), scores, None)
    return Classes(
        data.name,
        tuple(data.classes),
        (metrics.fit_sharpness(scores, data.wanted().argmax(axis=1)),),
        called.figures()["false_accusation"],
        reported=metrics.beats_chance(called.truth, called.predicted),
    )


def _predictions(
    data: PhotoSet, rows: Indices, scores: Floats, target: Target | None
) -> Predictions:
    """One for each sample among `rows`, from the mean of its photos' scores."""
    firsts, means = rows[first_rows(data.samples[rows])], means_by(data.samples[rows], scores)
    return Predictions(
        data.name,
        data.samples[firsts].tolist(),
        data.truth[firsts],
        np.array(data.classes)[means.argmax(axis=1)] if data.classes else means[:, 0],
        target.half_width if isinstance(target, Quantity) else None,
    )
