"""Simulated centrifuging and freezing, on unseen cows under unseen microscopes, beside the peers.

Run: python -m benchmarks.micrographs_simulated [FOLDER [ours|globules|resnet]...]
FOLDER keeps the pictures and checkpoints, so that a second run is quick.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import torch

from edge.sim.micrograph import random_microscope
from edge.sim.micrograph_study import TARGETS, write_study
from quantize.data.splits import grouped_folds
from quantize.export.network_micrographs import calibration_rows, graphs_of, run_fields
from quantize.micrographs.augment import Crops
from quantize.micrographs.dataset import gather
from quantize.micrographs.distributions import baseline_figures, measure_sizes
from quantize.micrographs.judging import answers
from quantize.micrographs.recipe import Recipe
from quantize.micrographs.source import read_fields
from quantize.micrographs.study import fit_taught
from quantize.micrographs.training import has_bfloat16

TILE_PX = 152  # four by four of them are a field
PEER = Recipe("resnet18", pretrained=("resnet18",), learning_rate=1e-3, epoch_crops=768)
GLOBULE_FIELDS = 320  # outlining is slow


def fields(folder, cows, microscopes):
    if not (table := folder / "labels.csv").exists():
        write_study(folder, cows, [random_microscope(seed) for seed in microscopes])
    return read_fields(table, TARGETS, "cow")


def every(data):
    return np.arange(len(data.fields))


def show(name, data, outputs):
    each = [answers(data, every(data), outputs, target) for target in range(len(TARGETS))]
    cells = [f"{part.har():6.1%} {part.in_sets(5).har():6.1%}" for part in each]
    print(f"{name:44}", *cells, sep="   ", flush=True)


def trained(data, recipe, folder):
    recipe, began = recipe.settled(data.spec.side_px, len(data.fields)), time.process_time()
    network = fit_taught(data, recipe, every(data), None, folder).network
    crops = 64 * sum(map(recipe.steps, range(recipe.max_epochs)))
    spent = time.process_time() - began
    print(
        f"({recipe.arch}: {crops:,} crops of {recipe.crop_px} px, {spent:.0f} s of CPU)", flush=True
    )
    return network


def ours(train, test, folder):
    network = trained(train, Recipe(), folder)
    graphs = graphs_of(network, calibration_rows(train, every(train)))
    exact, rounded = (run_fields(graph, test, every(test)) for graph in graphs)
    show("compact, float", test, exact)
    show("compact, int8", test, rounded)


def resnet(train, test, folder):
    """It trains on small crops, as ours does, and sees a field as tiles of that size."""
    tiles = replace(train, spec=msgspec.structs.replace(train.spec, side_px=TILE_PX))
    network = trained(tiles, PEER, folder)

    bfloat16 = has_bfloat16(torch.device("cpu"))

    def features(field):
        cut = torch.from_numpy(field).reshape(4, TILE_PX, 4, TILE_PX).transpose(1, 2)
        with torch.no_grad(), torch.autocast("cpu", enabled=bfloat16):
            return network.backbone(cut.flatten(0, 1)).float().mean(0)

    seen = torch.stack([features(test.prepared([row])) for row in every(test)])
    show("ResNet-18, fine-tuned", test, network.outputs(seen).detach().numpy())
    crops, rng, rows = Crops(train), np.random.default_rng(0), every(train)[::2]
    known = [features(crops.draw(np.array([row]), 4 * TILE_PX, rng)) for row in rows]
    network.refit_head(torch.stack(known), torch.from_numpy(train.labels[rows]), len(rows))
    show("ResNet-18, its head refitted as ours is", test, network.outputs(seen).detach().numpy())


def globules(train, test, folder):
    """As in the paper, each microscope is tested in turn. These see only the test set."""
    some = gather(test.fields[:GLOBULE_FIELDS], TARGETS, 0.27)
    folds = grouped_folds([field.micrograph.serial for field in some.fields])
    sizes = measure_sizes(some)
    each = [baseline_figures(some, sizes, target, folds) for target in range(len(TARGETS))]
    for method in each[0]:
        print(f"{'globules, ' + method:44}", *(f"{one[method]:13.1%}" for one in each), sep="   ")


def main(folder, parts):
    train = gather(fields(folder / "train", range(64), range(1, 5)), TARGETS, 0.27)
    test = gather(fields(folder / "test", range(1000, 1096), range(11, 15)), TARGETS, 0.27)
    test = replace(test, spec=train.spec)  # nothing is learnt from the unseen microscopes
    print("Simulated: 64 cows and 4 microscopes to train, 96 and 4 others to test")
    print("Target: HAR₅ within 1 point of ResNet-18's or above; int8 within 1 point of float")
    print(f"{'HAR and HAR₅':44}", *(f"{name:>13}" for name in TARGETS), sep="   ")
    for part in (ours, globules, resnet):
        if part.__name__ in parts or not parts:
            part(train, test, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch), sys.argv[2:])
