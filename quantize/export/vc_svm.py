"""The graph of a VC-SVM."""

import numpy as np

from quantize.export.graph import GraphBuilder
from quantize.export.spectra import linear_nodes
from quantize.spectra.vc_svm import VcSvm


def vc_svm_nodes(graph: GraphBuilder, model: VcSvm) -> str:
    """The logits for the graph's input, (rows, classes)."""
    features = linear_nodes(graph, model.components)
    if model.support is not None:
        gaps = graph.op("Sub", graph.op("Unsqueeze", features, np.array([1])), model.support)
        squares = graph.op("ReduceSumSquare", gaps, axes=[2], keepdims=0)
        features = graph.op("Exp", graph.op("Mul", squares, -model.gamma))
    margins = graph.affine(features, model.weights, model.offsets)
    return graph.affine(graph.op("Tanh", margins), model.votes)
