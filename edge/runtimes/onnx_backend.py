"""onnxruntime on the CPU."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge.runtimes.backend import Run

_ERRORS_ONLY = 3


def open_graph(content: bytes, *, threads: int, cache_dir: Path | None) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ERRORS_ONLY
    # Threads may spin between a run's layers, but a unit is idle nearly all day.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    source, outputs = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    binding, lock = session.io_binding(), threading.Lock()
    row: Any = None
    answer: Any = None

    def run(rows: NDArray[Any]) -> NDArray[np.float32]:
        # A unit asks for one row at a time, and buffers bound once save a fifth of a small graph.
        nonlocal row, answer
        if row is not None and rows.shape == row.shape and rows.dtype is row.dtype:
            with lock:
                row[...] = rows
                session.run_with_iobinding(binding)
                result: NDArray[np.float32] = answer.copy()
            return result
        result = session.run(outputs, {source: rows})[0]
        with lock:
            if row is None and len(rows) == 1:
                first, answer = rows.copy(), result.copy()
                binding.bind_input(source, "cpu", 0, first.dtype, first.shape, first.ctypes.data)
                binding.bind_output(
                    *outputs, "cpu", 0, np.float32, answer.shape, answer.ctypes.data
                )
                row = first
        return result

    return run
