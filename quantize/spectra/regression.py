"""Choosing among recipes and numbers of components by validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.reading import Floats
from quantize.data.splits import Fold
from quantize.spectra.pls import pls_paths
from quantize.spectra.recipes import Family
from quantize.spectra.views import Linear

_MAX_COMPONENTS = 25


@dataclass(frozen=True, eq=False)
class Regression:
    """`held_out` has the predictions for the test rows of each fold."""

    model: Linear
    held_out: list[Floats]


def regress(family: Family, values: Floats, truth: Floats, folds: Sequence[Fold]) -> Regression:
    bands = family.bands(values)
    trains = [train for train, _ in folds] + [np.arange(len(truth))]
    centred = [bands[train] - bands[train].mean(axis=0) for train in trains]
    paths = pls_paths(
        np.array([rows.T @ rows for rows in centred]),
        np.array([truth[train] @ rows for train, rows in zip(trains, centred, strict=True)]),
        family.filters,
        _MAX_COMPONENTS,
    )[:, 0]
    held_out = [
        path @ (bands[test] - bands[train].mean(axis=0)).T + truth[train].mean()
        for path, (train, test) in zip(paths, folds, strict=False)
    ]
    errors = np.hstack(held_out) - np.concatenate([truth[test] for _, test in folds])
    squares = np.mean(errors**2, axis=1)
    best = int(np.argmax(squares <= 1.05 * squares.min()))
    weights = paths[-1, best][:, None]
    model = Linear(
        {family.view: family.to_bands @ weights}, truth.mean() - bands.mean(axis=0) @ weights
    )
    return Regression(model, [part[best] for part in held_out])
