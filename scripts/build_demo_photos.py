"""Rebuild models/demo-photos.bundle from the simulator."""

import tempfile
from pathlib import Path

import numpy as np

from edge.cli.main import cli
from edge.sim.calibration import fraud_series
from edge.sim.dish import PATCH, write_photos

OUT = Path(__file__).parents[1] / "models" / "demo-photos.bundle"


def main() -> None:
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        labels = write_photos(Path(folder), fraud_series(70, rng), rng, some_jpeg=True)
        command = [
            *("train", "photos", labels, "--target", "added_water_pct", "--group", "cow"),
            *("--simulated", "--patch", *PATCH),
            *("--preparation", "Pour 25 ml into the Petri dish and close the box."),
            *("--out", OUT, "--report", Path(folder) / "report.html"),
        ]
        cli([str(word) for word in command], standalone_mode=False)


if __name__ == "__main__":
    main()
