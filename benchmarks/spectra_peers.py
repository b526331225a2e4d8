"""What a chemometrician would do with scikit-learn: the peers of the spectral benchmarks."""

import numpy as np
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

COMPONENTS = 20


def absorbance(values):
    return -np.log10(np.maximum(values, 1e-4))


def snv(rows):
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)


def derivative(rows):
    return savgol_filter(rows, 11, 2, deriv=1)


RECIPES = {
    "absorbance, SNV": lambda values: snv(absorbance(values)),
    "absorbance": absorbance,
    "absorbance, derivative": lambda values: derivative(absorbance(values)),
    "transmittance": lambda values: values,
    "transmittance, SNV": snv,
    "transmittance, SNV, derivative": lambda values: derivative(snv(values)),
}


class TunedPls:
    """The recipe and the number of components with the least error on held-out groups."""

    def __init__(self, recipes, values, truth, groups):
        trials = [(recipe, _errors(recipe(values), truth, groups)) for recipe in recipes]
        self.recipe, errors = min(trials, key=lambda trial: np.mean(trial[1] ** 2, axis=0).min())
        best = int(np.mean(errors**2, axis=0).argmin())
        self.errors = errors[:, best]
        self.half_width = np.quantile(np.abs(self.errors), 0.95)
        self.pls = PLSRegression(best + 1, scale=False).fit(self.recipe(values), truth)

    def predict(self, values):
        return self.pls.predict(self.recipe(values)).ravel()


def _errors(rows, truth, groups):
    """(rows, components). One fit a fold gives every smaller model too."""
    errors = np.zeros((len(rows), COMPONENTS))
    for train, test in GroupKFold(5).split(rows, groups=groups):
        pls = PLSRegression(COMPONENTS, scale=False).fit(rows[train], truth[train])
        steps = np.cumsum(pls.transform(rows[test]) * pls.y_loadings_, axis=1)
        errors[test] = steps + truth[train].mean() - truth[test, None]
    return errors


def piecewise_direct(first, second, window=2):
    """Piecewise direct standardisation: a function from the second's rows to the first's."""
    matrix = np.zeros((first.shape[1],) * 2)
    ours, theirs = first - first.mean(axis=0), second - second.mean(axis=0)
    for channel in range(len(matrix)):
        near = slice(max(0, channel - window), channel + window + 1)
        matrix[near, channel] = np.linalg.lstsq(theirs[:, near], ours[:, channel], rcond=0.2)[0]
    return lambda rows: (rows - second.mean(axis=0)) @ matrix + first.mean(axis=0)


def ridge_update(model, second, truth):
    """`model` plus a ridge regression of its errors on the second instrument."""
    rows = model.recipe(second)
    alphas = rows.var(axis=0).sum() * np.logspace(-2, 2, 9)
    ridge = RidgeCV(alphas).fit(rows, truth - model.predict(second))
    return lambda values: model.predict(values) + ridge.predict(model.recipe(values))
