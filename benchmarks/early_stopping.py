"""Stopping once more readings cannot change the verdict, beside the full protocol.

Run: LACTOSCREEN_DATA=... python -m benchmarks.early_stopping [DELIVERIES]

Both protocols get the same readings. Instrument time is counted and not clocked: each scan and
each move of the dish or slide takes what a unit allows it by default.
"""

import itertools
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from edge.core.bundle import load_bundle
from edge.core.reading import Micrograph, Sample, Spectrum
from edge.files.spectra import read_spectra
from edge.instruments.config import SpectrometerConfig
from edge.screening.assay import Assay
from edge.screening.rules import Limit, Rules
from edge.screening.screener import Screener
from edge.screening.trial import Trial
from edge.sim.camera import SimulatedCamera
from edge.sim.dish import dish_photo
from edge.sim.micrograph import micrograph
from edge.sim.milk import milking, random_cow
from edge.sim.rig import Rig
from edge.sim.spectra import Spectrometer
from edge.unit.config import Routine
from fleet.demo.deliveries import deliveries
from tests.support.command import lactoscreen

PLANNED, MOVE_S = Routine().positions, Routine().move_s
SCAN_S = SpectrometerConfig("").scan_time_ms / 1000
PICTURE_S = 0.6  # six frames at ten a second, five of which are thrown away
NEAR = 1.5  # half-widths of the interval, to either side of the true value
LIMITS = 21


def seconds(scans, fields=0, photos=0):
    moves = scans - 1 + max(0, fields - 1)
    return scans * SCAN_S + moves * MOVE_S + (fields + photos) * PICTURE_S


def against(assay, scans, name, minimum):
    """The scans needed, and whether they and the first alone give the verdict of all."""
    rules = Rules(name="sweep", version="1", limits={name: Limit(min=minimum)})
    trial = Trial(Screener([assay], rules), Sample("", []))
    verdicts, needed = [], None
    for taken, scan in enumerate(scans, 1):
        trial.add(scan)
        verdicts.append(trial.screening().verdict)
        needed = needed or (taken if trial.settled(Spectrum, PLANNED) else None)
    needed = needed or PLANNED
    return needed, verdicts[needed - 1] == verdicts[-1], verdicts[0] == verdicts[-1]


def sweep(title, samples, name, low, high):
    """`samples` are (assay, true value, scans)."""
    across, near = [], []
    for assay, truth, scans in samples:
        (half,) = (target.half_width for target in assay.manifest.targets if target.name == name)
        across += [against(assay, scans, name, at) for at in np.linspace(low, high, LIMITS)]
        close = truth + half * np.linspace(-NEAR, NEAR, LIMITS)
        near += [against(assay, scans, name, at) for at in close]
    print(title)
    for where, results, target in ("across the range", across, 99), ("near the limit", near, 98):
        needed, same, alone = np.array(results).T
        times = [seconds(count) for count in needed]
        print(
            f"  {where:17}{np.median(times):5.1f} s median, {np.mean(times):4.1f} s mean; the same "
            f"verdict {same.mean():.2%} (target {target} %), from one scan {alone.mean():.1%}"
        )


def real_repeats(data, folder):
    """Each blend's 50 scans are ten samples, judged by a bundle that never saw that blend."""
    path = data / "lactose-free/blends.csv"
    table, (header, *lines) = read_spectra(path, "reflectance"), path.read_text().splitlines()
    names, truth = np.array(table.samples), table.columns.numbers("regular_milk_pct")
    for blend in dict.fromkeys(table.samples):
        others, out = folder / "others.csv", folder / "others.bundle"
        others.write_text("\n".join([header, *itertools.compress(lines, names != blend)]))
        options = ["--target", "regular_milk_pct", "--signal", "reflectance", "--method", "pls"]
        lactoscreen("train", "spectra", others, *options, "--out", out, cwd=folder)
        assay = Assay(load_bundle(out))
        for rows in np.flatnonzero(names == blend).reshape(-1, PLANNED):
            scans = [Spectrum(table.wavelength_nm, table.values[r], "reflectance") for r in rows]
            yield assay, truth[rows[0]], scans


def simulated_repeats(count, rng):
    assay, optics = Assay(load_bundle("demo-spectra")), Spectrometer()
    for _ in range(count):
        milk = milking(random_cow(rng), rng)
        yield assay, milk.fat_pct, [optics.scan(milk, rng) for _ in range(PLANNED)]


def whole_unit(count, folder, rng):
    """A unit gives a delivery as few readings as will do, and an inspection all of them."""
    bundles = ["demo-spectra", "demo-photos", "demo-micrographs"]
    results = []
    with Rig(folder, bundles=bundles, rules="demo", cameras=True) as rig:
        devices = rig.unit.devices
        for milk in (delivery.milk for delivery in itertools.islice(deliveries(7), count)):
            scans = [rig.optics.scan(milk, rng) for _ in range(PLANNED)]
            photo, fields = dish_photo(milk, rng), [micrograph(milk, rng) for _ in range(PLANNED)]
            records = []
            for purpose in ("inspection", "delivery"):
                devices.dish_camera = SimulatedCamera(itertools.repeat(photo).__next__)
                devices.microscope = SimulatedCamera(itertools.cycle(fields).__next__)
                records.append(rig.deliver(itertools.cycle(scans).__next__, purpose=purpose))
            readings = rig.unit.journal.readings(records[1].seq)
            taken = sum(isinstance(reading, Micrograph) for reading in readings)
            full, early = (stamped.entry for stamped in records)
            results.append((seconds(early.scans, taken, 1), early.verdict == full.verdict))
    times, same = np.array(results).T
    print(
        f"Simulated, {count} deliveries through a unit with all three assays, the microscope "
        f"always\n  {np.median(times):.1f} s median, {times.mean():.1f} s mean, of "
        f"{seconds(PLANNED, PLANNED, 1):.1f} s; the same verdict {same.mean():.2%} (target 99 %)"
    )


def main():
    print(f"The full protocol is {PLANNED} scans in {seconds(PLANNED):g} s. Target: median 10 s.")
    print("The paper takes 100 s a sample, and a FOSS MilkoScan FT3 30 s.")
    rng = np.random.default_rng(2027)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        samples = real_repeats(Path(os.environ["LACTOSCREEN_DATA"]), folder)
        sweep("Measured, 9 blends of lactose-free milk", samples, "regular_milk_pct", 0, 100)
        sweep("Simulated, fat of 200 milkings", simulated_repeats(200, rng), "fat_pct", 2.5, 6)
        whole_unit(int(sys.argv[1]) if sys.argv[1:] else 60, folder / "unit", rng)


if __name__ == "__main__":
    main()
