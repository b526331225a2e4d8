"""The bundle of a clustering."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from edge.core.bundle import Bundle
from edge.core.manifest import Graph, Manifest
from edge.core.reading import Floats
from quantize.data.splits import Indices
from quantize.export.graph import GraphBuilder, run_graph
from quantize.export.spectra import linear_nodes, screen_nodes
from quantize.export.write import make_bundle, synthetic_rows
from quantize.spectra.screen import Screen
from quantize.spectra.views import Linear

if TYPE_CHECKING:
    from quantize.spectra.clusters.pictured import Network

MOST_INT8_LOSS = 0.01


def plain_graph(model: Linear, members: list[list[int]], screen: Screen) -> bytes:
    """`members` lists the clusters of each class, whose logit is the largest of theirs."""
    graph = GraphBuilder((len(screen.projection),))
    logits = linear_nodes(graph, model)
    if (widest := max(map(len, members))) > 1:
        table = np.array([np.resize(own, widest) for own in members], dtype=np.int64)
        logits = graph.op("Gather", logits, table, axis=1)
        logits = graph.op("ReduceMax", logits, axes=[2], keepdims=0)
    return graph.finish(graph.concat(logits, screen_nodes(graph, screen)))


def network_graphs(network: "Network", values: Floats) -> tuple[bytes, bytes | None]:
    """The float graph and, where the encoder has convolutions, the int8 one."""
    from quantize.export.int8 import to_int8
    from quantize.export.network import to_onnx

    rows = values.astype(np.float32)
    graph = to_onnx(network.module, rows)
    return graph, to_int8(graph, rows) if network.options["kind"] == "conv" else None


def assigned(graph: bytes, values: Floats, classes: int) -> Indices:
    labels: Indices = run_graph(graph, values)[:, :classes].argmax(axis=1)
    return labels


def cluster_bundle(manifest: Manifest, graph: bytes, int8: bytes | None, values: Floats) -> Bundle:
    """Known answers may be missed by a share of each column's reach over the training scans."""
    outputs = run_graph(graph, values)
    allowed = 1e-3 * np.maximum(1, np.abs(outputs).max(axis=0))
    known = synthetic_rows(values)
    bundle = make_bundle(manifest, graph, known, tolerance=allowed.tolist())
    if int8 is None:
        return bundle
    rows = np.vstack([known, values])
    allowed += 1.5 * np.abs(run_graph(int8, rows) - run_graph(graph, rows)).max(axis=0)
    described = Graph("graphs/int8.onnx", "onnxruntime", "int8", tuple(allowed.tolist()))
    # Where nothing is timed, as in `screen`, the first graph is used.
    manifest = replace(bundle.manifest, graphs=(described, *bundle.manifest.graphs))
    return Bundle.pack(manifest, {**bundle.files(), described.file: int8}, *bundle.known())
