"""Choosing which of a bundle's graphs to run on this machine."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge.core.bundle import Bundle
from edge.core.errors import DeviceError
from edge.core.manifest import Graph


@dataclass(frozen=True)
class Runner:
    """A graph that reproduced its bundle's known answers here, and why it was chosen."""

    graph: Graph
    run: Callable[[NDArray[Any]], NDArray[np.float32]]
    why: str


def choose_runner(bundle: Bundle, *, cache_dir: Path | None = None) -> Runner:
    """Raise `DeviceError` if no graph reproduces the bundle's known answers on this machine."""
    inputs, answers = bundle.known()
    for graph in bundle.manifest.graphs:
        if graph.runtime == "onnxruntime":
            run = _open(bundle.read(graph.file))
            if (np.abs(run(inputs) - answers) <= graph.tolerance).all():
                return Runner(graph, run, "the first graph that gave the known answers")
    raise DeviceError(f"no graph of bundle {bundle.manifest.name} gives its known answers here")


def _open(model: bytes) -> Callable[[NDArray[Any]], NDArray[np.float32]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name, outputs = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    return lambda rows: session.run(outputs, {name: rows})[0]
