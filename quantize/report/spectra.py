"""The report of a spectral calibration."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge.core.manifest import Manifest
from quantize.report.page import Report
from quantize.report.plots import distances_plot, lines_plot
from quantize.report.wording import listed, shown, summary
from quantize.spectra.calibration import Calibration
from quantize.spectra.regression import Regression
from quantize.spectra.suspects import Suspect

_FEW_SAMPLES = 50
_MOST_LISTED = 100
_LEAST_R2 = 0.25


def calibration_report(manifest: Manifest, fit: Calibration) -> Report:
    data = fit.data
    report = Report(f"Calibration {manifest.name}", manifest)
    report.text(
        f"Made from {len(data.values)} scans of {len(set(data.samples))} samples in"
        f" {len(set(data.groups))} groups. Every figure is from a model that had not seen the"
        " sample's group. Check the bundle on new samples with lactoscreen validate."
    )
    for caution in cautions(fit):
        report.text(caution)
    for quantity in fit.quantities:
        report.predictions(quantity.held_out)
        _details(report, quantity)
    for classes in fit.classes:
        report.predictions(classes.held_out)
    report.heading("The spectra")
    report.figure(
        lines_plot(data.wavelength_nm, data.values, "Wavelength, nm", data.signal.capitalize()),
        "Some of the scans. They should lie together, with no flat tops.",
    )
    _screen(report, fit)
    return report


def cautions(fit: Calibration) -> Iterator[str]:
    """What the user should know before trusting the bundle."""
    if unusable := fit.data.unusable:
        yield (
            f"Scans left out for gaps, no signal or no likeness to the rest: {len(unusable)}"
            f" ({listed(unusable)})."
        )
    if empty := fit.data.empty_nm:
        yield f"Wavelengths left out for gaps: {len(empty)} ({listed([f'{n:g}' for n in empty])})."
    for each in (quantity.held_out for quantity in fit.quantities):
        if (each.figures()["r2"] or 0) < _LEAST_R2:
            yield (
                f"{each.name}: the bundle does little better than a guess. Check its values"
                f" ({min(each.truth):g} to {max(each.truth):g}) and that each is beside its own"
                " scan, or add samples that differ more."
            )
    for quantity in (each for each in fit.quantities if each.suspects):
        yield (
            f"{quantity.target.name}: the spectrum contradicts the laboratory for"
            f" {listed([suspect.sample for suspect in quantity.suspects])}. Left out; check these."
        )
    for target in (each.target for each in fit.classes if not each.target.reported):
        yield f"{target.name} did no better than chance, so screening will not report it."
    if (count := len(set(fit.data.samples))) < _FEW_SAMPLES:
        yield f"With only {count} samples the figures are rough. Aim for {_FEW_SAMPLES} or more."


def _details(report: Report, quantity: Regression) -> None:
    if quantity.later:
        figures = quantity.later.figures()
        report.text(
            f"Predicting later samples from earlier ones only: {summary(figures)} Their bias is"
            f" {shown('bias', figures['bias'])}. The interval allows for such drift."
        )
    if quantity.suspects:
        report.text(
            "These laboratory values were left out of the model and of its figures. Look for a"
            " swapped bottle or a typing error."
        )
        report.table(["Sample", "Laboratory", "Predicted"], _worst_first(quantity.suspects))
    report.table(
        ["Leading recipes", "Share", "Components", "Error alone"],
        [
            (each["recipe"], f"{each['share']:.0%}", each["components"], each["rmse"])
            for each in quantity.recipes
        ],
    )


def _worst_first(suspects: Sequence[Suspect]) -> list[tuple[str, float, float]]:
    ordered = sorted(suspects, key=lambda each: -abs(each.predicted - each.laboratory))
    return [(each.sample, each.laboratory, each.predicted) for each in ordered[:_MOST_LISTED]]


def _screen(report: Report, fit: Calibration) -> None:
    distances = fit.screen.distances
    limits = np.array([distance.refer_above for distance in distances])
    flagged = np.mean((fit.screen.held_out > limits).any(axis=1))
    report.heading("The abnormal-milk screen")
    report.text(
        "A scan that lies far from these is not judged by its numbers: the milk is referred to the"
        " laboratory or, if it is very far, the reading is invalid. T² measures an extreme"
        " composition, Q a shape never seen, and level a wrong brightness. The limits flagged"
        f" {flagged:.1%} of the held-out scans."
    )
    report.figure(
        distances_plot(fit.screen.held_out, distances),
        "Distances of scans that the screen had not seen. Past the dashes, milk is referred.",
    )
