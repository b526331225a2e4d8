"""The time to calibrate, beside scikit-learn's search of six recipes.

Run: LACTOSCREEN_DATA=... python -m benchmarks.spectra_speed
"""

import os
import time
from pathlib import Path

from benchmarks.spectra_peers import RECIPES, TunedPls
from quantize.data.calibration_set import calibration_set, read_scans
from quantize.spectra.calibration import calibrate
from tests.support.raw_milk import TARGETS
from tests.support.spectra_sets import bundle_of, milks, scanned


def race(what, data):
    start = time.perf_counter()
    bundle_of(calibrate(data, "auto"))
    ours = time.perf_counter() - start
    for truth in data.targets.values():
        TunedPls(RECIPES.values(), data.values, truth, data.groups)
    theirs = time.perf_counter() - start - ours
    print(f"{what}: ours {ours:.1f} s, scikit-learn {theirs:.1f} s, ratio {theirs / ours:.2f}")


def main():
    print("Ours weighs 80 recipes, weeds out wrong values and exports; the peer tries 6 recipes.")
    table = Path(os.environ["LACTOSCREEN_DATA"]) / "raw-milk/weeks1-4.csv"
    scans = read_scans(table, None, "transmittance")
    race("Measured, 644 rows, 3 targets", calibration_set(scans, TARGETS, "cow", "time"))
    race("Simulated, 20,000 rows, 1 target", calibration_set(scanned(milks(20_000)), ["fat_pct"]))


if __name__ == "__main__":
    main()
