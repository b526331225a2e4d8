"""Dividing points into clusters, in a form that assigns new points without refitting."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.utils.extmath import randomized_svd

from edge.core.reading import Floats
from quantize.data.splits import Indices

_COMPONENTS = 12
_STARTS = 4
_SHRINKAGE = 0.1
_NEIGHBOURS = 10


@dataclass(frozen=True, eq=False)
class Partition:
    """`points @ weights + offsets` are the logits of equally wide, equally likely Gaussians."""

    weights: Floats
    offsets: Floats

    def logits(self, points: Floats) -> Floats:
        return points @ self.weights + self.offsets

    def assign(self, points: Floats) -> Indices:
        assigned: Indices = self.logits(points).argmax(axis=1)
        return assigned

    def keeping(self, clusters: Indices) -> "Partition":
        return Partition(self.weights[:, clusters], self.offsets[clusters])


def principal_axes(centred: Floats, count: int = _COMPONENTS) -> Floats:
    """(columns, at most `count`) directions of the most variance."""
    axes: Floats = randomized_svd(centred, min(count, *centred.shape), random_state=0)[2].T
    return axes


def principal_scores(rows: Floats, count: int = _COMPONENTS) -> Floats:
    centred: Floats = rows - rows.mean(axis=0)
    return centred @ principal_axes(centred, count)


def centres_of(points: Floats, labels: Indices) -> Floats:
    """The mean of each cluster that has points, in order of number."""
    return np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])


def nearest(points: Floats, centres: Floats) -> Partition:
    """To the nearest centre. The width is the points' spread toward their runner-up."""
    partition = Partition(centres.T, -0.5 * np.sum(centres**2, axis=1))
    ranked = np.argsort(-partition.logits(points), axis=1)
    own, rival = centres[ranked[:, 0]], centres[ranked[:, min(1, len(centres) - 1)]]
    gaps = np.maximum(np.sum((rival - own) ** 2, axis=1), 1e-30)
    variance = np.mean(np.sum((points - own) * (rival - own), axis=1) ** 2 / gaps)
    variance = max(variance, 1e-6 * points.var(axis=0).sum(), 1e-30)
    return Partition(partition.weights / variance, partition.offsets / variance)


def within(points: Floats, labels: Indices) -> Floats:
    """The clusters' pooled covariance, shrunk toward a sphere."""
    centres = centres_of(points, labels)
    residuals = points - centres[np.unique(labels, return_inverse=True)[1]]
    covariance = residuals.T @ residuals / max(len(points) - len(centres), 1)
    floor = _SHRINKAGE * covariance.diagonal().mean() + 1e-6 * points.var(axis=0).sum() + 1e-30
    shrunk: Floats = covariance + floor * np.eye(len(covariance))
    return shrunk


def discriminant(points: Floats, labels: Indices) -> Partition:
    """Fisher's rule between the labelled clusters."""
    centres = centres_of(points, labels)
    weights = np.linalg.solve(within(points, labels), centres.T)
    return Partition(weights, -0.5 * np.sum(centres * weights.T, axis=1))


def kmeans(points: Floats, count: int, seed: int) -> Partition:
    """The best of K-means++ starts and Ward's, which seldom merges two small clusters."""
    starts = [("k-means++", _STARTS)]
    tree = centres_of(points, fcluster(ward(points), count, "maxclust"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Too few distinct points: the caller counts the clusters.
        fits = [
            KMeans(count, init=start, n_init=tries, random_state=seed).fit(points)
            for start, tries in [*starts, *([(tree, 1)] if len(tree) == count else [])]
        ]
    return nearest(points, min(fits, key=lambda fit: fit.inertia_).cluster_centers_)


def mixture(points: Floats, start: Partition) -> Partition:
    """`start`, refined as Gaussians that share a covariance: drift inside a cluster counts less."""
    labels = start.assign(points)
    for _ in range(15):
        partition = discriminant(points, labels)
        labels, before = partition.assign(points), labels
        if np.array_equal(labels, before):
            break
    return partition


# What each method that needs no network makes of K-means's clusters.
REFINEMENTS: dict[str, Callable[[Floats, Partition], Partition]] = {
    "kmeans": lambda _, start: start,
    "mixture": mixture,
}


def spectral(points: Floats, count: int, seed: int) -> Partition:
    """Spectral clustering has no rule for new points, so a discriminant learns its clusters."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A graph in pieces only means well-separated clusters.
        labels = SpectralClustering(
            count,
            affinity="nearest_neighbors",
            n_neighbors=max(2, min(_NEIGHBOURS, len(points) // count)),
            random_state=seed,
        ).fit_predict(points)
    return discriminant(points, labels)
