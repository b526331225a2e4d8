"""The ways to preprocess spectra that clustering chooses among."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import savgol_filter

from edge.core.reading import Floats, Signal
from quantize.spectra.noise import band_means, channel_noise, quiet_channels
from quantize.spectra.recipes import forms
from quantize.spectra.views import Form, Scatter, View

_MOST_BANDS = 150
_NOISE_LIMIT = 20
_SCATTERS: tuple[Scatter, ...] = ("none", "snv")


@dataclass(frozen=True, eq=False)
class Recipe:
    """A view of the spectrum and then a linear filter, `to_bands` of (its channels, bands)."""

    name: str
    view: View
    to_bands: Floats

    def bands(self, values: Floats) -> Floats:
        """(scans, channels) to (scans, bands), less the training scans' mean."""
        return self.view.apply(values) @ self.to_bands


def recipes(values: Floats, signal: Signal) -> dict[str, Recipe]:
    """By name, in the order of their steps as in `light-snv-d1`, and the paper's own as `paper`."""
    noise = channel_noise(Form.absorbance(values, signal).apply(values))
    channels = quiet_channels(noise, _NOISE_LIMIT)
    binning = band_means(len(channels), _MOST_BANDS)
    count = binning.shape[1]
    trend = np.polynomial.legendre.legvander(np.linspace(-1, 1, count), 2)
    filters = {
        "": binning,
        "-detrend": binning - binning @ trend @ np.linalg.pinv(trend),
        "-d1": _derivative(binning, 9, 2, 1),
        "-d2": _derivative(binning, 15, 2, 2),
    }
    found = []
    for form_name, form in forms(values, signal).items():
        name = "absorbance" if form_name == "absorbance" else "light"
        plain, snv = (View.fit(values, form, channels, scatter) for scatter in _SCATTERS)
        for step, to_bands in filters.items():
            found.append(Recipe(f"{name}{step}", plain, to_bands))
            found.append(Recipe(f"{name}-snv{step}", snv, to_bands))
        detrend = filters["-detrend"]
        found.append(Recipe(f"{name}-emsc", _msc_after(values, plain, detrend), detrend))
    as_given = View.fit(values, Form(), channels, "snv")
    found.append(Recipe("paper", as_given, _derivative(np.eye(len(channels)), 25, 5, 1) @ binning))
    return {recipe.name: recipe for recipe in found}


def _msc_after(values: Floats, plain: View, to_bands: Floats) -> View:
    """Extended MSC: by the slope of the filtered spectrum, which a baseline cannot disturb."""
    shape = plain.mean @ to_bands
    view = replace(plain, scatter="msc", slope=to_bands @ shape / (shape @ shape))
    return replace(view, mean=view.mean + view.apply(values).mean(axis=0))


def _derivative(rows: Floats, window: int, degree: int, order: int) -> Floats:
    """Savitzky and Golay's filter, its window cut to what the rows have."""
    window = min(window, rows.shape[1])
    filtered: Floats = savgol_filter(rows, window, min(degree, window - 1), order)
    return filtered
