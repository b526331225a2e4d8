"""The measured raw milk: calibrating on weeks 1-4, and changing the spectra of weeks 5-6."""

import numpy as np

from edge.files.spectra import read_spectra
from tests.support.command import objects

TARGETS = ("fat_pct", "protein_pct", "lactose_pct")


def train(data, out):
    return objects(
        *("train", "spectra", data / "raw-milk/weeks1-4.csv", "--target", ",".join(TARGETS)),
        *("--signal", "transmittance", "--group", "cow", "--time", "time", "--out", out),
    )


def later_weeks(data):
    return read_spectra(data / "raw-milk/weeks5-6.csv", "transmittance")


def other_shapes(data, scans):
    """By name, shapes that are not milk, each as bright on average as each of `scans`."""
    cane = read_spectra(data / "handhelds/Nirscan_nano.CSV", "absorbance")
    axis = scans.wavelength_nm
    shapes = {
        "sugarcane": np.interp(axis, cane.wavelength_nm, 10 ** -cane.values[0]),
        "flat": np.ones(len(axis)),
        "mirrored milk": scans.values.mean(axis=0)[::-1],
        "milk moved by 30 nm": np.interp(axis + 30, axis, scans.values.mean(axis=0)),
    }
    level = scans.values.mean(axis=1, keepdims=True)
    return {name: level * shape / shape.mean() for name, shape in shapes.items()}
