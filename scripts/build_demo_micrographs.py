"""Rebuild models/demo-micrographs.bundle from the simulator.

Run: python scripts/build_demo_micrographs.py [FOLDER]
FOLDER keeps the pictures, the report and the float weights.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from edge.sim.micrograph import Microscope, random_microscope
from edge.sim.micrograph_study import TARGETS, write_study
from edge.sim.milk import Milk

OUT = Path(__file__).parents[1] / "models" / "demo-micrographs.bundle"


def as_delivered(milk: Milk, rng: np.random.Generator) -> Milk:
    """Some is watered or skimmed, which must look neither strange nor centrifuged."""
    if rng.random() < 0.3:
        milk = milk.watered(rng.uniform(5, 50))
    return milk.skimmed(rng.uniform(10, 70)) if rng.random() < 0.25 else milk


def main() -> None:
    microscopes = [
        Microscope(),
        *map(random_microscope, (1, 2)),
        Microscope(),
        *map(random_microscope, (3, 4)),
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(sys.argv[1] if sys.argv[1:] else name)
        table = write_study(folder, range(144), microscopes, treat=as_delivered)
        command = [
            *(sys.executable, "-m", "edge", "train", "micrographs", table, "--simulated"),
            *("--target", ",".join(TARGETS), "--pixel-um", "0.27", "--group", "cow"),
            *("--epoch-crops", "2048", "--repeats", "3"),
            *("--preparation", "Warm a drop to 35 °C and stain it with Sudan III."),
            *("--preparation", "Cover it, and focus on the fat globules at 40x."),
            *("--out", folder / OUT.name),
        ]
        subprocess.run([str(word) for word in command], check=True)
        shutil.copy(folder / OUT.name, OUT)


if __name__ == "__main__":
    main()
