"""The paper's three baselines, which see only the globules (section 4.14). For two classes."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.cluster import SpectralClustering
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edge.core.reading import Floats
from edge.vision.globules import Globule, find_globules
from quantize.data.metrics import har
from quantize.data.progress import Progress, silent
from quantize.data.splits import Fold, Indices, first_rows, means_by
from quantize.micrographs.dataset import FieldSet
from quantize.micrographs.judging import Answers

_EDGES_UM = np.geomspace(0.1, 10, 21)
_SMALL_UM = 2.0


@dataclass(frozen=True, eq=False)
class Sizes:
    """For each field: globules by bin of diameter, the small and the large, and statistics."""

    histograms: Floats
    small_and_large: Floats
    statistics: Floats


def measure_sizes(data: FieldSet, on_progress: Progress = silent) -> Sizes:
    each = []
    for number, field in enumerate(data.fields):
        on_progress(number / len(data.fields))
        each.append(_describe(find_globules(field.micrograph.pixels, data.spec.pixel_um)))
    return Sizes(*map(np.array, zip(*each, strict=True)))


def baseline_figures(
    data: FieldSet, sizes: Sizes, target: int, folds: Sequence[Fold]
) -> dict[str, float | None]:
    """HAR₅ by each method on the folds' test rows; None where those are too few for it."""
    labels = data.labels[:, target]
    known = [(train[labels[train] >= 0], test[labels[test] >= 0]) for train, test in folds]
    tested = np.unique(np.concatenate([test for _, test in known]))
    clustering, ratio = [], []
    for rows in _by_microscope(data, tested):
        slides = data.slides[rows]
        truth = labels[rows][first_rows(slides)]
        if np.bincount(truth, minlength=2).min() >= 2:
            clustering.append(clustering_har(means_by(slides, sizes.histograms[rows]), truth))
            small, large = means_by(slides, sizes.small_and_large[rows]).T
            ratio.append(overlap_har(small / np.maximum(large, 1), truth))
    logistic = [
        _logistic_har(data, sizes, labels, train, test)
        for train, test in known
        if len(set(labels[train])) == 2 and len(test)
    ]
    found = {"spectral clustering": clustering, "small to large": ratio, "logistic": logistic}
    return {name: float(np.mean(values)) if values else None for name, values in found.items()}


def clustering_har(histograms: Floats, truth: Indices) -> float:
    """Two clusters of distributions. That of larger globules gets the class that has them."""
    shares = _shares(histograms)
    distances = np.square(shares[:, None] - shares).sum(axis=2)
    affinity = np.exp(-distances / (np.median(distances) + 1e-12))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of few samples, which the figure shows anyway
        clusters = SpectralClustering(
            2, affinity="precomputed", assign_labels="cluster_qr", random_state=0
        ).fit_predict(affinity)
    diameters = shares @ np.sqrt(_EDGES_UM[:-1] * _EDGES_UM[1:])
    alike = np.cov(diameters, clusters)[0, 1] * np.cov(diameters, truth)[0, 1] >= 0
    return har(truth, clusters if alike else 1 - clusters)


def overlap_har(ratios: Floats, truth: Indices) -> float:
    """Equation 4, with the √2 that a normal distribution needs."""
    no, yes = ratios[truth == 0], ratios[truth == 1]
    gap = abs(yes.mean() - no.mean()) / (yes.std(ddof=1) + no.std(ddof=1) + 1e-12)
    return float(special.ndtr(gap))


def _logistic_har(
    data: FieldSet, sizes: Sizes, labels: Indices, train: Indices, test: Indices
) -> float:
    features = np.c_[_shares(sizes.histograms), sizes.statistics]
    model = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)
    )
    logits = model.fit(features[train], labels[train]).predict_log_proba(features[test])
    return Answers(logits, labels[test], data.slides[test]).in_sets(data.spec.fields).har()


def _describe(globules: Sequence[Globule]) -> tuple[NDArray[Any], ...]:
    whole = [
        (g.diameter_um, g.area_um2, g.circularity, g.eccentricity) for g in globules if not g.cut
    ]
    table = np.array(whole or [(0, 0, 0, 0)], float)
    diameters = table[: len(whole), 0]
    small = np.sum(diameters < _SMALL_UM)
    return (
        np.histogram(diameters.clip(*_EDGES_UM[[0, -1]]), _EDGES_UM)[0],
        np.array([small, len(whole) - small]),
        np.r_[table.mean(axis=0), table.std(axis=0)],
    )


def _shares(histograms: Floats) -> Floats:
    shares: Floats = histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1)
    return shares


def _by_microscope(data: FieldSet, rows: Indices) -> Iterator[Indices]:
    names = np.array([data.fields[row].micrograph.serial or "" for row in rows])
    return (rows[names == name] for name in np.unique(names))
