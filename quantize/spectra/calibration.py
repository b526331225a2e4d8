"""From a calibration set to a model, with its intervals and its abnormal-milk screen."""

from dataclasses import dataclass

import numpy as np

from edge.core.manifest import Distance
from edge.core.reading import Floats
from quantize.data.calibration_set import CalibrationSet, known
from quantize.data.progress import Progress, silent
from quantize.spectra.classification import (
    Classification,
    Discriminant,
    classify,
    classify_by_vc_svm,
)
from quantize.spectra.methods import automatic_design, pls_design
from quantize.spectra.recipes import Design
from quantize.spectra.regression import Regression, regress
from quantize.spectra.screen import Screen, fit_screen
from quantize.spectra.suspects import foreign_scans
from quantize.spectra.views import Model

METHODS = ("auto", "pls", "vc-svm")

_DESIGN_ROWS = 1500  # enough to judge noise, means and the pilot search
_PILOT_CLASSES = 3
_CHUNK = 1000


@dataclass(frozen=True, eq=False)
class Calibration:
    """`model` gives the quantities and then each discriminant's scores; a VC-SVM needs none.

    `data` is what was left once the unusable scans were out.
    """

    data: CalibrationSet
    model: Model | None
    quantities: list[Regression]
    classes: list[Classification]
    screen: Screen

    @property
    def fits(self) -> list[Regression | Classification]:
        return [*self.quantities, *self.classes]

    @property
    def guards_gaps(self) -> bool:
        """A quantity can judge milk between the classes, so only a bundle with none refers it."""
        return not self.quantities

    @property
    def distances(self) -> tuple[Distance, ...]:
        gaps = [fit.distance for fit in self.classes if self.guards_gaps]
        return (*self.screen.distances, *gaps)


def calibrate(data: CalibrationSet, method: str, on_progress: Progress = silent) -> Calibration:
    """Fit every target by one of `METHODS`. VC-SVM takes class targets only."""
    data = data.without(foreign_scans(data.values))
    steps = len(data.targets) + 2
    quantities, classes, model, form = [], [], None, None
    if method == "vc-svm":
        for done, name in enumerate(data.targets):
            on_progress(done / steps, name)
            classes.append(classify_by_vc_svm(data, name))
    else:
        on_progress(0, "choosing the bands")
        design, automatic = _design(data, method), method == "auto"
        form = design.families[0].view.form
        chunks = np.array_split(data.values, len(data.values) // _CHUNK + 1)
        features = np.vstack([design.features(chunk) for chunk in chunks])
        for done, (name, column) in enumerate(data.targets.items(), 1):
            on_progress(done / steps, name)
            if column.dtype.kind == "f":
                quantities.append(regress(data, name, design, features, automatic=automatic))
            else:
                classes.append(classify(data, name, design, features, automatic=automatic))
        scores = [fit.classifier for fit in classes if isinstance(fit.classifier, Discriminant)]
        parts = [fit.coefficients for fit in quantities] + [part.coefficients for part in scores]
        model = design.model(
            np.column_stack(parts),
            np.hstack([fit.offset for fit in quantities] + [part.offsets for part in scores]),
        )
    on_progress(1 - 1 / steps, "setting the abnormal-milk screen")
    # A sample that contradicts the laboratory may as well have had a bad scan.
    doubted = [suspect.sample for fit in quantities for suspect in fit.suspects]
    sound = data.without(np.isin(data.samples, doubted))
    rows = np.arange(len(sound.values))
    folds = [*sound.grouped_folds(rows), *sound.forward_folds(rows)]
    screen = fit_screen(sound.wavelength_nm, sound.values, sound.signal, folds, form)
    return Calibration(data, model, quantities, classes, screen)


def _design(data: CalibrationSet, method: str) -> Design:
    some = np.sort(np.random.default_rng(0).permutation(len(data.values))[:_DESIGN_ROWS])
    if method == "pls":
        return pls_design(data.values[some], data.signal)
    columns: list[Floats] = []
    for column in (column[some] for column in data.targets.values()):
        if column.dtype.kind == "f":
            columns.append(column)
        else:
            kinds = np.unique(column[known(column)])[:_PILOT_CLASSES]
            columns += [np.where(known(column), column == kind, np.nan) for kind in kinds]
    return automatic_design(data.values[some], data.signal, columns, data.groups[some])
