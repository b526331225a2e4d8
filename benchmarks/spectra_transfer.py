"""Measured sugarcane: a calibration for total sugar, carried from a NIRscan Nano to two others.

"Known" calibrates on every sample, transfers with ten, and tests the second instrument's
scans of the others. For "new" the samples are split in five, four times over, and each fifth
is held out from the calibration as well.

Run: LACTOSCREEN_DATA=... python -m benchmarks.spectra_transfer
"""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.spectra_peers import TunedPls, derivative, piecewise_direct, ridge_update, snv
from edge.screening.assay import Assay
from quantize.data.calibration_set import calibration_set, read_scans
from quantize.data.metrics import rmse
from quantize.data.splits import grouped_folds, within
from quantize.spectra.calibration import calibrate
from quantize.upkeep.standards import Standards
from quantize.upkeep.transfer import transfer
from tests.support.spectra_sets import bundle_of

AIMS = {"Micronir1700rep1": 4.8, "Tellspec": 13.5}
REPEATS, STANDARDS = 4, 10
RECIPES = [snv, derivative, lambda rows: derivative(snv(rows))]


def rows_of(scans, rows):
    return replace(
        scans,
        values=scans.values[rows],
        samples=[scans.samples[row] for row in rows],
        columns=scans.columns.take(rows),
    )


def graph_results(assay, scans):
    return assay.runner.run(assay.graph_input(scans, scans.values))[:, 0]


def one_split(first, seconds, train, test, errors, shares):
    """Without rows to `test`, those of `train` that are no transfer samples are tested."""
    truth = first.columns.numbers("TS")
    assay = Assay(bundle_of(calibrate(calibration_set(rows_of(first, train), ["TS"]), "auto")))
    standards = Standards.of(assay, rows_of(first, train))
    picked = [first.samples.index(name) for name in standards.pick(STANDARDS)]
    test = np.setdiff1d(train, picked) if test is None else test
    # The peers get the wavelengths that all three instruments measure well.
    shared = (first.wavelength_nm > 930) & (first.wavelength_nm < 1660)
    axis, values = first.wavelength_nm[shared], first.values[:, shared]
    peer = TunedPls(RECIPES, values[train], truth[train], train)
    for name, second in seconds.items():
        moved = np.array([np.interp(axis, second.wavelength_nm, row) for row in second.values])
        direct = piecewise_direct(values[picked], moved[picked])
        again = TunedPls(RECIPES, moved[train], truth[train], train)
        retrained = again.predict(moved)
        retrained[train] = truth[train] + again.errors
        results = {
            "no transfer": peer.predict(moved),
            "piecewise direct standardisation": peer.predict(direct(moved)),
            "ridge update": ridge_update(peer, moved[picked], truth[picked])(moved),
            "PLS trained again on all": retrained,
            "ours on the first instrument": graph_results(assay, first),
        }
        for what, known in ("ours, no laboratory", {}), ("ours", standards.laboratory):
            pairs = replace(standards, laboratory=known)
            carried = Assay(transfer(assay.bundle, pairs, rows_of(second, picked), name).bundle)
            results[what] = graph_results(carried, second)
        for what, found in results.items():
            errors[name][what] += list((found - truth)[test])
        width = carried.manifest.targets[0].half_width
        shares[name]["covered by our intervals"] += list(abs(found - truth)[test] <= width)
        outcomes = carried.measure_scans(second, [[row] for row in test])
        shares[name]["flagged"] += [bool(one.unusable or one.unfamiliar) for one in outcomes]


def main():
    folder = Path(os.environ["LACTOSCREEN_DATA"]) / "handhelds"
    first, *others = (
        read_scans(folder / f"{name}.CSV", folder / "References.csv", "absorbance")
        for name in ("Nirscan_nano", *AIMS)
    )
    seconds = dict(zip(AIMS, others, strict=True))
    known = np.flatnonzero(np.isfinite(first.columns.numbers("TS")))
    folds = [fold for seed in range(REPEATS) for fold in grouped_folds(known, seed=seed)]
    measure("known", first, seconds, [(known, None)])
    measure("new", first, seconds, within(known, folds))


def measure(samples, first, seconds, splits):
    errors, shares = ({name: defaultdict(list) for name in AIMS} for _ in range(2))
    for train, test in splits:
        one_split(first, seconds, train, test, errors, shares)
    for name, aim in AIMS.items():
        print(f"Measured: RMSE of total sugar on {name}, {samples} samples (aim {aim})")
        for what, found in errors[name].items():
            print(f"  {what:<36}{rmse(found):6.2f}")
        for what, found in shares[name].items():
            print(f"  {what:<36}{np.mean(found):6.1%}")


if __name__ == "__main__":
    main()
