"""The four forms that a fitted photo model takes. Each reads autoscaled statistics.

`predict` returns (rows, 1) for a number, and (rows, classes) of scores for a class.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from edge.core.reading import Floats

INT8_STEP = 1 / 16  # standard deviations a level, so that eight of them fit


@dataclass(frozen=True, eq=False)
class Scaling:
    """Autoscaling in float32, as the graph does it. A constant statistic becomes 0."""

    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, features: Floats, wear: Floats | None = None) -> "Scaling":
        """`wear` is how far each statistic moved in a copy of its photo. It counts as spread."""
        mean, sd = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        if wear is not None:
            sd = np.sqrt(sd**2 + np.square(wear).mean(axis=0))
        scale = 1 / np.where(sd > 1e-6 * (1 + np.abs(mean)), sd, np.inf)
        return cls(mean.astype(np.float32), scale.astype(np.float32))

    def apply(self, features: Floats) -> Floats:
        return ((features.astype(np.float32) - self.mean) * self.scale).astype(float)


def to_int8(scaled: Floats) -> NDArray[np.int8]:
    return np.asarray(np.rint(scaled / INT8_STEP).clip(-128, 127), np.int8)


def block_distances(
    left: NDArray[np.int8], right: NDArray[np.int8], blocks: Sequence[slice]
) -> Floats:
    """(blocks, left, right): squared distances in int8 levels, which float32 holds exactly."""
    distances = np.empty((len(blocks), len(left), len(right)), np.float32)
    for out, block in zip(distances, blocks, strict=True):
        a, b = left[:, block].astype(np.float32), right[:, block].astype(np.float32)
        out[:] = (a * a).sum(axis=1)[:, None] - 2 * a @ b.T + (b * b).sum(axis=1)
    return distances


@dataclass(frozen=True, eq=False)
class Linear:
    weights: Floats
    offset: Floats

    def predict(self, scaled: Floats) -> Floats:
        return scaled @ self.weights + self.offset


@dataclass(frozen=True, eq=False)
class Kernels:
    """A weighted sum of Gaussian kernels about training rows.

    It is fitted to statistics that were already rounded to int8, so quantizing loses nothing.
    `rates` is (kernels, blocks), per squared level; `weights` is (kernels * centres, outputs).
    With `votes` (outputs, classes), the outputs are the margins between pairs of classes.
    """

    centres: NDArray[np.int8]
    blocks: Sequence[slice]
    rates: Floats
    weights: Floats
    offset: Floats
    votes: Floats | None = None

    def predict(self, scaled: Floats) -> Floats:
        distances = block_distances(to_int8(scaled), self.centres, self.blocks)
        kernels = np.hstack([np.exp(-np.tensordot(rate, distances, 1)) for rate in self.rates])
        outputs = np.asarray(kernels @ self.weights + self.offset)
        return outputs if self.votes is None else np.tanh(outputs) @ self.votes


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The mean of `wanted` over the `count` nearest training rows."""

    centres: NDArray[np.int8]
    wanted: Floats
    count: int

    def predict(self, scaled: Floats) -> Floats:
        (distances,) = block_distances(to_int8(scaled), self.centres, [slice(None)])
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.count]
        return np.asarray(self.wanted[nearest].mean(axis=1))


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Sums of squares of one linear map: distances or, with negative `sums`, class scores."""

    linear: Linear
    sums: Floats

    @classmethod
    def of(cls, maps: Sequence[Linear], sign: int = 1) -> "Quadratic":
        """An output for each of `maps`: the sum of the squares of its results."""
        weights, offset = np.hstack([m.weights for m in maps]), np.hstack([m.offset for m in maps])
        sums = block_diag(*(np.full((len(m.offset), 1), float(sign)) for m in maps))
        return cls(Linear(weights, offset), sums)

    def predict(self, scaled: Floats) -> Floats:
        return self.linear.predict(scaled) ** 2 @ self.sums


Model = Linear | Kernels | Neighbours | Quadratic
