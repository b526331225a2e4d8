"""Simulated calibration sets of any shape."""

import numpy as np

from edge.core.manifest import Manifest, SpectrumInput
from edge.files.export import csv_text
from edge.files.spectra import Scans
from edge.files.tables import Table
from edge.sim.milk import milking, random_cow
from edge.sim.spectra import WAVELENGTH_NM, Spectrometer
from quantize.export.spectra_graph import calibration_bundle


def milks(count, seed=0):
    rng = np.random.default_rng(seed)
    return [milking(random_cow(rng), rng) for _ in range(count)]


def scanned(milks, wavelength_nm=WAVELENGTH_NM, instrument=0, seed=0, **columns):
    """A scan of each milk, with its true fat and any other `columns`."""
    rng, spectrometer = np.random.default_rng(seed), Spectrometer(instrument, wavelength_nm)
    values = np.array([spectrometer.scan(milk, rng).values for milk in milks])
    samples = [f"s{n}" for n in range(len(milks))]
    columns = {"fat_pct": [milk.fat_pct for milk in milks], **columns}
    cells = {name: list(map(str, column)) for name, column in columns.items()}
    table = Table.of("milk.csv", cells, len(milks))
    return Scans(wavelength_nm, values, "reflectance", samples, table)


def bundle_of(fit):
    manifest = Manifest(
        name="milk",
        input=SpectrumInput(tuple(fit.data.wavelength_nm.tolist()), fit.data.signal),
        targets=tuple(each.target for each in fit.fits),
        distances=fit.distances,
        data="measured",
        validation={each.target.name: each.held_out.figures() for each in fit.fits},
        training={"samples": len(set(fit.data.samples))},
    )
    return calibration_bundle(fit, manifest)


def outcomes(assay, scans):
    """The outcome of each scan alone."""
    return assay.measure_scans(scans, [[row] for row in range(len(scans.values))])


def write_spectra(path, scans, rows=slice(None), **columns):
    """A table of some `rows` of `scans`. `columns` add to their own, and None takes one away."""
    columns = {"sample": scans.samples, **scans.columns, **columns}
    cells = {name: np.array(c)[rows].tolist() for name, c in columns.items() if c is not None}
    body = zip(*cells.values(), *scans.values[rows].T.tolist(), strict=True)
    path.write_text(csv_text([*cells, *map(str, scans.wavelength_nm)], body), newline="")
    return path
