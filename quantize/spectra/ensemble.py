"""Weighing every recipe and number of components by its errors on held-out rows.

The single best of a thousand models owes much to luck, and a weighted mean of the good ones
does better. Being linear in the features, the mean is still one vector of coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from edge.core.reading import Floats
from quantize.data.splits import Fold, Indices
from quantize.spectra.pls import pls_paths
from quantize.spectra.recipes import Design

_COMPONENTS = 24
_MOST_SCORED = 500  # test rows of a fold; more would not change the weights
# All in log squared error.
_PER_COMPONENT = 0.02  # fewer components than validation's minimum drift less
_COMPONENT_TEMPERATURE = 0.15
_RECIPE_TEMPERATURE = 0.3
_HOPELESS = 1.0
_STIFFNESS = 0.6  # how firmly stacking holds to the weights that each recipe earns alone


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A row of `coefficients` and an `offset` for each fold, and last for all the rows.

    `weights` is (recipes, components) and `errors` the held-out RMSE of each. `disagreement` is
    the SD between the weighted recipes' results, on later rows if there are any.
    """

    coefficients: Floats
    offsets: Floats
    weights: Floats
    errors: Floats
    disagreement: float

    def predict(self, features: Floats, fold: int = -1) -> Floats:
        predicted: Floats = features @ self.coefficients[fold] + self.offsets[fold]
        return predicted

    def held_out(self, features: Floats, folds: Sequence[Fold]) -> Floats:
        """Each row from the model of the grouped fold that tests it; NaN for rows in none."""
        predicted = np.full(len(features), np.nan)
        for fold, (_, test) in enumerate(folds):
            predicted[test] = self.predict(features[test], fold)
        return predicted


def search(
    design: Design,
    features: Floats,
    truth: Floats,
    grouped: Sequence[Fold],
    forward: Sequence[Fold] = (),
    *,
    combine: bool = True,
    samples: int | None = None,
) -> Ensemble:
    """Fit to the test rows of `grouped`, which both kinds of fold validate with an equal say.

    A grouped fold's model is weighted without its own test rows, so its errors are honest.
    Unless told to `combine`, the one best model gets all the weight. Where the rows are of few
    `samples`, a component costs what Akaike's criterion asks.
    """
    folds = [*grouped, *forward]
    trains = [train for train, _ in folds] + [np.concatenate([test for _, test in grouped])]
    tests = [test[:: len(test) // _MOST_SCORED + 1] for _, test in folds]
    fits = [
        _validate(features[:, columns], truth, family.filters, trains, tests)
        for family, columns in zip(design.families, design.columns(), strict=True)
    ]
    errors = [np.concatenate([each[fold] for _, each in fits]) for fold in range(len(folds))]
    by_group, by_time = errors[: len(grouped)], errors[len(grouped) :]
    per_component = max(_PER_COMPONENT, 2 / (samples or len(trains[-1])))
    handicaps = np.concatenate([family.handicaps for family in design.families])[:, None]
    handicaps = handicaps + per_component * np.arange(_COMPONENTS)
    final = _weigh([by_group, by_time], handicaps, combine)
    weights = [final] * len(trains)
    if len(grouped) > 2:
        for fold in range(len(grouped)):
            others = by_group[:fold] + by_group[fold + 1 :]
            weights[fold] = _weigh([others, by_time], handicaps, combine)
    ends = np.cumsum([len(family.names) for family in design.families])
    coefficients = np.zeros((len(trains), features.shape[1]))
    for (paths, _), columns, shares in zip(
        fits, design.columns(), np.split(np.array(weights), ends, axis=1), strict=False
    ):
        coefficients[:, columns] += np.einsum("frc,frcb->fb", shares, paths)
    offsets = [
        np.mean((truth - features @ row)[train])
        for train, row in zip(trains, coefficients, strict=True)
    ]
    rmse = np.sqrt(np.mean(np.concatenate(by_group, axis=2) ** 2, axis=2))
    apart = _disagreement(np.concatenate(by_time or by_group, axis=2), final)
    return Ensemble(coefficients, np.array(offsets), final, rmse, apart)


def _disagreement(errors: Floats, weights: Floats) -> float:
    shares = weights.sum(axis=1)
    used = shares > 0
    by_recipe = (weights[:, None] @ errors)[used, 0] / shares[used, None]
    return float(np.sqrt(np.mean(shares[used] @ (by_recipe - shares[used] @ by_recipe) ** 2)))


def _validate(
    bands: Floats, truth: Floats, filters: Floats, trains: list[Indices], tests: list[Indices]
) -> tuple[Floats, list[Floats]]:
    """Every fold's coefficients, and its errors of (filters, components, test rows)."""
    means, covariances, crosses = [], [], []
    for train in trains:
        rows = bands[train]
        means.append(rows.mean(axis=0))
        rows -= means[-1]
        covariances.append(rows.T @ rows)
        crosses.append((truth[train] - truth[train].mean()) @ rows)
    paths = pls_paths(np.array(covariances), np.array(crosses), filters, _COMPONENTS)
    errors = [
        path @ (bands[test] - mean).T + (truth[train].mean() - truth[test])
        for path, mean, train, test in zip(paths, means, trains, tests, strict=False)
    ]
    return paths, errors


def _weigh(schemes: list[list[Floats]], handicaps: Floats, combine: bool) -> Floats:
    """Weights of (recipes, components), from each validation scheme's errors by fold."""
    errors = [np.concatenate(folds, axis=2) for folds in schemes if folds]
    squares = np.array([np.einsum("rcn,rcn->rc", e, e) / e.shape[2] for e in errors])
    scores = np.log(squares + 1e-30).mean(axis=0) + handicaps
    scores -= scores.min()
    if not combine:
        return np.eye(1, scores.size, int(scores.argmin())).reshape(scores.shape)
    within = softmax(-scores / _COMPONENT_TEMPERATURE, axis=1)
    hopeful = scores.min(axis=1) < _HOPELESS
    blended = [(within[:, None] @ e)[hopeful, 0] for e in errors]
    shares = np.zeros(len(scores))
    shares[hopeful] = _stack(
        np.array([e @ e.T for e in blended]), -scores.min(axis=1)[hopeful] / _RECIPE_TEMPERATURE
    )
    weights: Floats = shares[:, None] * within
    return weights


def _stack(products: Floats, log_prior: Floats) -> Floats:
    """The shares that minimise the mean log squared error plus their divergence from a prior.

    `products` is (schemes, recipes, recipes) of errors. Recipes whose errors cancel gain weight.
    """
    log_shares = log_softmax(log_prior)
    for _ in range(60):
        shares = np.exp(log_shares)
        pull = products @ shares
        gradient = 2 * np.mean(pull / (pull @ shares + 1e-30)[:, None], axis=0)
        log_shares = log_softmax(0.7 * log_shares + 0.3 * (log_prior - gradient / _STIFFNESS))
    final: Floats = np.exp(log_shares)
    return final
