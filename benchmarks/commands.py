"""The toolchain's commands as whole processes, on a small simulated input and ten times that.

Run: python -m benchmarks.commands [spectra] [photos] [micrographs]
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from edge.sim.calibration import fraud_series
from edge.sim.dish import write_photos
from edge.sim.micrograph import Microscope, micrograph
from edge.sim.micrograph_study import write_study
from edge.sim.milk import Milk
from tests.support.command import lactoscreen
from tests.support.spectra_sets import milks, scanned, write_spectra


def spectra(folder, scale):
    milk = milks(200 * scale)
    write_spectra(folder / "milk.csv", scanned(milk))
    write_spectra(folder / "later.csv", scanned(milks(200 * scale, seed=1)))
    write_spectra(folder / "other.csv", scanned(milk[: 10 * scale], instrument=1))
    blends = [Milk(fat_pct=1.0 + n % 4) for n in range(200 * scale)]
    write_spectra(folder / "blends.csv", scanned(blends))
    size = "200 scans"
    yield size, "inspect milk.csv"
    yield size, "train spectra milk.csv --target fat_pct --signal reflectance --out milk.bundle"
    yield size, "train clusters blends.csv --clusters 4 --signal reflectance --out blends.bundle"
    yield size, "screen later.csv --model milk.bundle --rules eu-whole"
    yield size, "validate milk.bundle later.csv"
    yield size, "adjust milk.bundle later.csv --out adjusted.bundle"
    yield "10 samples", "transfer milk.bundle milk.csv other.csv --out other.bundle"


def photos(folder, scale):
    rng = np.random.default_rng(0)
    table = write_photos(folder, fraud_series(6 * scale, rng), rng)
    size = "48 photos"
    yield size, f"train photos {table} --target added_water_pct --group cow --out water.bundle"
    yield size, f"screen {table} --model water.bundle"


def micrographs(folder, scale):
    table = write_study(folder, range(6 * scale), [Microscope()])
    field = micrograph(Milk(), np.random.default_rng(0), side_px=round(608 * scale**0.5))
    cv2.imwrite(str(folder / "field.png"), field.pixels)
    size, options = "60 fields", "--target frozen --pixel-um 0.27 --group cow --out scope.bundle"
    yield "0.4 megapixels", "globules field.png --pixel-um 0.27"
    yield size, f"train micrographs {table} {options}"
    yield size, f"screen {table} --model scope.bundle"
    yield size, f"explain scope.bundle {table}"
    yield size, f"export scope.bundle --check {table} --out all.bundle"


def seconds(job, scale):
    with tempfile.TemporaryDirectory() as folder:
        for size, command in job(Path(folder), scale):
            start = time.perf_counter()
            lactoscreen(*command.split(), timeout_s=3600, cwd=folder)
            yield re.match(r"(train )?\w+", command)[0], size, time.perf_counter() - start


if __name__ == "__main__":
    for job in spectra, photos, micrographs:
        if job.__name__ in sys.argv or len(sys.argv) == 1:
            small, large = (list(seconds(job, scale)) for scale in (1, 10))
            for (command, size, few), (*_, many) in zip(small, large, strict=True):
                print(f"{command:<22} {size:<16} {few:6.2f} s, ten times that {many:6.2f} s")
