"""The graph of a spectral calibration: preprocessing, regression and distances in a few nodes.

For one spectrum the time goes on the number of nodes, so whatever is linear is multiplied out.
"""

import numpy as np

from edge.core.reading import Floats
from quantize.export.graph import GraphBuilder
from quantize.spectra.screen import Screen
from quantize.spectra.views import LN10, Form, Linear, View


def screen_nodes(graph: GraphBuilder, screen: Screen) -> str:
    """The distances of the graph's input, (rows, distances)."""
    scores = graph.affine(_in_form(graph, screen.form), screen.projection, screen.offset)
    return graph.affine(graph.op("Mul", scores, scores), screen.sums)


def linear_nodes(graph: GraphBuilder, model: Linear) -> str:
    """The outputs of `model` for the graph's input."""
    total: str | Floats = model.offset
    for view, weights in model.terms.items():
        total = graph.affine(_in_view(graph, view), weights, total)
    return str(total)


def _in_form(graph: GraphBuilder, form: Form) -> str:
    if form.step == "log":
        return graph.op("Log", graph.op("Clip", graph.input, form.floor))
    return (
        graph.op("Exp", graph.op("Mul", graph.input, -LN10))
        if form.step == "power"
        else graph.input
    )


def _in_view(graph: GraphBuilder, view: View) -> str:
    rows = graph.op("Gather", _in_form(graph, view.form), view.channels.astype(np.int64), axis=1)
    return graph.snv(rows, view.mean)
