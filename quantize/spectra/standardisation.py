"""Making a second instrument answer as the first does, from a few samples scanned on both.

Ten samples cannot fix a matrix, as direct standardisation tries to. They can fix a mean and one
gain for the spectrum, and then a heavily shrunk update for each quantity.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from edge.core.reading import Floats
from edge.screening.axis import resampler
from quantize.data.splits import Indices
from quantize.spectra.noise import channel_noise, noise_weights
from quantize.spectra.views import Form, Linear, Scatter, View

_SCATTERS: tuple[Scatter, ...] = ("none", "snv")
_SMOOTHING = 0.01  # of the channels
# Prior variances, in those of the noise: of an update from the spectrum, and of a change of slope.
_UPDATES = (0, 1, 3, 10)
_SLOPES = (0, 0.1, 1)
_PENALTIES = np.logspace(-5, 1, 19)  # of a ridge regression, in a row's mean square


@dataclass(frozen=True, eq=False)
class Paired:
    """One instrument's mean scan of each transfer sample, and its form of absorbance."""

    wavelength_nm: Floats
    values: Floats
    form: Form

    def take(self, some: Indices) -> "Paired":
        return Paired(self.wavelength_nm, self.values[some], self.form)

    def weights(self) -> Floats:
        """By channel: near 0 in opaque bands, which would drown everything else."""
        return noise_weights(channel_noise(self.form.apply(self.values)), 0.5)


@dataclass(frozen=True, eq=False)
class Mapping:
    """The first instrument's absorbance is `(second(values) - centre) @ matrix + mean`."""

    second: Form
    first: Form
    centre: Floats
    matrix: Floats
    mean: Floats

    @classmethod
    def fit(cls, first: Paired, second: Paired) -> "Mapping":
        """Channels past the ends of the second axis move as its last ones do."""
        ours, theirs = first.form.apply(first.values), second.form.apply(second.values)
        axis = second.wavelength_nm
        matrix = resampler(axis, np.clip(first.wavelength_nm, axis[0], axis[-1]))
        weights = np.minimum(first.weights(), second.weights() @ matrix).clip(0) ** 2

        def spread(rows: Floats) -> float:
            rows = rows - rows.mean(axis=0)
            return float(np.sum((rows - np.average(rows, 1, weights)[:, None]) ** 2 @ weights))

        # The logarithm of light falls where absorbance rises.
        sign = 1 if first.form.step == second.form.step else -1
        gain = sign * np.sqrt(spread(ours) / spread(theirs @ matrix))
        return cls(second.form, first.form, theirs.mean(axis=0), gain * matrix, ours.mean(axis=0))

    def apply(self, values: Floats) -> Floats:
        """The second instrument's scans as the first would have taken them."""
        rows = (self.second.apply(values) - self.centre) @ self.matrix + self.mean
        return np.exp(rows) if self.first.step == "log" else rows


@dataclass(frozen=True, eq=False)
class Update:
    """What to report is `slopes` times the results of mapped scans, plus `linear` of the scans."""

    slopes: Floats
    linear: Linear

    @classmethod
    def fit(cls, second: Paired, results: Floats, wanted: Floats) -> "Update":
        """Bayesian ridge regressions on derivative spectra, averaged by their evidence.

        `results` and `wanted` are (samples, outputs).
        """
        count, channels = second.values.shape
        smooth = gaussian_filter1d(np.diag(second.weights()), _SMOOTHING * channels, axis=1)
        derivative = np.diff(smooth, axis=1)
        views = [View.fit(second.values, second.form, np.arange(channels), s) for s in _SCATTERS]
        kernel, duals = np.zeros((count, count)), []
        for view in views:
            rows = view.apply(second.values) @ derivative
            scale = count / len(views) / np.sum(rows**2)
            kernel += scale * rows @ rows.T
            duals.append(scale * derivative @ rows.T)
        update, tilt = np.array(list(product(_UPDATES, _SLOPES))).T
        amounts, slopes = np.zeros(results.shape), np.ones(results.shape[1])
        for column, (result, miss) in enumerate(zip(results.T, (wanted - results).T, strict=True)):
            miss, size = miss - miss.mean(), result.std() or 1.0
            trend = (result - result.mean()) / size
            covariances = np.eye(count) + np.multiply.outer(update, kernel)
            covariances += np.multiply.outer(tilt, np.outer(trend, trend))
            solved = np.linalg.inv(covariances) @ miss
            misfit = (count - 1) * np.log(solved @ miss + 1e-30)
            shares = softmax(-(np.linalg.slogdet(covariances)[1] + misfit) / 2)
            amounts[:, column] = (shares * update) @ solved
            slopes[column] += (shares * tilt) @ solved @ trend / size
        terms = [dual @ amounts for dual in duals]
        offset = wanted.mean(axis=0) - slopes * results.mean(axis=0)
        return cls(slopes, Linear(dict(zip(views, terms, strict=True)), offset))

    def pooled(
        self, second: Paired, likes: Floats, wanted: Floats, share: float, errors: Floats
    ) -> "Update":
        """With up to `share` of each output from a calibration on both instruments.

        `likes` are the first instrument's scans as the second would have taken them, those of
        the transfer samples first, and `wanted` has a row for each. The calibration is asked to
        give nothing for what differs between the two scans of a sample. Being straight, it counts
        for less where it misses by more than the bundle's own `errors`, and not at all where
        those are 0.
        """
        count, channels = second.values.shape
        aims = np.vstack([_centred(wanted), _centred(wanted[:count]), 0 * wanted[:count]])
        smooth = [
            gaussian_filter1d(np.eye(channels), n * _SMOOTHING * channels, axis=1) for n in (1, 2)
        ]
        derivatives = np.diff(smooth, axis=2) * second.weights()[1:]
        new, misses = {}, _centred(wanted)
        for view in self.linear.terms:
            real, made = view.apply(second.values), view.apply(likes)
            rows = np.vstack([_centred(made), real, _centred(real - made[:count])])
            fits = [each @ _ridge(rows @ each, aims) for each in derivatives]
            new[view] = np.mean(fits, axis=0) / len(self.linear.terms)
            misses = misses - _centred(made) @ new[view]
        shares = share * np.minimum(1, errors**2 / (misses.var(axis=0) + 1e-30))
        terms = {v: (1 - shares) * old + shares * new[v] for v, old in self.linear.terms.items()}
        offset = (1 - shares) * self.linear.offset + shares * wanted[:count].mean(axis=0)
        return Update((1 - shares) * self.slopes, Linear(terms, offset))


def _centred(rows: Floats) -> Floats:
    centred: Floats = rows - rows.mean(axis=0)
    return centred


def _ridge(rows: Floats, aims: Floats) -> Floats:
    """Coefficients for each column of `aims`, under the penalty with the most evidence."""
    squares, axes = np.linalg.eigh(rows @ rows.T)
    penalties = squares.mean() * _PENALTIES
    spreads, turned = squares[:, None] + penalties, axes.T @ aims
    costs = np.log(turned.T**2 @ (1 / spreads) + 1e-30) + np.log(spreads).mean(axis=0)
    coefficients: Floats = rows.T @ (axes @ (turned / spreads[:, costs.argmin(axis=1)]))
    return coefficients
