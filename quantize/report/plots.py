"""The plots that reports share. Series differ in marker or dash as well as in colour."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from edge.core.manifest import Distance
from edge.core.reading import Floats
from quantize.data.metrics import Predictions
from quantize.data.splits import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, ACCENT, FAINT = "#0072b2", "#d55e00", "#888888"
_MAX_LINES = 120
_MAX_LEGEND = 12


def new_figure(columns: int = 1, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """An empty figure as wide as a report, and its axes row by row."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams["text.parse_math"] = False  # users' names may hold dollar signs
    figure = Figure(figsize=(9, 3.5 * rows), dpi=100, layout="tight")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def agreement_plot(predictions: Predictions) -> Figure:
    """Predicted against known, and the errors in the order of the samples."""
    figure, (left, right) = new_figure(2)
    dots: dict[str, Any] = {"ls": "", "marker": "o", "ms": 3.5, "alpha": 0.6, "color": INK}
    left.plot(predictions.truth, predictions.predicted, **dots)
    middle = float(np.mean(predictions.truth))
    left.axline((middle, middle), slope=1, color=FAINT, lw=1)
    left.set(xlabel=f"Known {predictions.name}", ylabel="Predicted")
    right.plot(np.arange(len(predictions.truth)) + 1, predictions.errors, **dots)
    right.axhline(0, color=FAINT, lw=1)
    if predictions.half_width is not None:
        for side in (-1, 1):
            right.axhline(side * float(np.mean(predictions.half_width)), color=ACCENT, ls="--")
    right.set(xlabel="Sample, in order", ylabel="Predicted less known")
    return figure


def scores_plot(
    points: Floats, labels: Labels | None = None, axis_names: tuple[str, str] = ("PC 1", "PC 2")
) -> Figure:
    """Points of (n, 2), marked by label, or shaded by it where labels are many numbers."""
    figure, (ax,) = new_figure()
    named = np.zeros(len(points)) if labels is None else np.asarray(labels)
    kinds = np.unique(named)
    if len(kinds) > _MAX_LEGEND and named.dtype.kind in "fiu":
        figure.colorbar(ax.scatter(points[:, 0], points[:, 1], c=named, s=16))
    else:
        for kind, marker in zip(kinds, cycle("os^vDP*X<>"), strict=False):
            x, y = points[named == kind, :2].T
            ax.scatter(x, y, marker=marker, s=16, alpha=0.75, label=str(kind))
        _legend(ax, len(kinds))
    ax.set(xlabel=axis_names[0], ylabel=axis_names[1])
    return figure


def lines_plot(
    x: ArrayLike, rows: Floats, x_name: str, y_name: str, labels: Labels | None = None
) -> Figure:
    """A line for each row, named by `labels`. Of many unnamed rows, an even selection."""
    figure, (ax,) = new_figure()
    if labels is None:
        ax.plot(x, rows[:: len(rows) // _MAX_LINES + 1].T, color=INK, lw=0.6, alpha=0.35)
    else:
        for row, label, dash in zip(rows, labels, cycle(["-", "--", ":", "-."]), strict=False):
            ax.plot(x, row, ls=dash, label=str(label))
        _legend(ax, len(rows))
    ax.set(xlabel=x_name, ylabel=y_name)
    return figure


def distances_plot(rows: Floats, distances: Sequence[Distance]) -> Figure:
    """A histogram of each column of `rows`, as a multiple of that distance's limit."""
    figure, axes = new_figure(len(distances))
    figure.set_figheight(2.4)
    for ax, column, distance in zip(axes, rows.T, distances, strict=True):
        times = np.log10(np.clip(column / distance.refer_above, 1e-3, 1e2))
        ax.hist(times, np.linspace(-3, 2, 41).tolist(), color=INK)
        ax.axvline(0, color=ACCENT, ls="--")
        ax.set_xticks([-2, -1, 0, 1], ["0.01", "0.1", "1", "10"])
        ax.set(xlabel=f"{distance.name}, times its limit")
    axes[0].set(ylabel="Scans")
    return figure


def _legend(ax: Axes, entries: int) -> None:
    if 1 < entries <= _MAX_LEGEND:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
