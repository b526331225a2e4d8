"""Choosing a method's settings by validation on held-out groups."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from edge.core.reading import Floats
from quantize.data.splits import Fold, Indices, grouped_folds
from quantize.photos.models import Model

FOLDS = 6
_MOST_ROWS = 300  # enough to rank settings, and keeps a search to seconds

Setting = TypeVar("Setting")


def search_folds(groups: Indices) -> tuple[Indices, list[Fold]]:
    """The rows to search on, and folds that index into those rows."""
    rows = np.sort(np.random.default_rng(0).permutation(len(groups))[:_MOST_ROWS])
    # With two groups in all, the training side of the outer validation holds only one.
    return rows, grouped_folds(groups[rows] if np.ptp(groups[rows]) else rows, FOLDS)


def tuned(
    fit: Callable[[Floats, Floats, Setting], Model], settings: Sequence[Setting]
) -> Callable[[Floats, Floats, Indices], Model]:
    """A method that fits with whichever of `settings` errs least; the first, on a tie."""

    def method(scaled: Floats, wanted: Floats, groups: Indices) -> Model:
        rows, folds = search_folds(groups)

        def loss(setting: Setting) -> float:
            return sum(
                _loss(fit(scaled[a], wanted[a], setting).predict(scaled[b]), wanted[b])
                for a, b in ((rows[train], rows[test]) for train, test in folds)
            )

        return fit(scaled, wanted, min(settings, key=loss))

    return method


def _loss(outputs: Floats, wanted: Floats) -> float:
    if wanted.shape[1] == 1:
        return float(np.sum((outputs - wanted) ** 2))
    return float(np.sum(outputs.argmax(axis=1) != wanted.argmax(axis=1)))
