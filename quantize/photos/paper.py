"""The classifiers and regressors of Asefa et al. (doi:10.21203/rs.3.rs-625039/v1).

Each is fitted to autoscaled statistics. The paper gives few settings, so they are searched for.
"""

import warnings
from itertools import combinations, product

import numpy as np

from edge.core.reading import Floats
from quantize.photos.models import (
    INT8_STEP,
    Kernels,
    Linear,
    Neighbours,
    Quadratic,
    block_distances,
    to_int8,
)
from quantize.photos.search import tuned

_COSTS_AND_GAMMAS = list(product((1.0, 10.0, 100.0), (0.03, 0.2, 1.0)))
_COMPONENTS = (1, 2, 3, 4, 6, 8, 12)
_VOTE_STEEPNESS = 3.0


def _support_vectors(scaled: Floats, wanted: Floats, setting: tuple[float, float]) -> Kernels:
    """RBF support vector regression or, for classes, a machine for each pair of them."""
    from sklearn.svm import SVC, SVR

    cost, gamma = setting
    centres, blocks = to_int8(scaled), [slice(0, scaled.shape[1])]
    rate = gamma * INT8_STEP**2 / scaled.shape[1]
    kernel = np.exp(-rate * block_distances(centres, centres, blocks)[0].astype(float))
    pairs = list(combinations(range(wanted.shape[1]), 2))
    weights, offset = np.zeros((len(scaled), len(pairs) or 1)), np.zeros(len(pairs) or 1)
    votes = np.zeros((len(pairs), wanted.shape[1])) if pairs else None
    if votes is None:
        sd = float(wanted.std()) or 1.0
        svr = SVR(kernel="precomputed", C=cost * sd, epsilon=0.1 * sd).fit(kernel, wanted[:, 0])
        weights[svr.support_, 0], offset[0] = svr.dual_coef_[0], svr.intercept_[0]
    else:
        for pair, (first, second) in enumerate(pairs):
            votes[pair, [first, second]] = 1, -1
            sides = wanted[:, first] - wanted[:, second]
            rows = np.flatnonzero(sides)
            if len(set(sides[rows])) < 2:  # a fold can lack a class, which then never wins
                offset[pair] = np.sign(sides.sum())
                continue
            svc = SVC(kernel="precomputed", C=cost).fit(kernel[np.ix_(rows, rows)], sides[rows])
            weights[rows[svc.support_], pair], offset[pair] = svc.dual_coef_[0], svc.intercept_[0]
        weights, offset = _VOTE_STEEPNESS * weights, _VOTE_STEEPNESS * offset
    return Kernels(centres, blocks, np.array([[rate]]), weights, offset, votes)


def _neighbours(scaled: Floats, wanted: Floats, count: int) -> Neighbours:
    return Neighbours(to_int8(scaled), wanted, min(count, len(scaled)))


def _pls(scaled: Floats, wanted: Floats, components: int) -> Linear:
    """PLS regression, which on columns of 0 and 1 is PLS-DA."""
    from sklearn.cross_decomposition import PLSRegression

    if len(scaled) < 3:
        return _least_squares(scaled, wanted, 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns when fewer components already fit exactly
        pls = PLSRegression(min(components, len(scaled) - 1), scale=False).fit(scaled, wanted)
    return Linear(pls.coef_.T, pls.predict(np.zeros_like(scaled[:1]))[0])


def _least_squares(scaled: Floats, wanted: Floats, components: int | None) -> Linear:
    """Regression on principal components. On all of them, it is multiple linear regression."""
    mean, axes, variances = principal_axes(scaled)
    axes, variances = axes[:, :components], variances[:components]
    weights = axes / variances @ ((scaled - mean) @ axes).T @ wanted / len(scaled)
    return Linear(weights, wanted.mean(axis=0) - mean @ weights)


def _simca(scaled: Floats, wanted: Floats, components: int) -> Quadratic:
    """A PCA of each class. The score is less the sum of T² and Q, each over its class's mean."""
    width, maps = scaled.shape[1], []
    for members in wanted.T > 0:
        if members.sum() < 3:  # too few for a model, so the class is far from everything
            maps.append(Linear(np.zeros((width, 1)), np.array([100.0])))
            continue
        mean, axes, variances = principal_axes(scaled[members])
        kept = max(0, min(components, len(variances) - 1))
        axes = axes[:, :kept]
        rest = (np.eye(width) - axes @ axes.T) / np.sqrt(variances[kept:].sum() or 1.0)
        weights = np.hstack([axes / np.sqrt(kept * variances[:kept]), rest])
        maps.append(Linear(weights, -mean @ weights))
    return Quadratic.of(maps, sign=-1)


def principal_axes(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, the axes as columns and their variances, less those that are only rounding."""
    mean = rows.mean(axis=0)
    _, singular, axes = np.linalg.svd(rows - mean, full_matrices=False)
    real = singular > 1e-4 * singular[0]
    return mean, axes[real].T, singular[real] ** 2 / len(rows)


# The first of each is the one that the paper found best.
REGRESSORS = {
    "svr": tuned(_support_vectors, _COSTS_AND_GAMMAS),
    "plsr": tuned(_pls, _COMPONENTS),
    "pcr": tuned(_least_squares, _COMPONENTS),
    "mlr": tuned(_least_squares, [None]),
}
CLASSIFIERS = {
    "svm": tuned(_support_vectors, _COSTS_AND_GAMMAS),
    "knn": tuned(_neighbours, (1, 3, 5, 7, 11)),
    "pls-da": tuned(_pls, _COMPONENTS),
    "simca": tuned(_simca, _COMPONENTS[:5]),
}
