"""Nine clusters in the measured lactose-free blends, by every method, as `screen` assigns them.

Run: LACTOSCREEN_DATA=... python -m benchmarks.clusters [METHOD...]
"""

import contextlib
import io
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from edge.core.bundle import load_bundle
from quantize.cli.train_clusters import clusters
from quantize.data.metrics import cluster_figures
from quantize.spectra.clusters.plan import NETWORK_METHODS, PLAIN_METHODS
from tests.support.command import objects

TARGETS = {"auto": "target 99 %", "gaf-convduc": "target 97 %; the paper has 88.9 % on its data"}


def screened(train, test, method, seed, bundle):
    """The figures of the scans in `test`, and what training chose. It is shown no label."""
    options = ["--clusters", 9, "--signal", "reflectance", "--method", method, "--seed", seed]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        clusters.main([*map(str, [train, *options, "--out", bundle])], standalone_mode=False)
    records = objects("screen", test, "--model", bundle, "--each")
    found = [record["findings"]["cluster"]["value"] for record in records]
    manifest = load_bundle(bundle).manifest
    chosen = manifest.validation["cluster"]
    note = f"{chosen['method']}, {chosen['preprocessing']}, {manifest.graphs[0].precision}"
    return cluster_figures(pd.read_csv(test)["sample"], found) | {"sc": chosen["sc"]}, note


def show(what, figures, note=""):
    others = "  ".join(f"{key.upper()} {figures[key]:.3f}" for key in list(figures)[1:])
    print(f"{what:<28} ACC {figures['acc']:6.1%}  {others}  {note}", flush=True)


def main(folder):
    path = Path(os.environ["LACTOSCREEN_DATA"]) / "lactose-free/blends.csv"
    table, bundle = pd.read_csv(path), folder / "blends.bundle"
    peer = KMeans(9, n_init=10, random_state=0).fit_predict(scale(table.iloc[:, 3:], axis=1))
    show("peer: SNV + K-means", cluster_figures(table["sample"], peer))
    for method in sys.argv[1:] or [*PLAIN_METHODS, *NETWORK_METHODS]:
        runs = []
        for seed in range(5 if method == "gaf-convduc" else 1):
            figures, note = screened(path, path, method, seed, bundle)
            show(f"{method}, seed {seed}", figures, note)
            runs.append(figures)
        if method in TARGETS:
            mean = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
            show(f"{method}, mean", mean, TARGETS[method])
        if method == "auto":
            halves = folder / "odd.csv", folder / "even.csv"
            for start, half in enumerate(halves):
                table[start::2].to_csv(half, index=False)
            show("auto, scans not trained on", *screened(*halves, method, 0, bundle))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
