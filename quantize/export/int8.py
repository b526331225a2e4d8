"""A float ONNX graph as an int8 one for onnxruntime on a CPU."""

import logging
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnxruntime import quantization

from quantize.export.layers import Kind, Op, trunk

_KINDS: dict[str, Kind] = {
    "Conv": "convolution",
    **dict.fromkeys(["Gemm", "MatMul"], "dense"),
    **dict.fromkeys(["Relu", "Clip", "Add", "MaxPool", "Concat"], "between"),
}


def to_int8(graph: bytes, calibration: NDArray[Any], *, keep_float: Collection[str] = ()) -> bytes:
    """Quantize the graph's trunk, per channel, with ranges from real training inputs.

    Pooling and heads stay float, as do the nodes named in `keep_float`.
    """
    model = onnx.load_from_string(graph)
    levels = _pixel_levels(model)
    exact = {
        name: [{"scale": np.array(1, np.float32), "zero_point": np.array(zero, np.uint8)}]
        for name, (_, zero) in levels.items()
    }
    model = quantized(
        model,
        calibration,
        trunk(onnx_ops(model), keep_float),
        activation_type=quantization.QuantType.QUInt8,
        # 7-bit weights: x86 without VNNI overflows on 8, and would miss the known answers.
        reduce_range=True,
        extra_options={"TensorQuantOverrides": exact},
    )
    _feed_pixels_directly(model, levels)
    return bytes(model.SerializeToString())


def onnx_ops(model: onnx.ModelProto) -> list[Op]:
    """The graph's nodes. Any without a name is given one, since layers are chosen by name."""
    constants = {initializer.name for initializer in model.graph.initializer} | {""}
    ops = []
    for node in model.graph.node:
        node.name = node.name or node.output[0]
        inputs = [name for name in node.input if name not in constants]
        ops.append(Op(node.name, _KINDS.get(node.op_type), inputs, node.output))
    return ops


def quantized(
    model: onnx.ModelProto, calibration: NDArray[Any], nodes: list[str], **options: Any
) -> onnx.ModelProto:
    """`model` with Q/DQ pairs about `nodes`. `options` are `quantize_static`'s."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        rows = _Rows(model.graph.input[0].name, calibration)
        logging.disable(logging.WARNING)  # it advises a preprocessing that the exporter has done
        try:
            quantization.quantize_static(
                source, target, rows, per_channel=True, nodes_to_quantize=nodes, **options
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(target)


class _Rows(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, rows: NDArray[Any]) -> None:
        step = max(1, 2**19 // rows[0].size)
        self._feeds = ({name: rows[start : start + step]} for start in range(0, len(rows), step))

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)


def _pixel_levels(model: onnx.ModelProto) -> dict[str, tuple[str, int]]:
    """A convolution's input that is uint8 pixels, only cast and shifted: (pixels, shift)."""
    first = next((node for node in model.graph.node if node.op_type == "Conv"), None)
    if not first or model.graph.input[0].type.tensor_type.elem_type != onnx.TensorProto.UINT8:
        return {}
    makers = {name: node for node in model.graph.node for name in node.output}
    name = first.input[0]
    node, zero = makers[name], 0
    constants = {initializer.name: initializer for initializer in model.graph.initializer}
    if node.op_type == "Sub" and node.input[1] in constants:
        values = numpy_helper.to_array(constants[node.input[1]])
        node, zero = makers[node.input[0]], values.item() if values.size == 1 else -1
    if node.op_type != "Cast" or zero not in range(256):
        return {}
    return {name: (node.input[0], int(zero))}


def _feed_pixels_directly(model: onnx.ModelProto, levels: dict[str, tuple[str, int]]) -> None:
    """Drop the round trip from uint8 to float and back, which costs as much as a small network."""
    pixels = {
        node.output[0]: levels[node.input[0]][0]
        for node in model.graph.node
        if node.op_type == "QuantizeLinear" and node.input[0] in levels
    }
    needed, kept = {output.name for output in model.graph.output}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            node.input[:] = [pixels.get(name, name) for name in node.input]
            needed.update(node.input)
            kept.append(node)
    constants = [constant for constant in model.graph.initializer if constant.name in needed]
    del model.graph.node[:], model.graph.initializer[:]
    model.graph.node.extend(reversed(kept))
    model.graph.initializer.extend(constants)
