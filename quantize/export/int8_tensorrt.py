"""A float ONNX graph as the Q/DQ graph that TensorRT builds int8 kernels from."""

from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from edge.runtimes.backend import Run
from quantize.export.int8 import onnx_ops, quantized
from quantize.export.layers import layers


def to_tensorrt(
    graph: bytes, calibration: NDArray[Any], *, keep_float: Collection[str] = ()
) -> bytes:
    """Signed, symmetric int8 at each layer's inputs, with float biases, for one float row."""
    model = onnx.load_from_string(graph)
    # TensorRT moves no uint8 about, so pixels arrive as floats.
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    del model.graph.value_info[:]
    model = quantized(
        model,
        calibration.astype(np.float32),
        [name for name in layers(onnx_ops(model)) if name not in keep_float],
        extra_options={
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            "DedicatedQDQPair": True,
            "AddQDQPairToWeight": True,
            # TensorRT fuses what follows a layer into it, unless a pair stands in the way.
            "OpTypesToExcludeOutputQuantization": ["Conv", "Gemm", "MatMul"],
        },
    )
    del model.graph.value_info[:], model.opset_import[1:]
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.shape.dim[0].dim_value = 1
    return bytes(model.SerializeToString())


def run_as_written(graph: bytes) -> Run:
    """What a correct engine computes: every node in turn, fused into none of the CPU's kernels."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda rows: np.concatenate(
        [session.run(None, {name: row[None].astype(np.float32)})[0] for row in rows]
    )
