"""Judging a clustering without labels: do random halves of the scans find the same clusters?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score

from edge.core.reading import Floats
from quantize.data.splits import Indices
from quantize.spectra.clusters.partitions import REFINEMENTS, centres_of, kmeans, within

_RESAMPLES = 8
_APART = 10  # SDs; clusters that are farther apart overlap no less
_SEPARATION_WEIGHT = 0.3
_EVENNESS_WEIGHT = 0.5


@dataclass(frozen=True)
class Candidate:
    """`stability` is the mean ARI between the clusters of all scans and those of a half.

    `separation` is the typical distance from a centre to the next, in SDs of the clusters along
    that line, and `evenness` is 1 for clusters of one size.
    """

    preprocessing: str
    method: str
    stability: float
    separation: float
    evenness: float
    field: str = ""

    @property
    def merit(self) -> float:
        """Halving one cloud can be stable, and so can setting a few odd scans apart."""
        return (
            self.stability
            + _SEPARATION_WEIGHT * float(np.log(self.separation))
            + _EVENNESS_WEIGHT * self.evenness
        )


def judge(name: str, points: Floats, methods: Sequence[str], count: int) -> list[Candidate]:
    """A candidate for each of `methods`, after Ben-Hur, Elisseeff and Guyon (2002)."""
    rng = np.random.default_rng(0)
    size = max(len(points) // 2, count + 1)
    draws = [points, *(points[rng.permutation(len(points))[:size]] for _ in range(_RESAMPLES))]
    starts = [kmeans(draw, count, seed) for seed, draw in enumerate(draws)]
    candidates = []
    for method in methods:
        whole, *halves = (
            REFINEMENTS[method](draw, start).assign(points)
            for draw, start in zip(draws, starts, strict=True)
        )
        stability = float(np.mean([adjusted_rand_score(whole, half) for half in halves]))
        evenness = float(entropy(np.bincount(whole), base=count))
        candidates.append(Candidate(name, method, stability, _separation(points, whole), evenness))
    return candidates


def _separation(points: Floats, labels: Indices) -> float:
    if not np.ptp(labels):
        return 1 / _APART
    centres = centres_of(points, labels)
    distances = cdist(centres, centres, "mahalanobis", VI=np.linalg.inv(within(points, labels)))
    nearest = np.sort(distances, axis=1)[:, 1]
    return float(np.exp(np.log(np.clip(nearest, 1 / _APART, _APART)).mean()))
