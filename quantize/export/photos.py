"""The graph and bundle of a photo calibration."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, parser

from edge.core.bundle import Bundle
from edge.core.manifest import Manifest
from edge.core.reading import Floats
from quantize.export.graph import OPSET, GraphBuilder
from quantize.export.write import check_agreement, make_bundle, synthetic_rows
from quantize.photos.calibration import Fitted
from quantize.photos.models import INT8_STEP, Kernels, Linear, Model, Neighbours

_ZERO = np.uint8(128)  # unsigned on both sides, since x86 without VNNI overflows on mixed signs
_TOLERANCE = 0.01  # of the spread of a column


def photo_bundle(manifest: Manifest, fitted: Fitted, features: Floats) -> Bundle:
    """Raises `LactoscreenError` unless the graph agrees with `fitted` on these training rows."""
    graph = GraphBuilder(features.shape[1:])
    scaled = graph.op(
        "Mul", graph.op("Sub", graph.input, fitted.scaling.mean), fitted.scaling.scale
    )
    model = graph.finish(
        graph.concat(_nodes(graph, scaled, fitted.model), _nodes(graph, scaled, fitted.screen))
    )
    some = features[:: len(features) // 200 + 1]
    expected = fitted.outputs(some)
    tolerance = _TOLERANCE * expected.std(axis=0) + 1e-4 * (1 + np.abs(expected).max(axis=0))
    check_agreement(model, some, expected, tolerance)
    return make_bundle(
        manifest,
        model,
        synthetic_rows(features),
        tolerance=tolerance.tolist(),
        precision="int8" if isinstance(fitted.model, Kernels | Neighbours) else "float32",
    )


def _nodes(graph: GraphBuilder, scaled: str, model: Model) -> str:
    if isinstance(model, Linear):
        return graph.affine(scaled, model.weights, model.offset)
    if isinstance(model, Kernels):
        used = np.flatnonzero(model.rates.any(axis=0)).tolist()
        distances = _distances(graph, scaled, model.centres, [model.blocks[k] for k in used])
        # A wide kernel is near 1 and has large weights, so float32 holds only its distance from 1.
        kernels = _expm1(graph, graph.op("MatMul", -model.rates[:, used], distances))
        offset = model.offset + model.weights.sum(axis=0)
        outputs = graph.affine(graph.op("Flatten", kernels), model.weights, offset)
        if model.votes is None:
            return outputs
        return graph.affine(graph.op("Tanh", outputs), model.votes)
    if isinstance(model, Neighbours):
        distances = graph.op("Flatten", _distances(graph, scaled, model.centres, [slice(None)]))
        nearest = graph.include(_smallest(model.count), distances)
        return graph.op(
            "ReduceMean", graph.op("Gather", model.wanted, nearest), axes=[1], keepdims=0
        )
    mapped = _nodes(graph, scaled, model.linear)
    return graph.affine(graph.op("Mul", mapped, mapped), model.sums)


def _expm1(graph: GraphBuilder, values: str) -> str:
    wide, one = (graph.op("Cast", x, to=TensorProto.DOUBLE) for x in (values, 1.0))
    return graph.op("Cast", graph.op("Sub", graph.op("Exp", wide), one), to=TensorProto.FLOAT)


def _distances(
    graph: GraphBuilder, scaled: str, centres: NDArray[np.int8], blocks: Sequence[slice]
) -> str:
    """(rows, blocks, centres) of squared distances, from 8-bit products."""
    levels = graph.op("QuantizeLinear", graph.op("Unsqueeze", scaled, [1]), INT8_STEP, _ZERO)
    parts = []
    for block in blocks:
        own = graph.op("Gather", levels, np.arange(centres.shape[1])[block], axis=2)
        stored = centres[:, block].astype(np.int32)
        products = graph.op("MatMulInteger", own, (stored.T + 128).astype(np.uint8), _ZERO, _ZERO)
        length = graph.op(
            "ReduceSumSquare", graph.op("DequantizeLinear", own, 1.0, _ZERO), axes=[2]
        )
        across = graph.op("Mul", graph.op("Cast", products, to=TensorProto.FLOAT), -2.0)
        parts.append(graph.op("Sum", across, length, np.square(stored).sum(axis=1, dtype=float)))
    return graph.concat(*parts)


def _smallest(count: int) -> bytes:
    """Where each row's `count` smallest values are. The builder's nodes have only one result."""
    model = parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : {OPSET}]>
        smallest (float[n, m] rows) => (int64[n, k] places) <int64[1] count = {{{count}}}>
        {{ values, places = TopK <largest = 0> (rows, count) }}"""
    )
    return bytes(model.SerializeToString())
