"""The default method: kernel ridge regression on whichever blocks of statistics validate best.

Fifty photos cannot weigh 171 statistics one by one, but they can rank a few dozen recipes: each
block alone, each pair and all together, with a wide and a narrow kernel. The best are averaged.
"""

from itertools import combinations, pairwise

import numpy as np
from scipy import linalg

from edge.core.reading import Floats
from edge.vision.appearance import BLOCKS
from quantize.data.splits import Indices
from quantize.photos.models import INT8_STEP, Kernels, block_distances, to_int8
from quantize.photos.search import search_folds

SPANS = {
    name: slice(*ends)
    for name, ends in zip(BLOCKS, pairwise(np.cumsum([0, *BLOCKS.values()]).tolist()), strict=True)
}
_KEPT = 8
_GAMMAS = (0.02, 0.2)  # per mean squared standard deviation; the first is nearly linear
_RIDGES = np.logspace(-3, 0.5, 8)


def fit_ensemble(scaled: Floats, wanted: Floats, groups: Indices) -> Kernels:
    centres, mean = to_int8(scaled), wanted.mean(axis=0)
    distances = block_distances(centres, centres, list(SPANS.values()))
    rows, folds = search_folds(groups)
    searched = distances[:, rows][:, :, rows]
    tried = [
        (*_best_ridge(_kernel(searched, rate), gamma, wanted[rows] - mean, folds), rate)
        for gamma in _GAMMAS
        for rate in gamma * _mixes()
    ]
    best = sorted(tried, key=lambda recipe: recipe[0])[:_KEPT]
    weights = [
        linalg.solve(
            _kernel(distances, rate) + ridge * np.eye(len(centres)), wanted - mean, assume_a="pos"
        )
        for _, ridge, rate in best
    ]
    rates = np.array([rate for *_, rate in best])
    return Kernels(centres, list(SPANS.values()), rates, np.vstack(weights) / _KEPT, mean)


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


def _best_ridge(
    kernel: Floats, gamma: float, wanted: Floats, folds: list[tuple[Indices, Indices]]
) -> tuple[float, float]:
    """The least squared error on held-out folds, and the ridge that gives it.

    A fold's errors follow from the inverse of the whole kernel, so nothing is refitted.
    """
    ridges = gamma * _RIDGES
    values, vectors = np.linalg.eigh(kernel)
    shrunk = vectors / (values + ridges[:, None, None])
    duals = shrunk @ (vectors.T @ wanted)
    errors = sum(
        np.square(np.linalg.solve(shrunk[:, test] @ vectors[test].T, duals[:, test])).sum((1, 2))
        for _, test in folds
    )
    return float(np.min(errors)), float(ridges[np.argmin(errors)])
