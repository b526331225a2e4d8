"""A torch module as an int8 TFLite graph, for LiteRT and tflite-runtime."""

import re
from collections.abc import Collection
from typing import Any

import litert_torch
import torch
from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe_manager
from ai_edge_quantizer.utils import qsv_utils
from ai_edge_quantizer.utils import tfl_flatbuffer_utils as flatbuffer
from numpy.typing import NDArray

from quantize.export.layers import Kind, Op, layers, trunk

_KINDS: dict[str, Kind] = {
    "CONV_2D": "convolution",
    "DEPTHWISE_CONV_2D": "convolution",
    "FULLY_CONNECTED": "dense",
    **dict.fromkeys(["ADD", "MAX_POOL_2D", "CONCATENATION", "PAD", "TRANSPOSE"], "between"),
}


class LiteConverter:
    """Converts and calibrates once. The graph takes what the module takes, and gives floats."""

    def __init__(self, module: torch.nn.Module, calibration: NDArray[Any]) -> None:
        litert_torch.config.show_progress = False
        converted = litert_torch.convert(module.eval(), (torch.tensor(calibration[:1]),))
        self._float = bytearray(converted.model_content())
        self._ops = _ops(flatbuffer.read_model(self._float))
        self.layers = layers(self._ops)
        # The whole range, as onnxruntime takes: the default, a moving average, clips rare texture.
        ranges = calibrator.Calibrator(self._float, qsv_update_func=qsv_utils.min_max_update)
        rows = [{"args_0": row[None]} for row in calibration]
        ranges.calibrate({"serving_default": rows}, self._recipe(()))
        self._ranges = ranges.get_model_qsvs()

    def to_int8(self, *, keep_float: Collection[str] = ()) -> bytes:
        recipe = self._recipe(keep_float).get_quantization_recipe()
        result = quantizer.Quantizer(bytearray(self._float), recipe).quantize(
            self._ranges, enable_progress_bar=False, enable_progress_report=False
        )
        return bytes(result.quantized_model)

    def _recipe(self, keep_float: Collection[str]) -> Any:
        recipe = recipe_manager.RecipeManager()
        scopes = "|".join(map(re.escape, trunk(self._ops, keep_float)))
        for operation in _KINDS:  # weights per channel, by default
            recipe.add_static_config(f"^(?:{scopes})$", qtyping.TFLOperationName(operation), 8, 8)
        return recipe


def _ops(model: Any) -> list[Op]:
    graph = model.subgraphs[0]
    ops, computed = [], set(graph.inputs)
    for op in graph.operators:
        name = flatbuffer.TFL_OP_CODE_TO_NAME.get(model.operatorCodes[op.opcodeIndex].builtinCode)
        inputs = [tensor for tensor in op.inputs if tensor in computed]
        ops.append(
            Op(flatbuffer.get_op_scope(op, graph.tensors), _KINDS.get(name), inputs, op.outputs)
        )
        computed.update(op.outputs)
    return ops
