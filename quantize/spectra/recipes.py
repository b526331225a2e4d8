"""The ways to preprocess spectra that a calibration tries.

A recipe is a view (signal form, channels, scatter correction) and then a linear filter.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, orth
from scipy.signal import savgol_filter

from edge.core.reading import Floats, Signal
from quantize.data.splits import Indices
from quantize.spectra.curvature import Curvature
from quantize.spectra.noise import band_means, channel_noise, noise_weights
from quantize.spectra.views import LN10, Form, Linear, Model, Scatter, View

_MOST_BANDS = 300  # finer spectra are binned: the search's cost is quadratic in bands
_CURVE_SCALE = 0.03  # of the squares beside the bands, so that they enter late
_ABSORBANCE = (-2, 8)  # outside this, "absorbance" is on some other scale and has no light form

# What is expected of a variant before validation, in log squared error. Validation cannot see
# drift that has not happened yet; squares suffer most from it, and blind recipes least.
_CURVED_HANDICAP, _BLIND_HANDICAP = 0.1, -0.1
_FINEST_WAVE = 5  # the degree of a polynomial across the spectrum


@dataclass(frozen=True, eq=False)
class Family:
    """Recipes that share a view. `filters` holds F Fᵀ for each one's linear filter F.

    They work on the view's bands followed by the design's squares, if it has any.
    """

    view: View
    to_bands: Floats
    names: list[str]
    filters: Floats
    handicaps: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """Families of recipes, and the features that they read: each one's bands, then the squares."""

    families: list[Family]
    curvature: Curvature | None = None

    def features(self, values: Floats) -> Floats:
        blocks = [family.view.apply(values) @ family.to_bands for family in self.families]
        return np.hstack([*blocks, self.curvature.products(values)] if self.curvature else blocks)

    def columns(self) -> list[Indices]:
        """For each family, which features its filters work on."""
        *bands, squares = self._blocks()
        return [np.concatenate([own, squares]) for own in bands]

    def model(self, coefficients: Floats, offset: Floats) -> Model:
        """What gives `features @ coefficients + offset` straight from spectra."""
        *bands, squares = self._blocks()
        terms: dict[View, Floats] = {
            family.view: family.to_bands @ coefficients[own]
            for family, own in zip(self.families, bands, strict=True)
        }
        curved = self.curvature.squares(coefficients[squares]) if self.curvature else None
        return Model(Linear(terms, offset), curved)

    def _blocks(self) -> list[Indices]:
        ends = np.cumsum([family.to_bands.shape[1] for family in self.families])
        return np.split(np.arange(ends[-1] + (self.curvature.count if self.curvature else 0)), ends)


def forms(values: Floats, signal: Signal) -> dict[str, Form]:
    """The forms of the signal that are worth trying, by name."""
    found = {"absorbance": Form.absorbance(values, signal)}
    if signal != "absorbance" or _ABSORBANCE[0] < values.min() <= values.max() < _ABSORBANCE[1]:
        found["light" if signal == "absorbance" else signal] = Form.light(signal)
    return found


def single_recipe(
    values: Floats, form: Form, channels: Indices, scatter: Scatter, name: str, *, weighted: bool
) -> Family:
    """A view as it is or, if `weighted`, with each band weighted against its noise."""
    view = View.fit(values, form, channels, scatter)
    to_bands = band_means(len(channels), _MOST_BANDS)
    weights = _band_weights(values, view, to_bands) if weighted else np.ones(to_bands.shape[1])
    return Family(view, to_bands, [_named(name, view)], np.diag(weights**2)[None], np.zeros(1))


def all_recipes(
    values: Floats, signal: Signal, view: View, name: str, curvature: Curvature
) -> Family:
    """Savitzky-Golay filters of a view, each plain, curved and blind.

    A curved recipe may also use the squares. A blind one cannot see the changes that an ageing
    white reference, lamp or detector brings.
    """
    to_bands = band_means(len(view.channels), _MOST_BANDS)
    bands = view.apply(values) @ to_bands
    weighting = np.diag(_band_weights(values, view, to_bands))
    drifts = _drifts(values, signal, view)
    shapes = {
        "": weighting,
        ", smoothed": weighting @ _savitzky_golay(len(weighting), 0.045, 0),
        ", 1st derivative": _savitzky_golay(len(weighting), 0.04, 1) @ weighting,
        ", 2nd derivative": _savitzky_golay(len(weighting), 0.05, 2),
    }
    names, filters, handicaps = [], [], []
    for shape_name, shape in shapes.items():
        curve = _CURVE_SCALE**2 * np.var(bands @ shape, axis=0).sum()
        variants = [("", shape, 0.0, 0.0), (", curved", shape, curve, _CURVED_HANDICAP)]
        for variant, moves in drifts.items():
            drifting = orth((moves @ to_bands @ shape).T, 1e-6)
            variants.append((variant, shape - shape @ drifting @ drifting.T, 0.0, _BLIND_HANDICAP))
        for variant, linear, squares, handicap in variants:
            names.append(_named(name, view) + shape_name + variant)
            filters.append(block_diag(linear @ linear.T, squares * np.eye(curvature.count)))
            handicaps.append(handicap)
    return Family(view, to_bands, names, np.array(filters), np.array(handicaps))


def _named(form_name: str, view: View) -> str:
    return form_name if view.scatter == "none" else f"{form_name}, {view.scatter.upper()}"


def _band_weights(values: Floats, view: View, to_bands: Floats) -> Floats:
    noise = channel_noise(view.form.apply(values))[view.channels]
    return noise_weights(np.sqrt(noise**2 @ to_bands**2))


def _savitzky_golay(bands: int, share: float, derivative: int) -> Floats:
    """The matrix of a quadratic filter whose window is about `share` of the bands."""
    window = min(max(5, int(share * bands) | 1), bands - 1 + bands % 2)
    matrix: Floats = savgol_filter(np.eye(bands), window, 2, derivative)
    return matrix


def _drifts(values: Floats, signal: Signal, view: View) -> dict[str, Floats]:
    """By variant, the directions in which an ageing instrument moves the view of the mean spectrum.

    The gain shifts, tilts and bows, or waves more finely; the axis slips; stray light comes in.
    """
    mean = values.mean(axis=0)
    waves = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(mean)), _FINEST_WAVE).T
    slip = np.gradient(mean)
    if signal == "absorbance":
        gains, stray = waves, np.exp(LN10 * (mean - mean.max()))
    else:
        gains, stray = waves * mean, np.full(len(mean), np.abs(mean).max())
    changes = np.vstack([gains, slip * np.abs(mean).max() / np.abs(slip).max(), stray])
    moves = view.apply(mean + 1e-7 * changes) - view.apply(mean[None])
    sizes = np.linalg.norm(moves, axis=1, keepdims=True)
    # What scatter correction has removed already leaves only rounding error.
    moves /= np.where(sizes > 1e-4 * np.median(sizes), sizes, np.inf)
    return {
        ", blind to gain": moves[:3],
        ", blind to waves": moves[:-2],
        ", blind to ageing": moves[[0, 1, 2, -2, -1]],
    }
