"""The graph of a bundle that was carried to a second instrument."""

import numpy as np

from quantize.export.graph import GraphBuilder
from quantize.export.spectra import form_nodes, linear_nodes
from quantize.spectra.standardisation import Mapping, Update


def transferred_graph(model: bytes, mapping: Mapping, update: Update) -> bytes:
    """`model` on mapped scans. `update` has a column for each of its outputs."""
    graph = GraphBuilder((len(mapping.centre),))
    rows = graph.op("Sub", form_nodes(graph, mapping.second), mapping.centre)
    rows = graph.affine(rows, mapping.matrix, mapping.mean)
    if mapping.first.step == "log":
        rows = graph.op("Exp", rows)
    outputs = graph.op("Mul", graph.include(model, rows), update.slopes)
    if np.any(update.linear.offset):
        outputs = graph.op("Add", outputs, linear_nodes(graph, update.linear))
    return graph.finish(outputs)
