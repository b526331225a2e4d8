"""Calibrating one class target, with probabilities that mean what they say."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

from edge.core.manifest import Classes, Distance
from edge.core.reading import Floats
from quantize.data.calibration_set import CalibrationSet
from quantize.data.metrics import Predictions, beats_chance, fit_sharpness
from quantize.data.splits import Fold, Indices, first_rows, means_by
from quantize.spectra.ensemble import search
from quantize.spectra.gap import Gap, gap_distance
from quantize.spectra.mixture import Mixture
from quantize.spectra.recipes import Design

if TYPE_CHECKING:
    from quantize.spectra.vc_svm import VcSvm

_WIDTHS = (0.05, 0.08, 0.12, 0.2, 0.3, 0.45)  # in SDs of the scores
_PRINCIPAL = 2
_LEAST_LOGIT = -30  # under the winner's; one wild miss must not flatten every probability


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Scores are `features @ coefficients + offsets`, and `mixture` turns them into logits."""

    coefficients: Floats
    offsets: Floats
    mixture: Mixture


@dataclass(frozen=True, eq=False)
class Classification:
    """`gap` takes a discriminant's scores or a VC-SVM's components, and `distance` is its limit."""

    target: Classes
    classifier: "Discriminant | VcSvm"
    held_out: Predictions
    summary: dict[str, Any]
    gap: Gap
    distance: Distance


@dataclass(frozen=True, eq=False)
class _Scores:
    """A linear map of the features, and its values for rows that it was not fitted to."""

    coefficients: Floats
    offsets: Floats
    held_out: Floats

    def first(self, count: int) -> "_Scores":
        return _Scores(self.coefficients[:, :count], self.offsets[:count], self.held_out[:, :count])


def classify(
    data: CalibrationSet, name: str, design: Design, features: Floats, *, automatic: bool
) -> Classification:
    """Flexible discriminant analysis (Hastie, Tibshirani and Buja, 1994) on the design's recipes.

    Each class gets the numbers that spectra predict best, which for fat classes is much like
    their fat. A mixture on the predicted numbers then draws the borders.
    """
    rows, classes, labels, folds = _labelled(data, name)

    def regress(columns: Floats) -> _Scores:
        fits = [search(design, features, y, folds, combine=automatic) for y in columns.T]
        return _Scores(
            np.column_stack([fit.coefficients[-1] for fit in fits]),
            np.array([fit.offsets[-1] for fit in fits]),
            np.column_stack([fit.held_out(features, folds) for fit in fits]),
        )

    member = np.eye(len(classes))[labels]
    likeness = regress(member).held_out[rows] if len(classes) > 2 else member[rows]
    scores = regress(_optimal_scores(member[rows], likeness)[labels])
    principal = _principal_scores(design, features, rows)
    spaces = [scores.first(n) for n in sorted({1, 2, 3, len(classes) - 1}) if n < len(classes)]
    spaces += [principal.first(n + 1) for n in range(_PRINCIPAL)]

    def trials(space: _Scores) -> list[tuple[_Scores, float, Floats]]:
        logits = np.zeros((len(_WIDTHS), *member.shape))
        for train, test in folds:
            mixture = Mixture.fit(space.held_out[train], labels[train], len(classes))
            for n, width in enumerate(_WIDTHS):
                logits[n, test] = replace(mixture, width=width).logits(space.held_out[test])
        return [(space, width, each[rows]) for width, each in zip(_WIDTHS, logits, strict=True)]

    space, width, logits = min(
        (trial for space in spaces for trial in trials(space)),
        key=lambda trial: np.sum((softmax(trial[2], axis=1) - member[rows]) ** 2),
    )
    mixture = replace(Mixture.fit(space.held_out[rows], labels[rows], len(classes)), width=width)
    target, held_out = _validated(name, classes, data.samples[rows], labels[rows], logits)
    discriminant = Discriminant(space.coefficients, space.offsets, mixture)
    summary = {"scores": len(space.offsets), "width": width}
    gap = Gap.fit(space.held_out[rows], labels[rows])
    distance = gap_distance(name, space.held_out, labels, folds)
    return Classification(target, discriminant, held_out, summary, gap, distance)


