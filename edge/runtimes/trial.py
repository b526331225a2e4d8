"""Trying one graph on this machine: are its answers the known ones, and how fast does it run?"""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.core.bundle import Bundle
from edge.core.errors import DeviceError
from edge.core.manifest import Graph
from edge.runtimes.backend import Run, backend, installation

_LEAST_RUNS, _MOST_RUNS = 3, 20
_TIMING_S = 0.05


def proven(bundle: Bundle, graph: Graph, threads: int, cache_dir: Path | None) -> Run:
    """The graph, loaded. Raises `DeviceError`, saying why, unless it gives the known answers."""
    if installation(graph.runtime) is None:
        raise DeviceError("its runtime is not installed")
    content, (inputs, answers) = bundle.read(graph.file), bundle.known()
    try:
        run = backend(graph.runtime)(content, threads=threads, cache_dir=cache_dir)
        found = np.concatenate([run(row[None]) for row in inputs])
        if found.shape != answers.shape:
            raise DeviceError(f"it gives {found.shape[1:]} values a row, not {answers.shape[1:]}")
        misses = np.abs(found - answers)
        if not (misses <= graph.tolerance).all():
            raise DeviceError(f"it misses the known answers by up to {misses.max():.3g}")
    except DeviceError:
        raise
    except Exception as error:  # tflite-runtime beside NumPy 2, for one, fails in several ways
        raise DeviceError(f"it does not run ({' '.join(str(error).split())})") from error
    return run


def milliseconds(run: Run, row: NDArray[Any]) -> float:
    """For one row: the best of some runs, since whatever else the machine does only adds."""
    rows, times = row[None], list[float]()
    while len(times) < _LEAST_RUNS or (len(times) < _MOST_RUNS and sum(times) < _TIMING_S):
        start = time.perf_counter()
        run(rows)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def graph_name(graph: Graph) -> str:
    return f"{graph.runtime} {graph.precision}"
