"""LiteRT, or the older tflite-runtime, on the CPU. A graph takes one row and answers in floats."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.runtimes.backend import Run

try:
    from ai_edge_litert.interpreter import Interpreter
except ImportError:
    from tflite_runtime.interpreter import Interpreter  # type: ignore[no-redef, unused-ignore]


def open_graph(content: bytes, *, threads: int, cache_dir: Path | None) -> Run:
    untyped: Any = Interpreter
    interpreter = untyped(model_content=content, num_threads=threads)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    lock = threading.Lock()

    def run(rows: NDArray[Any]) -> NDArray[np.float32]:
        answers = np.empty((len(rows), result["shape"][1]), np.float32)
        with lock:
            for row, answer in zip(rows, answers, strict=True):
                interpreter.set_tensor(source["index"], np.asarray(row[None], source["dtype"], "C"))
                interpreter.invoke()
                answer[:] = interpreter.get_tensor(result["index"])[0]
        return answers

    return run
