"""The ways to preprocess spectra that a calibration tries."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import savgol_filter

from edge.core.reading import Floats, Signal
from quantize.data.splits import Indices
from quantize.spectra.views import Form, Scatter, View, bins, channel_noise

_MOST_BANDS = 256  # finer spectra are binned: NIR bands are broad, and the search is cubic
_NOISE_LIMITS = (100, 20, 4)  # times the quiet channels' noise


@dataclass(frozen=True, eq=False)
class Family:
    """Recipes that share a view, and differ in the linear filter that follows it.

    `to_bands` is (the view's channels, bands); `filters` is F Fᵀ for each filter F of the bands.
    """

    name: str
    view: View
    to_bands: Floats
    filter_names: list[str]
    filters: Floats

    def bands(self, values: Floats) -> Floats:
        return self.view.apply(values) @ self.to_bands


def plain_recipe(values: Floats, signal: Signal) -> list[Family]:
    """Absorbance and SNV on the channels that are not opaque."""
    form = Form.absorbance(values, signal)
    channels = _quiet(channel_noise(form.apply(values)), 20)
    to_bands = bins(len(channels), _MOST_BANDS)
    view = View.fit(values, form, channels, "snv")
    return [Family("absorbance, SNV", view, to_bands, [""], np.eye(to_bands.shape[1])[None])]


def all_recipes(values: Floats, signal: Signal) -> list[Family]:
    forms = {"absorbance": Form.absorbance(values, signal), "light": Form.light(signal)}
    noise = channel_noise(forms["absorbance"].apply(values))
    masks = {len(c): c for c in (_quiet(noise, limit) for limit in _NOISE_LIMITS)}
    scatters: tuple[Scatter, ...] = ("none", "snv", "msc")
    families = []
    for channels in masks.values():
        to_bands = bins(len(channels), _MOST_BANDS)
        eye = np.eye(to_bands.shape[1])
        shapes = [eye, savgol_filter(eye, 7, 2, 1)]
        filters = np.array([f @ f.T for f in shapes])
        for name, form in forms.items():
            for scatter in scatters:
                view = View.fit(values, form, channels, scatter)
                families.append(Family(f"{name}, {scatter}", view, to_bands, ["", "d1"], filters))
    return families


def _quiet(noise: Floats, limit: float) -> Indices:
    return np.flatnonzero(noise <= limit * np.quantile(noise[np.isfinite(noise)], 0.25))
