"""How far a scan lies from every known class.

A classifier draws its borders anywhere between its classes, so milk of 2.5 % fat would be called
whole by one that saw only shop packs. Such milk is unfamiliar instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from edge.core.manifest import Distance
from edge.core.reading import Floats
from quantize.data.splits import Fold, Indices

_MARKS = 16  # to a class
_LEAST_LIMIT = 1.0  # squared SDs within a class
_NEVER = 1e30  # milk between the classes is still milk


@dataclass(frozen=True, eq=False)
class Gap:
    """Along `direction`, which best parts the classes, `marks` are spread over each of them."""

    direction: Floats
    marks: Floats

    @classmethod
    def fit(cls, scores: Floats, labels: Indices) -> "Gap":
        members = [scores[labels == label] for label in np.unique(labels)]
        within = np.vstack([own - own.mean(axis=0) for own in members])
        total = np.atleast_2d(np.cov(scores, rowvar=False))
        ridge = (1e-6 * np.trace(total) + 1e-12) * np.eye(len(total))
        direction = eigh(total, within.T @ within / len(within) + ridge)[1][:, -1]
        shares = np.linspace(0, 1, _MARKS)
        marks = [np.quantile(own @ direction, shares, method="nearest") for own in members]
        return cls(direction, np.concatenate(marks))

    def predict(self, scores: Floats) -> Floats:
        """The squared distance to the nearest mark."""
        squares: Floats = ((scores @ self.direction)[:, None] - self.marks) ** 2
        return np.asarray(squares.min(axis=1))


def gap_distance(name: str, scores: Floats, labels: Indices, folds: Sequence[Fold]) -> Distance:
    """The limit, set as the abnormal-milk screen's are: on scans that the marks owe nothing to."""
    held_out = [Gap.fit(scores[fit], labels[fit]).predict(scores[test]) for fit, test in folds]
    limit = max(3 * float(np.quantile(np.concatenate(held_out), 0.975)), _LEAST_LIMIT)
    return Distance(f"the distance from every {name}", limit, _NEVER)
