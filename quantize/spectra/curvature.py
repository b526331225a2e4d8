"""Products of the leading principal components, with which a linear model can bend.

Fat scatters light as well as absorbing it, so over a wide range no linear model fits.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from edge.core.reading import Floats
from quantize.spectra.noise import band_means, channel_noise, noise_weights
from quantize.spectra.views import Form, Squares

_COMPONENTS = 6
_BANDS = 150


@dataclass(frozen=True, eq=False)
class Curvature:
    """The components' scores are `form(values) @ projection + offset`."""

    form: Form
    projection: Floats
    offset: Floats

    @classmethod
    def fit(cls, values: Floats, form: Form) -> "Curvature":
        rows = form.apply(values)
        weights = noise_weights(channel_noise(rows), 0.5)
        to_bands = weights[:, None] * band_means(len(weights), _BANDS)
        mean = rows.mean(axis=0)
        _, sizes, axes = np.linalg.svd((rows - mean) @ to_bands, full_matrices=False)
        count = min(_COMPONENTS, int(np.sum(sizes > 1e-6 * sizes[0])))
        # Halfway to equal variances: the lesser components count, but for less.
        scales = np.sqrt(len(rows) / (sizes[:count] * sizes[0]))
        projection = to_bands @ axes[:count].T * scales
        return cls(form, projection, -mean @ projection)

    @property
    def count(self) -> int:
        """The number of products."""
        return len(self.offset) * (len(self.offset) + 1) // 2

    def products(self, values: Floats) -> Floats:
        scores = self.form.apply(values) @ self.projection + self.offset
        first, second = np.triu_indices(len(self.offset))
        return scores[:, first] * scores[:, second]

    def squares(self, coefficients: Floats) -> Squares:
        """`products @ coefficients`, turned to the axes on which it has no cross terms."""
        upper = np.zeros((coefficients.shape[1], len(self.offset), len(self.offset)))
        first, second = np.triu_indices(len(self.offset))
        upper[:, first, second] = coefficients.T
        strengths, axes = np.linalg.eigh((upper + upper.swapaxes(1, 2)) / 2)
        turn = np.hstack(list(axes))
        sums = block_diag(*strengths[:, :, None])
        return Squares(self.form, self.projection @ turn, self.offset @ turn, sums)
