"""Measured raw milk, weeks 1-4 to weeks 5-6: errors, intervals, the screen and `adjust`.

Run: LACTOSCREEN_DATA=... python -m benchmarks.spectra
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.spectra_peers import RECIPES, TunedPls
from edge.core.bundle import load_bundle
from edge.files.spectra import read_spectra
from edge.screening.assay import Assay
from quantize.data.metrics import Predictions, rmse
from quantize.upkeep.adjustment import correct
from tests.support.raw_milk import TARGETS, later_weeks, other_shapes, train
from tests.support.spectra_sets import outcomes

DRAWS = 200
FIVE = 5


def show(what, figures, form="{:.3f}"):
    print(f"  {what:<52}" + "".join(f"{form.format(figure):>12}" for figure in figures))


def accuracy(data, assay, later, results):
    earlier = read_spectra(data / "raw-milk/weeks1-4.csv", "transmittance")
    errors = np.array([results[name] - later.columns.numbers(name) for name in TARGETS])
    widths = np.array([target.half_width for target in assay.manifest.targets])
    show("RMSEP, ours", map(rmse, errors))
    show("RMSEP, the aim", (0.085, 0.058, 0.090))
    for what, recipes in ("absorbance + SNV PLS", 1), ("best of six recipes", 6):
        chosen, cows = list(RECIPES.values())[:recipes], earlier.columns.text("cow")
        peers = [
            TunedPls(chosen, earlier.values, earlier.columns.numbers(name), cows)
            for name in TARGETS
        ]
        misses = [
            peer.predict(later.values) - later.columns.numbers(name)
            for peer, name in zip(peers, TARGETS, strict=True)
        ]
        show(f"RMSEP, {what}", map(rmse, misses))
        covered = [np.mean(abs(e) <= p.half_width) for e, p in zip(misses, peers, strict=True)]
        show("  coverage of its by-cow residuals", covered, "{:.1%}")
    show("Coverage, ours (aim 90-99 %)", np.mean(abs(errors) <= widths[:, None], 1), "{:.1%}")
    show("Half-width", widths)
    show("Half-width over RMSEP (aim under 3)", widths / list(map(rmse, errors)), "{:.2f}")
    for week in (5, 6):
        show(f"Bias in week {week}", errors[:, later.columns.numbers("week") == week].mean(axis=1))
    wild = abs(errors) > 3 * widths[:, None]
    show("Samples off by over three half-widths", wild.sum(axis=1), "{}")
    show("RMSEP without them", [rmse(e[~out]) for e, out in zip(errors, wild, strict=True)])


def adjusting(assay, later, results):
    """Each week is corrected from five of its samples, and judged on the others."""
    rng, weeks = np.random.default_rng(0), later.columns.numbers("week")
    rows = [np.flatnonzero(weeks == week) for week in (5, 6)]
    figures = np.zeros((DRAWS + 1, 2, len(TARGETS)))
    for draw in range(DRAWS + 1):
        orders = [rng.permutation(week) if draw else week for week in rows]
        for column, target in enumerate(assay.manifest.targets):
            ours, truth = results[target.name], later.columns.numbers(target.name)
            errors, covered = [], []
            for five, rest in (np.split(order, [FIVE]) for order in orders):
                new = correct(target, Predictions("", five, truth[five], ours[five])).target
                errors.append(new.slope * ours[rest] + new.offset - truth[rest])
                covered.append(abs(errors[-1]) <= new.half_width)
            figures[draw, :, column] = rmse(np.hstack(errors)), np.hstack(covered).mean()
    show("RMSEP after adjust on each week's first five", figures[0, 0])
    show(f"  on any five, mean of {DRAWS} draws (aim: lactose 0.080)", figures[1:, 0].mean(axis=0))
    show("  coverage", figures[1:, 1].mean(axis=0), "{:.1%}")


def screening(data, assay, later):
    def flagged(values):
        found = outcomes(assay, replace(later, values=values))
        return [np.mean([bool(one.unusable or one.unfamiliar) for one in found])]

    show("Flagged: sound milk (aim at most 5 %)", flagged(later.values), "{:.1%}")
    for name, shape in other_shapes(data, later).items():
        mixed = 0.9 * later.values + 0.1 * shape
        show(f"Flagged: 10 % {name} (aim 95 %)", flagged(mixed), "{:.1%}")


def main():
    data = Path(os.environ["LACTOSCREEN_DATA"])
    with tempfile.TemporaryDirectory() as folder:
        train(data, Path(folder) / "raw.bundle")
        assay = Assay(load_bundle(Path(folder) / "raw.bundle"))
    later = later_weeks(data)
    found = outcomes(assay, later)
    results = {name: np.array([one.findings[name].value for one in found]) for name in TARGETS}
    show(f"Measured, {len(found)} milkings", TARGETS, "{}")
    accuracy(data, assay, later, results)
    adjusting(assay, later, results)
    screening(data, assay, later)


if __name__ == "__main__":
    main()
