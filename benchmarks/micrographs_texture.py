"""`train micrographs`, with its default options, on measured pictures: is a dish of milk aged?

Run: LACTOSCREEN_DATA=... python -m benchmarks.micrographs_texture [SEED [FOLDER]]
FOLDER keeps the checkpoints, so that a second run is quick.
With six dishes, the six splits test each dish once, on a network trained on four others.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from quantize.export.graph import run_graph
from quantize.export.network_micrographs import calibration_rows, graphs_of
from quantize.micrographs.augment import Crops
from quantize.micrographs.dataset import gather
from quantize.micrographs.recipe import Recipe
from quantize.micrographs.source import read_fields
from quantize.micrographs.study import run_study
from quantize.micrographs.training import share_cores

CROPS_A_PICTURE = 10


def main(seed=0, folder=None):
    labels = Path(os.environ["LACTOSCREEN_DATA"], "dish-photos/labels.csv")
    data = gather(read_fields(labels, ["aged"], "dish"), ["aged"], 0.27)
    share_cores(Recipe())
    with tempfile.TemporaryDirectory() as scratch:
        study = run_study(data, Recipe(seed=int(seed)), Path(folder or scratch))
    rng, wrong, agreed = np.random.default_rng(0), {"float": [], "int8": []}, []
    for split, fit in zip(study.splits, study.fits, strict=True):
        graphs = graphs_of(fit.network, calibration_rows(data, split.train))
        crops = Crops(data).draw(np.repeat(split.test, CROPS_A_PICTURE), data.spec.side_px, rng)
        agreed += list(np.equal(*(run_graph(graph, crops)[:, :2].argmax(1) for graph in graphs)))
        for missed, graph in zip(wrong.values(), graphs, strict=True):
            called = run_graph(graph, data.prepared(split.test))[:, :2].argmax(1)
            missed += [
                data.fields[i].name for i in split.test[called != data.labels[split.test, 0]]
            ]
    print(f"Measured: {len(data.fields)} dish photos, each dish held out in turn")
    print(f"  epochs kept: {[fit.epochs for fit in study.fits]}")
    for name, missed in wrong.items():
        share = 1 - len(missed) / len(data.fields)
        print(f"  {name}: {share:.1%} right (peer 80 %, target 90 %); wrong: {', '.join(missed)}")
    print(f"  int8 agrees with float on {np.mean(agreed):.1%} of {len(agreed)} crops (target 99 %)")


if __name__ == "__main__":
    main(*sys.argv[1:])
