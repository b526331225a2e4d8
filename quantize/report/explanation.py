"""The report of `explain`. Red speaks for a class and blue against it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.core.manifest import Manifest
from edge.core.reading import Floats
from quantize.report.page import Report
from quantize.report.plots import INK, new_figure
from quantize.upkeep.explain import Explanation, Maps

_CLOSE_UP_PX = 128


def explanation_report(
    manifest: Manifest, names: Sequence[str], explanations: Sequence[Explanation]
) -> Report:
    report = Report(f"What {manifest.name} looks at", manifest)
    report.text(
        "Red speaks for the class and blue against it. Evidence should be spread through the milk:"
        " a network that fixes on dust, a corner or the lighting has learnt the microscope."
    )
    for explanation in explanations:
        report.heading(explanation.title)
        for name, maps in zip(names, explanation.maps, strict=False):
            _maps(report, name, maps)
        _spectrum(report, explanation, len(names))
        _points(report, explanation)
    return report


def _maps(report: Report, name: str, maps: Maps) -> None:
    figure, (activation, gradient, close) = new_figure(3)
    top, left = (max(0, n - _CLOSE_UP_PX) // 2 for n in maps.levels.shape)
    centre = np.s_[top : top + _CLOSE_UP_PX, left : left + _CLOSE_UP_PX]
    for ax, title, place, values, alpha in (
        (activation, "Class activation", np.s_[:, :], maps.activation, 0.55),
        (gradient, "Signed gradient", np.s_[:, :], maps.gradient, 0.85),
        (close, "Its middle, enlarged", centre, maps.gradient, 0.55),
    ):
        ax.imshow(maps.levels[place], cmap="gray")
        ax.imshow(values[place], alpha=alpha, **_signed(values))
        ax.set_title(title)
        ax.set_axis_off()
    report.figure(
        figure,
        f"{name}. Left: the log-odds from each neighbourhood, {maps.activation.min():.1f} to"
        f" {maps.activation.max():.1f}. Middle and right: what brightening each pixel would do.",
    )


def _spectrum(report: Report, explanation: Explanation, pictures: int) -> None:
    figure, (ax,) = new_figure()
    ax.loglog(explanation.period_um, explanation.power, color=INK)
    ax.set(xlabel="Size of the pattern, µm", ylabel="Power of the gradient", yticklabels=[])
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    ax.set_xticks(
        [
            size
            for size in (0.5, 1, 2, 5, 10, 20, 50, 100)
            if explanation.period_um.min() <= size <= explanation.period_um.max()
        ]
    )
    peak_um = explanation.period_um[explanation.power.argmax()]
    report.figure(
        figure,
        f"The gradient's radially averaged power spectrum (pictures: {pictures})."
        f" The network is most sensitive to patterns of {peak_um:.1f} µm.",
    )


def _points(report: Report, explanation: Explanation) -> None:
    figure, axes = new_figure(4)
    figure.set_figheight(2.6)
    titles = ["A dark point", "Gradient around it", "A bright point", "Gradient around it"]
    pictures = explanation.points.reshape(4, *explanation.points.shape[2:])
    for number, (ax, title, values) in enumerate(zip(axes, titles, pictures, strict=True)):
        ax.imshow(
            values, **(_signed(explanation.points[:, 1], 1) if number % 2 else {"cmap": "gray"})
        )
        ax.set_title(title)
        ax.set_axis_off()
    report.figure(
        figure,
        "The point response: the picture and the gradient, averaged over 31 x 31 pixels around"
        " every point that stands out. Rings mean that the network has learnt the optics.",
    )


def _signed(values: Floats, quantile: float = 0.995) -> dict[str, Any]:
    reach = float(np.quantile(np.abs(values), quantile)) or 1.0
    return {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
