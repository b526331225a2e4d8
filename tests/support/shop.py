"""Simulated shop milk, in tables of spectra."""

import numpy as np
import pandas as pd

from edge.sim.milk import Milk, milking, random_cow
from edge.sim.spectra import Spectrometer

# Table 1 of Buoio and others (2024): packs, mean and SD of the fat; then the class's bounds.
SHELF = {
    "no class": (9, 0.98, 0.12, 0.6, 1.4),
    "skimmed": (11, 0.17, 0.18, 0.05, 0.5),
    "semi-skimmed": (34, 1.59, 0.04, 1.5, 1.8),
    "whole": (19, 3.71, 0.35, 3.5, 5.0),
}


def scanned(milks, rng, *, scans=1, averaged=1):
    """A row for each scan of each (columns, milk). A scan is the mean of `averaged`."""
    spectrometer = Spectrometer()
    known, values = [], []
    for number, (columns, milk) in enumerate(milks, 1):
        for _ in range(scans):
            known.append({"sample": f"s{number}", **columns})
            values.append(
                np.mean([spectrometer.scan(milk, rng).values for _ in range(averaged)], 0)
            )
    axis = [f"{nm:.4f}" for nm in spectrometer.wavelength_nm]
    return pd.DataFrame(known).join(pd.DataFrame(np.round(values, 6), columns=axis))


def packs(rng, **scanning):
    """The paper's 73 packs, each from other milk, with its `fat_class`."""
    milks = [
        ({"fat_class": name}, milking(random_cow(rng), rng).packed(fat_pct))
        for name, (count, mean, sd, lowest, highest) in SHELF.items()
        for fat_pct in np.clip(rng.normal(mean, sd, count), lowest, highest)
    ]
    return scanned(milks, rng, **scanning)


def three_kinds(rng, samples):
    """Samples of three kinds of pack in turn, four scans of each, with their `kind`."""
    fat_pct = {"skimmed": 0.3, "semi": 1.6, "whole": 3.6}
    milks = [
        ({"kind": kind}, milking(Milk(), rng).packed(fat + rng.normal(0, 0.02)))
        for _ in range(samples)
        for kind, fat in fat_pct.items()
    ]
    return scanned(milks, rng, scans=4)
