"""A small builder of ONNX graphs with the one signature that bundles use."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import compose, helper, numpy_helper

OPSET = 17
_IR_VERSION = 8  # the oldest that holds this opset, so that every supported runtime reads it


class GraphBuilder:
    """Nodes are added in order; each method returns the name of its result.

    A node or constant that is asked for twice is made once.

    >>> graph = GraphBuilder((3,))
    >>> model = graph.finish(graph.affine(graph.snv(graph.input), np.ones((3, 1))))
    """

    def __init__(self, row_shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> None:
        self.input = "rows"
        self.row_shape = row_shape
        self._input_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._known: dict[object, str] = {}

    def op(self, op_type: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Any operator. An input that is not a name becomes a constant, float32 if a float."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        key = repr((op_type, names, attributes))
        if key not in self._known:
            self._known[key] = output = f"{op_type}_{len(self._nodes)}"
            self._nodes.append(helper.make_node(op_type, names, [output], **attributes))
        return self._known[key]

    def affine(self, rows: str, weights: ArrayLike, offset: str | ArrayLike | None = None) -> str:
        """`rows @ weights + offset`, with weights of (inputs, outputs)."""
        return self.op("Gemm", rows, weights, *([] if offset is None else [offset]))

    def snv(self, rows: str, less: NDArray[Any] | None = None) -> str:
        """Each row to mean 0 and population SD 1, then `less` a value for each channel."""
        shift = np.zeros(self.row_shape[-1]) if less is None else -less
        return self.op("LayerNormalization", rows, np.ones(len(shift)), shift, epsilon=1e-20)

    def columns(self, rows: str, start: int, stop: int) -> str:
        return self.op("Slice", rows, *np.array([[start], [stop], [1]], dtype=np.int64))

    def concat(self, *blocks: str) -> str:
        return blocks[0] if len(blocks) == 1 else self.op("Concat", *blocks, axis=1)

    def include(self, model: bytes, rows: str) -> str:
        """Feed `rows` to another model of one input and one output."""
        prefix = f"part{len(self._nodes)}_"
        graph = compose.add_prefix_graph(onnx.load_from_string(model).graph, prefix)
        self._nodes.append(helper.make_node("Identity", [rows], [graph.input[0].name]))
        self._nodes.extend(graph.node)
        self._constants.extend(graph.initializer)
        return str(graph.output[0].name)

    def finish(self, output: str) -> bytes:
        """The model whose result is `output`, of (rows, columns)."""
        graph = helper.make_graph(
            self._nodes,
            "assay",
            [helper.make_tensor_value_info(self.input, self._input_type, ["n", *self.row_shape])],
            [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, ["n", None])],
            self._constants,
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION
        )
        onnx.checker.check_model(model)
        content: bytes = model.SerializeToString()
        return content

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self._known:
            self._known[key] = name = f"constant_{len(self._constants)}"
            self._constants.append(numpy_helper.from_array(array, name))
        return self._known[key]


def run_graph(model: bytes, rows: NDArray[Any]) -> NDArray[np.float32]:
    """The output of an ONNX model for `rows`. Floats of any width are fed as float32."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    rows = rows.astype(np.float32, copy=False) if rows.dtype.kind == "f" else rows
    output: NDArray[np.float32] = session.run(None, {session.get_inputs()[0].name: rows})[0]
    return output
