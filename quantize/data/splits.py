"""Splits for validation. Repeats of one sample never cross one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.core.errors import InputError
from edge.core.reading import Floats

Indices = NDArray[np.intp]
Labels = Sequence[Any] | NDArray[Any]
Fold = tuple[Indices, Indices]  # the rows to train on, and the rows to test on


def codes(labels: Labels) -> Indices:
    """A number for each label, from 0, in order of first appearance."""
    seen: dict[Any, int] = {}
    plain = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return np.array([seen.setdefault(label, len(seen)) for label in plain], dtype=np.intp)


def first_rows(labels: Labels) -> Indices:
    """The row at which each label first appears, in order."""
    return np.unique(codes(labels), return_index=True)[1]


def means_by(labels: Labels, values: NDArray[Any]) -> Floats:
    """The mean of the rows of `values` for each label, in order of first appearance."""
    numbers = codes(labels)
    counts = np.bincount(numbers)
    ordered = np.asarray(values, dtype=float)[np.argsort(numbers, kind="stable")]
    if len(counts) == len(numbers):
        return ordered
    sums = np.add.reduceat(ordered, np.cumsum(counts) - counts)
    means: Floats = (sums.T / counts).T
    return means


def linked_groups(samples: Labels, groups: Labels) -> Indices:
    """Codes of the smallest groups that divide neither a sample nor one of `groups`."""
    from scipy.sparse import coo_array, csgraph

    left, right = codes(samples), codes(groups)
    right = right + left.max() + 1
    size = int(right.max()) + 1
    links = coo_array((np.ones(len(left)), (left, right)), shape=(size, size))
    return codes(csgraph.connected_components(links, directed=False)[1][left])


def grouped_folds(
    groups: Labels, folds: int = 5, *, strata: Labels | None = None, seed: int = 0
) -> list[Fold]:
    """Folds of whole groups; one for each group if there are no more groups than `folds`.

    Groups are dealt out in the order of `strata`, classes or numbers, so each fold spans them.
    """
    numbers = codes(groups)
    count = int(numbers.max()) + 1
    if count < 2:
        raise InputError("validation needs at least two samples or groups, and there is one")
    order = np.random.default_rng(seed).permutation(count)
    if strata is not None:
        ranks = np.unique(np.asarray(strata), return_inverse=True)[1]
        order = order[np.argsort(means_by(numbers, ranks)[order], kind="stable")]
    fold_of_row = (np.argsort(order) % folds)[numbers]
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(min(folds, count))
    ]


def forward_folds(times: NDArray[Any], samples: Labels, folds: int = 4) -> list[Fold]:
    """Folds that train on the past and test on all that follows.

    The first trains on a third of the samples. Those of one instant stay together, so there
    may be fewer folds than asked for, or none.
    """
    numbers = codes(samples)
    started = np.unique(times, return_inverse=True)[1][first_rows(numbers)]
    cuts = np.unique(np.quantile(started, np.linspace(1 / 3, 1, folds + 1)[:-1], method="higher"))
    stretch = np.searchsorted(cuts[cuts > started.min()], started, side="right")[numbers]
    return [
        (np.flatnonzero(stretch < step), np.flatnonzero(stretch >= step))
        for step in range(1, int(stretch.max()) + 1)
    ]


def within(rows: Indices, folds: Sequence[Fold]) -> list[Fold]:
    """Folds that were made for some `rows` of a table, in the whole table's row numbers."""
    return [(rows[train], rows[test]) for train, test in folds]


def kennard_stone(points: Floats, count: int) -> Indices:
    """The `count` rows that span `points` most evenly (Kennard and Stone, 1969), as chosen."""
    from scipy.spatial.distance import cdist

    distances = cdist(points, points)
    chosen = [int(distances.max(axis=1).argmax())]
    nearest = distances[chosen[0]].copy()
    while len(chosen) < min(count, len(points)):
        nearest[chosen[-1]] = -1
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return np.array(chosen, dtype=np.intp)