def classify_by_vc_svm(data: CalibrationSet, name: str) -> Classification:
    """The paper's method, which learns from the mean scan of each sample."""
    from quantize.spectra.vc_svm import fit_vc_svm

    rows, classes, labels, folds = _labelled(data, name)

    def fit(some: Indices) -> "VcSvm":
        first = some[first_rows(data.samples[some])]
        means = means_by(data.samples[some], data.values[some])
        return fit_vc_svm(means, labels[first], data.groups[first])

    logits = np.zeros((len(labels), len(classes)))
    for train, test in folds:
        if np.ptp(labels[train]):
            found = fit(train).logits(data.values[test])
            logits[test, : found.shape[1]] = found
    target, held_out = _validated(name, classes, data.samples[rows], labels[rows], logits[rows])
    model = fit(rows)
    components = model.components.predict(data.values)
    gap = Gap.fit(components[rows], labels[rows])
    distance = gap_distance(name, components, labels, folds)
    return Classification(target, model, held_out, model.summary, gap, distance)


def _labelled(data: CalibrationSet, name: str) -> tuple[Indices, list[str], Indices, list[Fold]]:
    """The rows with a class, the classes, every row's number among them, and the folds."""
    rows, column = data.rows_with(name), data.targets[name]
    classes, labels = np.unique(column[rows]), np.zeros(len(column), dtype=np.intp)
    labels[rows] = np.searchsorted(classes, column[rows])
    return rows, classes.tolist(), labels, data.grouped_folds(rows, labels)


def _optimal_scores(member: Floats, likeness: Floats) -> Floats:
    """(classes, classes - 1) numbers of mean 0 and SD 1, the best predicted first."""
    counts = member.sum(axis=0)
    contrasts = np.eye(len(counts))[:, 1:] - counts[1:] / counts.sum()
    given, predicted = member @ contrasts, likeness @ contrasts
    agreement = given.T @ predicted
    axes = eigh(agreement + agreement.T, given.T @ given / len(given))[1]
    scores: Floats = contrasts @ axes[:, ::-1]
    return scores


def _principal_scores(design: Design, features: Floats, rows: Indices) -> _Scores:
    """The last view's principal components, for a class with others on every side of it."""
    own = design.columns()[-1][: design.families[-1].to_bands.shape[1]]
    variances, axes = np.linalg.eigh(np.cov(features[np.ix_(rows, own)], rowvar=False))
    coefficients = np.zeros((features.shape[1], _PRINCIPAL))
    coefficients[own] = (axes / np.sqrt(np.maximum(variances, 1e-9 * variances[-1])))[:, ::-1][
        :, :_PRINCIPAL
    ]
    scores = features @ coefficients
    offsets = -scores[rows].mean(axis=0)
    return _Scores(coefficients, offsets, scores + offsets)


def _validated(
    name: str, classes: list[str], samples: Any, labels: Indices, logits: Floats
) -> tuple[Classes, Predictions]:
    """The target and its figures, from each row's held-out logits."""

    def sharpness(some: Floats, truth: Indices) -> float:
        return fit_sharpness(
            np.maximum(some - some.max(axis=1, keepdims=True), _LEAST_LOGIT), truth
        )

    first, pooled, named = first_rows(samples), means_by(samples, logits), np.array(classes)
    held_out = Predictions(
        name, samples[first].tolist(), named[labels[first]], named[pooled.argmax(axis=1)]
    )
    repeats = round(len(samples) / len(first))
    factors = np.linspace(sharpness(logits, labels), sharpness(pooled, labels[first]), repeats)
    target = Classes(
        name,
        tuple(classes),
        tuple(factors.tolist()),
        held_out.figures()["false_accusation"],
        beats_chance(held_out.truth, held_out.predicted),
    )
    return target, held_out
