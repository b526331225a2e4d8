"""The default method: kernel ridge regression on whichever blocks of statistics validate best.

Fifty photos cannot weigh 171 statistics one by one, but they can rank a few dozen recipes: each
block alone, each pair and all together, with a wide and a narrow kernel. Validation on held-out
groups makes a shortlist. With few groups its order is mostly luck, so the marginal likelihood
(Rasmussen and Williams, 2006, chapter 5) picks from the shortlist the recipes that are averaged.
"""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from edge.core.reading import Floats
from edge.vision.appearance import BLOCKS
from quantize.data.splits import Fold, Indices
from quantize.photos.models import INT8_STEP, Kernels, block_distances, to_int8
from quantize.photos.search import search_folds

SPANS = {
    name: slice(*ends)
    for name, ends in zip(BLOCKS, pairwise(np.cumsum([0, *BLOCKS.values()]).tolist()), strict=True)
}
_SHORTLIST = 2.0  # times the least squared error
_KEPT = 8
_GAMMAS = (0.02, 0.2)  # per mean squared standard deviation; the first is nearly linear
_RIDGES = np.logspace(-3, 0.5, 8)


class _Recipe(NamedTuple):
    rate: Floats
    ridge: float
    error: float  # squared, on held-out groups
    surprise: float  # the negative log of the marginal likelihood


def fit_ensemble(scaled: Floats, wanted: Floats, groups: Indices) -> Kernels:
    centres, mean = to_int8(scaled), wanted.mean(axis=0)
    distances = block_distances(centres, centres, list(SPANS.values()))
    rows, folds = search_folds(groups)
    searched = distances[:, rows][:, :, rows]
    tried = [
        _try(searched, rate, gamma * _RIDGES, wanted[rows] - mean, folds)
        for gamma in _GAMMAS
        for rate in gamma * _mixes()
    ]
    least = min(recipe.error for recipe in tried)
    shortlist = [recipe for recipe in tried if recipe.error <= _SHORTLIST * least]
    best = sorted(shortlist, key=lambda recipe: recipe.surprise)[:_KEPT]
    weights = [
        linalg.solve(
            _kernel(distances, rate) + ridge * np.eye(len(centres)), wanted - mean, assume_a="pos"
        )
        for rate, ridge, *_ in best
    ]
    rates = np.array([recipe.rate for recipe in best])
    return Kernels(centres, list(SPANS.values()), rates, np.vstack(weights) / len(best), mean)


def block_shares(model: Kernels) -> dict[str, float]:
    """How much of the ensemble rests on each block."""
    shares = model.rates * list(BLOCKS.values())
    shares /= shares.sum(axis=1, keepdims=True)
    return dict(zip(BLOCKS, shares.mean(axis=0).round(3).tolist(), strict=True))


def _mixes() -> Floats:
    """(recipes, blocks): the weights that turn squared levels into a mean over the blocks used."""
    count = len(BLOCKS)
    chosen = [some for size in (1, 2, count) for some in combinations(range(count), size)]
    shares = np.array([np.isin(range(count), some) / len(some) for some in chosen])
    return np.asarray(shares * INT8_STEP**2 / list(BLOCKS.values()))


def _kernel(distances: Floats, rate: Floats) -> Floats:
    return np.asarray(
        np.exp(-sum(r * d.astype(float) for r, d in zip(rate, distances, strict=True) if r))
    )


def _try(
    distances: Floats, rate: Floats, ridges: Floats, wanted: Floats, folds: list[Fold]
) -> _Recipe:
    """A kernel with the likeliest of `ridges`.

    A fold's errors follow from the inverse of the whole kernel, so nothing is refitted.
    """
    values, vectors = np.linalg.eigh(_kernel(distances, rate))
    variances = values + ridges[:, None]
    misfit = (np.square(vectors.T @ wanted).sum(axis=1) / variances).sum(axis=1)
    surprise = (len(wanted) * np.log(misfit + 1e-30) + np.log(variances).sum(axis=1)) / 2
    best = np.argmin(surprise)
    inverse = vectors / variances[best] @ vectors.T
    duals = inverse @ wanted
    misses = [np.linalg.solve(inverse[np.ix_(test, test)], duals[test]) for _, test in folds]
    return _Recipe(rate, ridges[best], np.square(np.vstack(misses)).sum(), surprise[best])
