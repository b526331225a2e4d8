"""Rebuild models/demo-spectra.bundle from the simulator."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from edge.sim.calibration import TARGETS, fraud_series, write_table
from edge.sim.spectra import Spectrometer

OUT = Path(__file__).parents[1] / "models" / "demo-spectra.bundle"


def main() -> None:
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "simulated.csv"
        write_table(table, fraud_series(100, rng), Spectrometer(), rng, scans=2)
        command = [
            *(sys.executable, "-m", "edge", "train", "spectra", table),
            *("--target", ",".join(TARGETS), "--signal", "reflectance", "--group", "cow"),
            *("--simulated", "--instrument", "neospectra", "--temperature", "14", "26"),
            *("--preparation", "Turn the bottle over five times."),
            *("--preparation", "Fill the dish to the line."),
            *("--out", OUT, "--report", Path(folder) / "report.html"),
        ]
        subprocess.run([str(word) for word in command], check=True)


if __name__ == "__main__":
    main()
