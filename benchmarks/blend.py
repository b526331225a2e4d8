"""The blend in percent from the measured lactose-free data: RMSE a scan, each sample left out.

Run: LACTOSCREEN_DATA=... python -m benchmarks.blend

"Unseen" repeats every choice without the sample, which is what a new sample meets. "Hindsight"
makes the choices once, by the errors that are then reported, as the usual PLS figure does.
"""

import os
from pathlib import Path

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from quantize.data.calibration_set import calibration_set, read_scans
from quantize.data.metrics import rmse
from quantize.data.splits import means_by
from quantize.spectra.calibration import calibrate

TARGET = "regular_milk_pct"
COMPONENTS = 10


def pls_errors(values, truth, out):
    """(components, rows that are `out`), from the other rows."""
    pls = PLSRegression(COMPONENTS, scale=False).fit(values[~out], truth[~out])
    steps = pls.transform(values[out]) * pls.y_loadings_[0]
    return np.cumsum(steps, axis=1).T + truth[~out].mean() - truth[out]


def best_pls(values, truth, samples):
    """The number of components with the least error on left-out samples, and those errors."""
    errors = np.hstack([pls_errors(values, truth, samples == each) for each in np.unique(samples)])
    best = int(np.argmin(np.mean(errors**2, axis=1)))
    return best + 1, errors[best]


def main():
    path = Path(os.environ["LACTOSCREEN_DATA"]) / "lactose-free/blends.csv"
    data = calibration_set(read_scans(path, None, "reflectance"), [TARGET])
    values, truth, samples = data.values, data.targets[TARGET], data.samples
    ours, peer = np.zeros((2, len(truth)))
    for out in (samples == sample for sample in np.unique(samples)):
        model = calibrate(data.without(out), "auto").model
        ours[out] = model.predict(values[out])[:, 0] - truth[out]
        components = best_pls(values[~out], truth[~out], samples[~out])[0]
        peer[out] = pls_errors(values, truth, out)[components - 1]
    print(f"default, unseen  {rmse(ours):.2f} (target 3.0)")
    print(f"PLS, unseen      {rmse(peer):.2f}")
    print(f"PLS, hindsight   {rmse(best_pls(values, truth, samples)[1]):.2f}")
    bias = means_by(samples, ours)
    print(f"default, mean of a sample's scans {rmse(bias):.2f}; by sample {bias.round(1)}")


if __name__ == "__main__":
    main()
