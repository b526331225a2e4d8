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

_BETWEEN_CONVOLUTIONS = {"Relu", "Clip", "Add", "MaxPool", "Concat"}


def to_int8(graph: bytes, calibration: NDArray[Any], *, keep_float: Collection[str] = ()) -> bytes:
    """Quantize the convolutions, per channel, with ranges from real training inputs.

    Pooling and heads stay float, as do the nodes named in `keep_float`.
    """
    model = onnx.load_from_string(graph)
    levels = _pixel_levels(model)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        logging.disable(logging.WARNING)  # it advises a preprocessing that the exporter has done
        try:
            quantization.quantize_static(
                source,
                target,
                _Rows(model.graph.input[0].name, calibration),
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
                # 7-bit weights: x86 without VNNI overflows on 8, and would miss the known answers.
                reduce_range=True,
                nodes_to_quantize=_trunk(model, keep_float),
                extra_options={
                    "TensorQuantOverrides": {
                        name: [
                            {
                                "scale": np.array(1, np.float32),
                                "zero_point": np.array(zero, np.uint8),
                            }
                        ]
                        for name, (_, zero) in levels.items()
                    },
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load(target)
    _feed_pixels_directly(model, levels)
    return bytes(model.SerializeToString())


class _Rows(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, rows: NDArray[Any]) -> None:
        step = max(1, 2**19 // rows[0].size)
        self._feeds = ({name: rows[start : start + step]} for start in range(0, len(rows), step))

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)


def _trunk(model: onnx.ModelProto, keep_float: Collection[str]) -> list[str]:
    """The convolutions, and the simple nodes that take nothing but their results."""
    names, tensors = [], {initializer.name for initializer in model.graph.initializer}
    for node in model.graph.node:
        follows = node.op_type in _BETWEEN_CONVOLUTIONS and tensors.issuperset(node.input)
        if node.name not in keep_float and (node.op_type == "Conv" or follows):
            names.append(node.name)
            tensors.update(node.output)
    return names


def _pixel_levels(model: onnx.ModelProto) -> dict[str, tuple[str, int]]:
    """A convolution's input that is only uint8 pixels, cast and shifted: (the pixels, the shift)."""
    if model.graph.input[0].type.tensor_type.elem_type != onnx.TensorProto.UINT8:
        return {}
    makers = {name: node for node in model.graph.node for name in node.output}
    name = next(node for node in model.graph.node if node.op_type == "Conv").input[0]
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
