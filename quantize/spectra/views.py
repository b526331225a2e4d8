"""The preprocessing that is not linear, and so stays in the graph as steps of its own.

Smoothing and derivatives are linear: they fold into the regression coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.ndimage import median_filter

from edge.core.reading import Floats, Signal
from quantize.data.splits import Indices

Scatter = Literal["none", "snv", "msc"]

LN10 = float(np.log(10))

_DARKEST = 1e-4  # of the mean spectrum's peak: below it a detector gives only noise
_NOISE_ROWS = 600


@dataclass(frozen=True)
class Form:
    """The signal as it comes, its logarithm, or absorbance turned back into light.

    The natural logarithm is absorbance but for a factor. Values under `floor` count as `floor`.
    """

    step: Literal["none", "log", "power"] = "none"
    floor: float = 0.0

    @classmethod
    def absorbance(cls, values: Floats, signal: Signal) -> "Form":
        if signal == "absorbance":
            return cls()
        return cls("log", _DARKEST * float(np.abs(values.mean(axis=0)).max()))

    @classmethod
    def light(cls, signal: Signal) -> "Form":
        return cls("power" if signal == "absorbance" else "none")

    def apply(self, values: Floats) -> Floats:
        if self.step == "log":
            return np.log(np.maximum(values, self.floor))
        return np.exp(-LN10 * values) if self.step == "power" else values


@dataclass(frozen=True, eq=False)
class View:
    """Some `channels` of the spectrum in one `form`, corrected for scatter, less their `mean`.

    SNV (Barnes, Dhanoa and Lister, 1989) divides the centred row by its SD, and MSC (Geladi,
    MacDougall and Martens, 1985) by its slope against the mean spectrum, which is `row @ slope`.
    Taking off the mean keeps float32 exact enough under large coefficients.
    """

    form: Form
    channels: Indices
    scatter: Scatter
    slope: Floats
    mean: Floats

    @classmethod
    def fit(cls, values: Floats, form: Form, channels: Indices, scatter: Scatter) -> "View":
        shape = form.apply(values[:, channels]).mean(axis=0)
        shape -= shape.mean()
        view = cls(form, channels, scatter, shape / (shape @ shape), np.zeros(len(channels)))
        return replace(view, mean=view.apply(values).mean(axis=0))

    def apply(self, values: Floats) -> Floats:
        """(scans, all channels) to (scans, this view's channels)."""
        rows = self.form.apply(values[:, self.channels])
        if self.scatter != "none":
            rows = rows - rows.mean(axis=1, keepdims=True)
            scale = rows.std(axis=1) if self.scatter == "snv" else rows @ self.slope
            rows /= np.where(scale == 0, 1, scale)[:, None]
        return rows - self.mean


@dataclass(frozen=True, eq=False)
class Linear:
    """`offset` plus, for each view, its rows times coefficients of (its channels, outputs)."""

    terms: dict[View, Floats]
    offset: Floats

    @classmethod
    def side_by_side(cls, models: Sequence["Linear"]) -> "Linear":
        """One model with the outputs of all."""
        views = dict.fromkeys(view for model in models for view in model.terms)
        return cls(
            {view: np.hstack([model._on(view) for model in models]) for view in views},
            np.concatenate([model.offset for model in models]),
        )

    def predict(self, values: Floats) -> Floats:
        """(scans, channels) to (scans, outputs)."""
        parts = [view.apply(values) @ weights for view, weights in self.terms.items()]
        outputs: Floats = np.sum(parts, axis=0) + self.offset
        return outputs

    def _on(self, view: View) -> Floats:
        return self.terms.get(view, np.zeros((len(view.channels), len(self.offset))))


def channel_noise(rows: Floats) -> Floats:
    """Each channel's noise SD: the roughness left once the main differences between rows are out.

    A channel that never changes, being dead or saturated, has infinite noise.
    """
    rows = rows[:: len(rows) // _NOISE_ROWS + 1]
    centred = rows - np.median(rows, axis=0)
    scores = np.linalg.eigh(centred @ centred.T)[1][:, -min(3, len(rows) // 3) :]
    rough = np.diff(centred - scores @ (scores.T @ centred), 2, axis=1)
    noise = median_filter(np.pad(rough.std(axis=0), 1, "edge") / np.sqrt(6), 7, mode="nearest")
    least = 1e-7 * np.abs(rows).max()  # what float32 resolves
    return np.where(np.ptp(rows, axis=0) > 0, np.maximum(noise, least), np.inf)


def bins(channels: int, most: int) -> Floats:
    """(channels, at most `most`) orthonormal columns, each of which sums a run of neighbours."""
    count = min(channels, most)
    matrix = np.eye(count)[np.arange(channels) * count // channels]
    scaled: Floats = matrix / np.sqrt(matrix.sum(axis=0))
    return scaled
