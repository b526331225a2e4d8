"""What is asked of a clustering, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from edge.core.errors import InputError
from edge.core.reading import Floats
from quantize.data.splits import Indices, first_rows
from quantize.spectra.clusters.partitions import Partition
from quantize.spectra.clusters.stability import Candidate

Model = TypeVar("Model")

PLAIN_METHODS = ("auto", "kmeans", "mixture")
NETWORK_METHODS = (
    "gaf-convduc", "gaf-dec", "mtf-dec", "vae",
    "gaf-kmeans", "mtf-kmeans", "gaf-spectral", "mtf-spectral",
)  # fmt: skip
_MOST_SEARCH_ROWS = 600


@dataclass(frozen=True)
class Plan:
    """`preprocessing` and `field` are chosen by stability when None. The rest after them serves
    the methods that use a network; `side` and `dim` are the paper's best."""

    clusters: int
    method: str = "auto"
    preprocessing: str | None = None
    field: str | None = None
    side: int = 40
    dim: int = 32
    steps: int = 600
    seed: int = 0

    def search_rows(self, count: int) -> Indices:
        """Enough of `count` rows to choose by."""
        return some_rows(count, max(_MOST_SEARCH_ROWS, 20 * self.clusters))


@dataclass(frozen=True, eq=False)
class Clustering(Generic[Model]):
    """`logits` takes any scans, and `points` are the training scans as the method sees them.

    The first candidate was chosen.
    """

    model: Model
    logits: Callable[[Floats], Floats]
    points: Floats
    labels: Indices
    candidates: list[Candidate]


def some_rows(count: int, most: int) -> Indices:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def in_order(partition: Partition, points: Floats) -> Partition:
    """Without empty clusters, and the rest numbered as they first appear among the scans."""
    labels = partition.assign(points)
    if not np.ptp(labels):
        raise InputError("these scans do not divide into clusters; try another --method")
    return partition.keeping(labels[first_rows(labels)])
