"""Fat classes by VC-SVM, beside the default method of `train spectra`.

Run: LACTOSCREEN_DATA=... python -m benchmarks.fat_classes
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit

from edge.sim.milk import milking, random_cow
from quantize.data.calibration_set import calibration_set, read_scans
from quantize.data.metrics import class_figures
from quantize.export.graph import run_graph
from quantize.export.spectra_graph import calibration_graph
from quantize.spectra.calibration import calibrate
from quantize.spectra.vc_svm import fit_vc_svm
from tests.support.command import lactoscreen, objects
from tests.support.shop import packs, scanned

SPLITS = 20
# The paper's 20 scans are at four places of the dish, and the simulator moves it for every scan.
PLACES = 4


def loaded(table, signal, group=None):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "milk.csv"
        table.to_csv(path, index=False)
        return calibration_set(read_scans(path, None, signal), ["fat_class"], group)


def called(train, values):
    """Each method's class for each row of `values`."""
    classes, labels = np.unique(train.targets["fat_class"], return_inverse=True)
    logits = {
        "VC-SVM": fit_vc_svm(train.values, labels, train.groups).logits(values),
        "default": run_graph(calibration_graph(calibrate(train, "auto"))[0], values),
    }
    return {method: classes[each[:, : len(classes)].argmax(1)] for method, each in logits.items()}


def compared(train, test):
    """Each method's figures on `test`."""
    found = called(train, test.values)
    return {method: class_figures(test.targets["fat_class"], found[method]) for method in found}


def show(runs):
    for method in runs[0]:
        accuracy = [run[method]["accuracy"] for run in runs]
        found = ", ".join(
            f"{name} {np.mean([run[method]['sensitivity'][name] for run in runs]):.1%}"
            for name in runs[0][method]["classes"]
        )
        worst = f" (worst {min(accuracy):.1%})" if len(runs) > 1 else ""
        print(f"  {method:<8} {np.mean(accuracy):6.1%}{worst}; found: {found}", flush=True)


def real_milk(folder):
    print("Measured: raw milk either side of 3.5 % fat, weeks 1-4 -> 5-6")
    tables = [pd.read_csv(folder / name) for name in ("weeks1-4.csv", "weeks5-6.csv")]
    for table in tables:
        table["fat_pct"] = np.where(table["fat_pct"] >= 3.5, "from 3.5", "under 3.5")
    named = [table.rename(columns={"fat_pct": "fat_class"}) for table in tables]
    show([compared(*(loaded(table, "transmittance", "cow") for table in named))])


def simulated_packs():
    print(f"Simulated: 73 packs in halves, mean of {SPLITS} splits (paper: 94.4 % on real packs)")
    table = packs(np.random.default_rng(2024), averaged=PLACES)
    data = loaded(table, "reflectance")
    splitter = StratifiedShuffleSplit(SPLITS, test_size=36, random_state=0)
    splits = splitter.split(data.values, data.targets["fat_class"])
    held_out = [np.isin(data.rows, test) for _, test in splits]
    show([compared(data.without(test), data.without(~test)) for test in held_out])

    print("Simulated: 40 new packs at each fat, labelled whole, and how many of them pass")
    rng, fats = np.random.default_rng(1), (2.0, 2.5, 3.0, 3.2, 3.6)
    milks = [({}, milking(random_cow(rng), rng).packed(fat)) for fat in np.repeat(fats, 40)]
    with tempfile.TemporaryDirectory() as folder:
        known, new, bundle = (Path(folder) / name for name in ("a.csv", "b.csv", "packs.bundle"))
        table.to_csv(known, index=False)
        scanned(milks, rng, averaged=PLACES).to_csv(new, index=False)
        for method in "vc-svm", "auto":
            options = ["--signal", "reflectance", "--simulated", "--method", method]
            lactoscreen(
                "train", "spectra", known, "--target", "fat_class", *options, "--out", bundle
            )
            records = objects(
                "screen", new, "--model", bundle, "--simulated", "--rules", "eu-whole"
            )
            passed = np.reshape([r["action"] == "accept" for r in records], (len(fats), -1))
            listed = (
                f"{hits.mean():.0%} at {fat} %" for fat, hits in zip(fats, passed, strict=True)
            )
            print(f"  {method:<8} {', '.join(listed)}")


if __name__ == "__main__":
    real_milk(Path(os.environ["LACTOSCREEN_DATA"]) / "raw-milk")
    simulated_packs()
