"""From a calibration set to a model, with its intervals and its abnormal-milk screen."""

from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.reading import Floats
from quantize.data.calibration_set import CalibrationSet
from quantize.data.progress import Progress, silent
from quantize.spectra.methods import automatic_design, pls_design
from quantize.spectra.recipes import Design
from quantize.spectra.regression import Regression, regress
from quantize.spectra.screen import Screen, fit_screen
from quantize.spectra.suspects import foreign_scans
from quantize.spectra.views import Model

_DESIGN_ROWS = 1500  # enough to judge noise, means and the pilot search
_CHUNK = 1000


@dataclass(frozen=True, eq=False)
class Calibration:
    """`model` gives the quantities. `data` is what was left once unusable scans were out."""

    data: CalibrationSet
    model: Model | None
    quantities: list[Regression]
    screen: Screen


def calibrate(data: CalibrationSet, method: str, on_progress: Progress = silent) -> Calibration:
    """Fit every target by `method`: "auto", "pls" or, for classes alone, "vc-svm"."""
    data = data.without(foreign_scans(data.values))
    numeric = [name for name, column in data.targets.items() if column.dtype.kind == "f"]
    on_progress(0, "choosing bands")
    design = _design(data, method)
    chunks = np.array_split(data.values, len(data.values) // _CHUNK + 1)
    features = np.vstack([design.features(chunk) for chunk in chunks])
    quantities = []
    for done, name in enumerate(numeric, 1):
        on_progress(done / (len(data.targets) + 2), name)
        quantities.append(regress(data, name, design, features, automatic=method == "auto"))
    model = design.model(
        np.column_stack([fit.coefficients for fit in quantities]),
        np.array([fit.offset for fit in quantities]),
    )
    on_progress(1 - 1 / (len(data.targets) + 2), "setting the abnormal-milk screen")
    doubted = [suspect.sample for fit in quantities for suspect in fit.suspects]
    sound = data.without(np.isin(data.samples, doubted))
    rows = np.arange(len(sound.values))
    folds = [*sound.grouped_folds(rows), *sound.forward_folds(rows)]
    screen = fit_screen(sound.wavelength_nm, sound.values, sound.signal, folds)
    return Calibration(data, model, quantities, screen)


def _design(data: CalibrationSet, method: str) -> Design:
    some = np.sort(np.random.default_rng(0).permutation(len(data.values))[:_DESIGN_ROWS])
    if method == "pls":
        return pls_design(data.values[some], data.signal)
    columns = [column[some] for column in data.targets.values()]
    return automatic_design(data.values[some], data.signal, columns, data.groups[some])
