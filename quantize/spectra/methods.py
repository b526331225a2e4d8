"""Which recipes each method of calibration searches."""

from collections.abc import Sequence

import numpy as np

from edge.core.reading import Floats, Signal
from quantize.data.splits import Indices, grouped_folds, within
from quantize.spectra.curvature import Curvature
from quantize.spectra.ensemble import search
from quantize.spectra.noise import channel_noise, quiet_channels
from quantize.spectra.recipes import Design, all_recipes, forms, single_recipe
from quantize.spectra.views import Form, Scatter, View

# Times the noise of the quietest channels. The pilot leaves the first limit, or SNV, only for a
# gain in log RMSE that is more than luck; MSC also takes the unit longer.
_NOISE_LIMITS = (30, 1e9, 100, 10, 4)
_LUCK = 0.6  # over the root of the number of groups
_MSC_HANDICAP = 0.02
_OPAQUE = 20
_FEWEST_CHANNELS = 5
_SCATTERS: tuple[Scatter, ...] = ("snv", "msc")


def pls_design(values: Floats, signal: Signal) -> Design:
    """The textbook recipe: absorbance and SNV, on the channels that are not opaque."""
    form = Form.absorbance(values, signal)
    channels = quiet_channels(channel_noise(form.apply(values)), _OPAQUE)
    return Design([single_recipe(values, form, channels, "snv", "absorbance", weighted=False)])


def automatic_design(
    values: Floats, signal: Signal, targets: Sequence[Floats], groups: Indices
) -> Design:
    """All recipes of each signal form, with and without scatter correction.

    Every view costs the unit time, so a pilot search settles each form's channels and its
    choice between SNV and MSC, once for all `targets`.
    """
    curvature = Curvature.fit(values, Form.absorbance(values, signal))
    families = []
    for name, form in forms(values, signal).items():
        noise = channel_noise(form.apply(values))
        masks = {len(c): c for c in (quiet_channels(noise, n) for n in _NOISE_LIMITS)}
        wide = [c for c in masks.values() if len(c) >= min(_FEWEST_CHANNELS, max(masks))]
        pilot = Design([
            single_recipe(values, form, channels, scatter, name, weighted=True)
            for channels in wide
            for scatter in _SCATTERS
        ])  # fmt: skip
        features = pilot.features(values)
        scores = np.mean([_pilot_scores(pilot, features, y, groups) for y in targets], axis=0)
        scores[len(_SCATTERS) :] += _LUCK / np.sqrt(len(set(groups)) * len(targets))
        scores[1 :: len(_SCATTERS)] += _MSC_HANDICAP
        corrected = pilot.families[int(np.argmin(scores))].view
        for view in (View.fit(values, form, corrected.channels, "none"), corrected):
            families.append(all_recipes(values, signal, view, name, curvature))
    return Design(families, curvature)


def _pilot_scores(pilot: Design, features: Floats, truth: Floats, groups: Indices) -> Floats:
    """Each recipe's least log error. Wild values are reined in, as none has been weeded out yet."""
    rows = np.flatnonzero(np.isfinite(truth))
    if len(set(groups[rows])) < 2:
        return np.zeros(len(pilot.families))
    low, high = np.quantile(truth[rows], [0.05, 0.95])
    tamed = np.clip(truth, low - (high - low), high + (high - low)) if high > low else truth
    folds = within(rows, grouped_folds(groups[rows], strata=truth[rows]))
    errors = search(pilot, features, tamed, folds, combine=False).errors
    scores: Floats = np.log(errors.min(axis=1) + 1e-30)
    return scores
