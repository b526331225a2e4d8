"""A simulated study laid out like the centrifugation paper's, as files that `train` reads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from edge.files.export import csv_text
from edge.sim.micrograph import Microscope, micrograph
from edge.sim.milk import Milk, milking, random_cow

TARGETS = ("centrifuged", "frozen")


def write_study(
    folder: Path,
    cows: range,
    microscopes: Sequence[Microscope],
    *,
    fields: int = 5,
    side_px: int = 608,
    treat: Callable[[Milk, np.random.Generator], Milk] = lambda milk, _: milk,
) -> Path:
    """Write the pictures and their labels.csv, and return its path. A cow's number is her seed.

    Every other cow's milk was frozen. Each is halved, and one half centrifuged.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for cow in cows:
        rng = np.random.default_rng(cow)
        milk = treat(replace(milking(random_cow(rng), rng), frozen=bool(cow % 2)), rng)
        microscope = microscopes[cow // 2 % len(microscopes)]
        for letter, half in (("a", milk), ("b", replace(milk, centrifuged=True))):
            classes = ["yes" if getattr(half, target) else "no" for target in TARGETS]
            for field in range(fields):
                file = f"{cow}{letter}-{field}.png"
                cv2.imwrite(
                    str(folder / file), micrograph(half, rng, microscope, side_px=side_px).pixels
                )
                rows.append([file, f"{cow}{letter}", str(cow), microscope.name, *classes])
    table = folder / "labels.csv"
    table.write_text(csv_text(["file", "sample", "cow", "microscope", *TARGETS], rows), newline="")
    return table
