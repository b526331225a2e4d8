"""Small graphs and bundles for the runtimes' tests, and the stand-in for a Jetson."""

import os
import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import edge.runtimes
from edge.core.bundle import Bundle
from edge.core.manifest import Graph, Manifest, Quantity, SpectrumInput
from quantize.export.graph import GraphBuilder, run_graph
from tests.support.instruments import STANDINS

# A compact micrograph network on simulated milk, as `lactoscreen export` wrote it.
EXPORTED = Path(__file__).parents[1] / "fixtures/exported.bundle"
ROWS = np.random.default_rng(0).uniform(-1, 1, (12, 64)).astype(np.float32)


def small_network(gain=1.0, idle_layers=0):
    """A convolution and a head, from 64 channels to one number. `idle_layers` only cost time."""
    rng, graph = np.random.default_rng(1), GraphBuilder((64,))
    maps = graph.op("Reshape", graph.input, [-1, 1, 8, 8])
    maps = graph.op("Relu", graph.op("Conv", maps, rng.normal(size=(4, 1, 3, 3)), np.full(4, 0.1)))
    result = graph.affine(graph.op("Flatten", maps), gain * rng.normal(size=(144, 1)) / 12)
    idle = graph.op("Expand", result, [1, 100_000])
    for _ in range(idle_layers):
        idle = graph.op("Sin", idle)
    if idle_layers:
        result = graph.op(
            "Add", result, graph.op("Mul", graph.op("ReduceMean", idle, axes=[1]), 0.0)
        )
    return graph.finish(result)


def bundle_of(*graphs):
    """Each graph is (runtime, precision, content). The known answers are `small_network`'s."""
    manifest = Manifest(
        name="small",
        input=SpectrumInput(tuple(range(1000, 1064)), "absorbance"),
        targets=(Quantity("fat_pct", 0.2),),
        data="simulated",
    )
    described = [Graph(f"g{n}", *graph[:2], (0.1,)) for n, graph in enumerate(graphs)]
    files = {f"g{n}": graph[2] for n, graph in enumerate(graphs)}
    known = ROWS[:3]
    return Bundle.pack(
        replace(manifest, graphs=tuple(described)), files, known, run_graph(small_network(), known)
    )


def pretend_jetson(monkeypatch, folder, version="10.3.0"):
    """Put the stand-ins before any real library. Returns a count of the engines built so far."""
    builds = folder / "builds"
    builds.touch()
    monkeypatch.setenv("TENSORRT", version)
    monkeypatch.setenv("BUILDS", str(builds))
    monkeypatch.setenv("PYTHONPATH", str(STANDINS / "jetson"), prepend=os.pathsep)
    monkeypatch.syspath_prepend(STANDINS / "jetson")
    ours = ["edge.runtimes.tensorrt_backend", "edge.runtimes.tensorrt_build"]
    for name in ("tensorrt", "cuda", "cuda.cudart", "cuda.bindings", *ours):
        monkeypatch.setitem(sys.modules, name, None)  # so that undoing forgets the stand-in too
        del sys.modules[name]
    vars(edge.runtimes).pop("tensorrt_build", None)
    return lambda: len(builds.read_text().split())
