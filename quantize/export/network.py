"""A torch module as a float ONNX graph."""

import io
import tempfile
import warnings
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from numpy.typing import NDArray

OPSET = 17


def to_onnx(module: torch.nn.Module, example: NDArray[Any]) -> bytes:
    """The graph of `module` in evaluation mode, for any number of rows like `example`'s."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter warns of its age and of every shape that it takes as fixed. Its
        # successor is five times slower and writes no opset below 18.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (torch.tensor(example[:1]),),
            buffer,  # type: ignore[arg-type]
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {0: "rows"}, "output": {0: "rows"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return _folded(buffer.getvalue())


def _folded(graph: bytes) -> bytes:
    """Constants worked out and batch norms merged into their convolutions, in standard ONNX."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    del model.opset_import[:]  # onnxruntime lists every domain that it knows
    model.opset_import.append(onnx.helper.make_opsetid("", OPSET))
    return bytes(model.SerializeToString())
