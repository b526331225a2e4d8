"""A simulated calibration: the table that a technician would bring to `train spectra`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from edge.files.export import Cell, csv_text
from edge.sim.milk import Milk, milking, random_cow
from edge.sim.spectra import Spectrometer

TARGETS = ("fat_pct", "protein_pct", "lactose_pct")
_LABORATORY_SD = 0.02


def fraud_series(cows: int, rng: np.random.Generator) -> Iterator[tuple[str, Milk]]:
    """Each cow's name with three of her milkings as they came, and five that were tampered with."""
    for number in range(cows):
        cow, name = random_cow(rng), f"cow-{number}"
        for water, skimming in [(0, 0)] * 3 + [(25, 0), (55, 0), (55, 0), (0, 95), (55, 95)]:
            milk = milking(cow, rng).skimmed(rng.uniform(0, skimming))
            yield name, milk.watered(rng.uniform(0, water))


def write_table(
    path: Path,
    milks: Iterable[tuple[str, Milk]],
    spectrometer: Spectrometer,
    rng: np.random.Generator,
    *,
    scans: int = 1,
) -> None:
    """Scan each (cow, milk) `scans` times, and write the scans beside laboratory values."""
    rows: list[list[Cell]] = []
    for number, (cow, milk) in enumerate(milks, 1):
        known = [round(getattr(milk, name) + rng.normal(0, _LABORATORY_SD), 2) for name in TARGETS]
        for _scan in range(scans):
            values = spectrometer.scan(milk, rng).values.round(6).tolist()
            rows.append([f"s{number:04d}", cow, *known, *values])
    axis = [f"{nm:.4f}" for nm in spectrometer.wavelength_nm]
    path.write_text(csv_text(["sample", "cow", *TARGETS, *axis], rows), newline="")
