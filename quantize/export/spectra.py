"""The graph of a spectral calibration: preprocessing, regression and distances in a few nodes.

For one spectrum the time goes on the number of nodes, so whatever is linear is multiplied out.
"""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import block_diag

from edge.core.reading import Floats
from quantize.data.splits import Indices
from quantize.export.graph import GraphBuilder
from quantize.spectra.screen import Screen
from quantize.spectra.views import LN10, Form, Linear, Model, Squares, View

_MOST_RUNS = 3


def screen_nodes(graph: GraphBuilder, screen: Screen) -> str:
    """The distances of the graph's input, (rows, distances)."""
    return _squares_nodes(graph, screen)


def linear_nodes(graph: GraphBuilder, model: Linear) -> str:
    """The outputs of `model` for the graph's input."""
    return _add_terms(graph, model.terms, model.offset)


def screened_nodes(graph: GraphBuilder, model: Model, screen: Screen) -> str:
    """The outputs of `model` and then the distances, which share their nodes with its squares."""
    far, outputs = screen, len(model.linear.offset)
    curve = model.squares or Squares(
        far.form, far.projection[:, :0], far.offset[:0], np.zeros((0, outputs))
    )
    both = Squares(
        far.form,
        np.hstack([curve.projection, far.projection]),
        np.concatenate([curve.offset, far.offset]),
        block_diag(curve.sums, far.sums),
    )
    widen = np.eye(outputs, both.sums.shape[1])
    terms = {view: weights @ widen for view, weights in model.linear.terms.items()}
    return _add_terms(graph, terms, _squares_nodes(graph, both, model.linear.offset @ widen))


def _squares_nodes(graph: GraphBuilder, squares: Squares, plus: Floats | None = None) -> str:
    scores = graph.affine(form_nodes(graph, squares.form), squares.projection, squares.offset)
    return graph.affine(graph.op("Mul", scores, scores), squares.sums, plus)


def _add_terms(graph: GraphBuilder, terms: Mapping[View, Floats], total: str | Floats) -> str:
    for view, weights in terms.items():
        rows = form_nodes(graph, view.form)
        if view.scatter == "none":
            # Weights of zero are quicker than gathering the channels.
            spread = np.eye(graph.row_shape[0])[:, view.channels]
            rows, weights = graph.op("Sub", rows, spread @ view.mean), spread @ weights
        elif len(view.channels) < graph.row_shape[0]:
            rows = _channel_nodes(graph, rows, view.channels)
        if view.scatter == "snv":
            # A row sums to zero, so the weights' mean, however large, would add only rounding.
            weights = weights - weights.mean(axis=0)
            rows = graph.snv(rows, view.mean)
        elif view.scatter == "msc":
            # Neither a row's level nor its slope, which is 1, can count once the weights are blind
            # to both. That spares the centring, and keeps rounding in the division from growing.
            fixed = np.column_stack([np.ones(len(view.slope)), view.slope])
            weights = weights - fixed @ np.linalg.lstsq(fixed, weights, rcond=None)[0]
            rows = graph.op("Div", rows, graph.affine(rows, view.slope[:, None]))
            rows = graph.op("Sub", rows, view.mean)
        total = graph.affine(rows, weights, total)
    return str(total)


def _channel_nodes(graph: GraphBuilder, rows: str, channels: Indices) -> str:
    """Gather copies a number at a time, so a few runs of channels are sliced instead."""
    runs = np.split(channels, np.flatnonzero(np.diff(channels) > 1) + 1)
    if len(runs) > _MOST_RUNS:
        return graph.op("Gather", rows, channels.astype(np.int64), axis=1)
    return graph.concat(*(graph.columns(rows, run[0], run[-1] + 1) for run in runs))


def form_nodes(graph: GraphBuilder, form: Form) -> str:
    """The graph's input in `form`."""
    if form.step == "log":
        return graph.op("Log", graph.op("Clip", graph.input, form.floor))
    if form.step == "power":
        return graph.op("Exp", graph.op("Mul", graph.input, -LN10))
    return graph.input
