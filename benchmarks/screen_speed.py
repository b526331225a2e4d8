"""One spectrum in memory, and `screen` as a whole process, beside pandas and scikit-learn.

Run: LACTOSCREEN_DATA=... python -m benchmarks.screen_speed
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from edge.core.bundle import load_bundle
from edge.core.reading import Spectrum
from edge.screening.assay import Assay
from tests.support.command import COMMAND

TARGETS = ["fat_pct", "protein_pct", "lactose_pct"]
PEER = """
import pickle, sys
import numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1])
x = -np.log10(np.maximum(table.iloc[:, 7:].to_numpy(), 1e-4))
x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
found = pd.DataFrame(pickle.load(open(sys.argv[2], "rb")).predict(x), index=table["sample"])
found.reset_index().to_json(sys.stdout, orient="records", lines=True)
"""


def snv(values):
    x = -np.log10(np.maximum(values, 1e-4))
    return (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)


def call_us(function):
    return min(timeit.repeat(function, number=500, repeat=9)) / 500 * 1e6


def process_ms(command):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def show(what, ours, peer, unit, target):
    print(f"{what:<34} {ours:7.1f} {unit}, peer {peer:7.1f} {unit}: {peer / ours:4.1f}x ({target})")


def main():
    table = pd.read_csv(Path(os.environ["LACTOSCREEN_DATA"]) / "raw-milk/weeks1-4.csv")
    x = table.iloc[:, 7:].to_numpy()
    pipeline = make_pipeline(FunctionTransformer(snv), PLSRegression(14)).fit(
        x, table[TARGETS].values
    )
    assay, row = Assay(load_bundle("raw-milk")), x[:1].copy()
    readings = [Spectrum(table.columns[7:].to_numpy(float), row[0], "transmittance")]
    ours, peer = call_us(lambda: assay.measure(readings)), call_us(lambda: pipeline.predict(row))
    show("one spectrum to findings", ours, peer, "µs", "target 5x")

    with tempfile.TemporaryDirectory() as folder:
        model, file = Path(folder) / "pls.pickle", Path(folder) / "milk.csv"
        model.write_bytes(pickle.dumps(pipeline[-1]))
        for count, target in (1, "target 3x"), (2000, "no target"), (20000, "target 2x"):
            rows = table.iloc[np.arange(count) % len(table)]
            rows.assign(sample=[f"s{n}" for n in range(count)]).to_csv(file, index=False)
            ours = process_ms([*COMMAND, "screen", file, "--model", "raw-milk", "--format", "json"])
            peer = process_ms([sys.executable, "-c", PEER, file, model])
            show(f"screen, whole process, {count} rows", ours, peer, "ms", target)


if __name__ == "__main__":
    main()
