"""450 spectra through GAF and encoder, beside pyts and PyTorch, on one thread.

Run: LACTOSCREEN_DATA=... python -m benchmarks.clusters_speed [BUNDLE]

Without a bundle of `--method gaf-convduc`, one is trained first. Our time includes the cluster
logits and the abnormal-milk screen, which the peers leave out.
"""

import os
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
from pyts.image import GramianAngularField
from scipy.signal import savgol_filter
from torch import nn

from edge.core.bundle import load_bundle
from edge.files.spectra import read_spectra
from edge.runtimes.trial import proven
from quantize.spectra.clusters.network import encoder
from tests.support.command import lactoscreen

SIDE, DIM = 40, 32


def paper_encoder():
    """The paper gives no widths. These, on its colour pictures, cost 16 of its 19 MFLOPs."""
    return nn.Sequential(
        nn.Conv2d(3, 32, 5, 2, 2), nn.ReLU(),
        nn.Conv2d(32, 64, 5, 2, 2), nn.ReLU(),
        nn.Conv2d(64, 128, 3, 2, 1), nn.ReLU(),
        nn.Flatten(), nn.Linear(128 * 5 * 5, DIM),
    )  # fmt: skip


def peer(network, colours, values):
    field = GramianAngularField(SIDE)

    @torch.inference_mode()
    def run():
        snv = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
        pictures = torch.from_numpy(field.transform(savgol_filter(snv, 25, 5, 1))).float()
        return network(pictures[:, None].expand(-1, colours, -1, -1))

    return run


def milliseconds(function):
    function()
    return 1e3 * min(timeit.repeat(function, number=1, repeat=9))


def trained(table):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "blends.bundle"
        options = ["--signal", "reflectance", "--method", "gaf-convduc", "--out", out]
        lactoscreen("train", "clusters", table, "--clusters", 9, *options, timeout_s=900)
        return load_bundle(out)


def main():
    torch.set_num_threads(1)
    table = Path(os.environ["LACTOSCREEN_DATA"]) / "lactose-free/blends.csv"
    bundle = load_bundle(sys.argv[1]) if sys.argv[1:] else trained(table)
    values = np.ascontiguousarray(read_spectra(table, "reflectance").values, dtype=np.float32)
    print(f"bundle: {len(bundle.content) / 1e6:.2f} MB (paper 12.7 MB; target under 1 MB)")
    peers = {
        "the paper's size of encoder": milliseconds(peer(paper_encoder().eval(), 3, values)),
        "our encoder": milliseconds(peer(encoder("conv", (1, SIDE, SIDE), DIM).eval(), 1, values)),
    }
    for graph in bundle.manifest.graphs:
        run = proven(bundle, graph, 1, None)
        ours = milliseconds(lambda run=run: run(values))
        print(f"{len(values)} spectra, {graph.precision}: {ours:.2f} ms (target 10x)")
        for name, theirs in peers.items():
            print(f"  pyts + PyTorch with {name:<28} {theirs:7.2f} ms: {theirs / ours:5.1f}x")


if __name__ == "__main__":
    main()
