"""The preprocessing that is not linear, and so stays in the graph as steps of its own.

Smoothing and derivatives are linear: they fold into the regression coefficients.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from edge.core.reading import Floats, Signal
from quantize.data.splits import Indices

Scatter = Literal["none", "snv", "msc"]

LN10 = float(np.log(10))

_DARKEST = 1e-4  # of the mean spectrum's peak: below it a detector gives only noise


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

    def predict(self, values: Floats) -> Floats:
        """(scans, channels) to (scans, outputs)."""
        parts = [view.apply(values) @ weights for view, weights in self.terms.items()]
        outputs: Floats = np.sum(parts, axis=0) + self.offset
        return outputs


@dataclass(frozen=True, eq=False)
class Squares:
    """Sums of squares of one linear map: `(form(values) @ projection + offset)² @ sums`."""

    form: Form
    projection: Floats
    offset: Floats
    sums: Floats

    def predict(self, values: Floats) -> Floats:
        return (self.form.apply(values) @ self.projection + self.offset) ** 2 @ self.sums


@dataclass(frozen=True, eq=False)
class Model:
    """A linear part plus, where it curves, squares."""

    linear: Linear
    squares: Squares | None

    def predict(self, values: Floats) -> Floats:
        outputs = self.linear.predict(values)
        return outputs + self.squares.predict(values) if self.squares else outputs
