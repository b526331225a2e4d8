"""Classes as mixtures of round Gaussians in a space of a few scores.

A class need not be in one piece: milk of "no class" lies on both sides of semi-skimmed.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import logsumexp

from edge.core.reading import Floats
from quantize.data.splits import Indices

_CENTRES = 16  # to a class
_ABSENT = -1e6  # the log density of a centre that only pads its class


@dataclass(frozen=True, eq=False)
class Mixture:
    """`centres` is (classes, centres, scores); `counts` the rows that each centre stands for."""

    centres: Floats
    counts: Floats
    width: float = 1.0

    @classmethod
    def fit(cls, scores: Floats, labels: Indices, classes: int) -> "Mixture":
        centres, counts = (
            np.zeros((classes, _CENTRES, scores.shape[1])),
            np.zeros((classes, _CENTRES)),
        )
        for label in np.unique(labels):
            own = scores[labels == label]
            if len(own) <= _CENTRES:
                centres[label, : len(own)], counts[label, : len(own)] = own, 1
                continue
            evenly = np.argsort(own[:, 0])[np.linspace(0, len(own) - 1, _CENTRES).astype(int)]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a centre that is left with no rows counts for 0
                centres[label], nearest = kmeans2(own, own[evenly], minit="matrix")
            counts[label] = np.bincount(nearest, minlength=_CENTRES)
        return cls(centres, counts)

    def affine(self) -> tuple[Floats, Floats]:
        """Weights and offsets that give each centre's log density, but for a term common to all."""
        centres, counts = self.centres.reshape(self.counts.size, -1), self.counts.ravel()
        offsets = np.log(np.maximum(counts, 1)) - np.sum(centres**2, axis=1) / (2 * self.width**2)
        return centres.T / self.width**2, np.where(counts > 0, offsets, _ABSENT)

    def logits(self, scores: Floats) -> Floats:
        weights, offsets = self.affine()
        densities = (scores @ weights + offsets).reshape(len(scores), *self.counts.shape)
        logits: Floats = logsumexp(densities, axis=2)
        return logits
