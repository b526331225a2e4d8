"""What every runtime offers: a graph's file in, a function from rows to rows out."""

import importlib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

# Takes any number of rows, from any thread, and returns a new (rows, columns) array.
Run = Callable[[NDArray[Any]], NDArray[np.float32]]


class Backend(Protocol):
    def __call__(self, content: bytes, *, threads: int, cache_dir: Path | None) -> Run:
        """Load a graph. A runtime may fail with any exception, at import too."""


class _Runtime(NamedTuple):
    module: str
    packages: tuple[str, ...]


_RUNTIMES = {
    "onnxruntime": _Runtime("edge.runtimes.onnx_backend", ("onnxruntime",)),
    "litert": _Runtime("edge.runtimes.litert_backend", ("ai_edge_litert", "tflite_runtime")),
    "tensorrt": _Runtime("edge.runtimes.tensorrt_backend", ("tensorrt",)),
}


def backend(runtime: str) -> Backend:
    """Imported only now: each runtime costs start-up time and memory."""
    open_graph: Backend = importlib.import_module(_RUNTIMES[runtime].module).open_graph
    return open_graph


def installation(runtime: str) -> str | None:
    """Text that changes when the runtime is updated, found without importing it; None if absent."""
    for package in _RUNTIMES[runtime].packages:
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            return f"{spec.origin} {Path(spec.origin).stat().st_mtime_ns}"
    return None
