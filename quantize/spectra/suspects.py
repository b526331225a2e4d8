"""Finding what should not be learned from: wrong laboratory values, and scans of no milk."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from edge.core.reading import Floats
from quantize.data.metrics import robust_sd
from quantize.data.splits import Indices, codes, first_rows, grouped_folds, means_by, within
from quantize.spectra.ensemble import search
from quantize.spectra.recipes import Design

_FEWEST_SAMPLES = 15
_MOST_DOUBTED = 0.15
# In SDs. Doubtful values are set aside first, since wrong ones hide each other; the last round
# takes back all that the cleaned model does not plainly contradict.
_LIMITS = (3.0, 3.0, 4.5)
_NEIGHBOURS = 15


@dataclass(frozen=True)
class Suspect:
    """A sample whose laboratory value its spectrum contradicts."""

    sample: str
    laboratory: float
    predicted: float


def foreign_scans(values: Floats) -> NDArray[np.bool_]:
    """The scans whose shape has little in common with the usual one, such as an empty dish."""
    centred = values - values.mean(axis=1, keepdims=True)
    usual = np.median(centred[:: len(values) // 500 + 1], axis=0)
    unlike = 1 - centred @ usual / (np.linalg.norm(centred, axis=1) * np.linalg.norm(usual))
    foreign: NDArray[np.bool_] = unlike > max(0.25, 5 * np.quantile(unlike, 0.9))
    return foreign


def wrong_values(
    design: Design, features: Floats, truth: Floats, samples: NDArray[np.str_], rows: Indices
) -> list[Suspect]:
    """The samples among `rows` that a model of the other samples misses by far."""
    numbers = codes(samples[rows])
    if numbers.max() + 1 < _FEWEST_SAMPLES:
        return []
    known = means_by(numbers, truth[rows])
    places = _places(means_by(numbers, features[rows][:, :: features.shape[1] // 60 + 1]))
    folds = within(rows, grouped_folds(numbers, strata=truth[rows]))
    trusted = np.ones(len(truth), dtype=bool)
    for limit in _LIMITS:
        cleaned = [(train[trusted[train]], test[trusted[test]]) for train, test in folds]
        predicted = search(design, features, truth, cleaned).held_out(features, folds)
        guessed = means_by(numbers, predicted[rows])
        misses = np.abs(guessed - known) / _expected_errors(guessed - known, places, known.std())
        if misses.max() <= _LIMITS[-1]:
            return []
        doubted = misses > max(limit, np.quantile(misses, 1 - _MOST_DOUBTED))
        trusted[rows] = ~doubted[numbers]
    names = samples[rows][first_rows(numbers)]
    return [
        Suspect(str(names[n]), float(known[n]), float(guessed[n])) for n in np.flatnonzero(doubted)
    ]


def _places(features: Floats) -> Floats:
    """Each sample's first three principal components, in robust SDs from the median."""
    centred = features - np.median(features, axis=0)
    centred /= np.quantile(np.abs(centred), 0.9, axis=0) + 1e-30
    scores = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -3:]
    places: Floats = scores / [robust_sd(column) + 1e-30 for column in scores.T]
    return places


def _expected_errors(errors: Floats, places: Floats, spread: float) -> Floats:
    """The SD to expect of each sample's error.

    A wrong value comes with an ordinary spectrum. Watered or skimmed milk does not, and a model
    errs more there; so the SD grows with the neighbours' errors and with the distance out.
    """
    nearest = KDTree(places).query(places, min(_NEIGHBOURS, len(places)))[1]
    local = 1.4826 * np.median(np.abs(errors[nearest]), axis=1)
    remote = np.clip(np.linalg.norm(places, axis=1) / 3, 1, 4)
    expected: Floats = np.maximum(local, max(robust_sd(errors), 1e-4 * spread) * remote)
    return expected
