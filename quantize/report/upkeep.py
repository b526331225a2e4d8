"""The reports of validate and adjust, and what they advise."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from edge.core.adjustment import MIN_SAMPLES
from edge.core.manifest import Manifest, Quantity
from quantize.report.page import Report
from quantize.report.plots import agreement_plot
from quantize.report.wording import listed
from quantize.upkeep.adjustment import Correction, correct
from quantize.upkeep.validation import Validation

_MOST_LISTED = 100
_LARGEST = 5


def validation_report(
    manifest: Manifest, found: Validation, source: str, *, simulated: bool
) -> Report:
    shown = replace(manifest, data="simulated") if simulated else manifest
    report = Report(f"Validation of {manifest.name}", shown)
    report.text(f"The bundle's results for the {found.count} samples of {source}.")
    for line in validation_advice(manifest, found):
        report.text(line)
    for each in found.predictions:
        report.predictions(each)
        if each.numeric:
            worst = np.argsort(-np.abs(each.errors))[:_LARGEST]
            report.table(
                ["Largest errors", "Known", "Predicted"],
                [(each.samples[n], each.truth[n], each.predicted[n]) for n in worst],
            )
    if found.invalid:
        report.heading("Not measured")
        report.table(["Sample", "Why"], list(found.invalid.items())[:_MOST_LISTED])
    return report


def validation_advice(manifest: Manifest, found: Validation) -> Iterator[str]:
    """What to do next, for each quantity."""
    yield from left_out_words(found)
    targets = {target.name: target for target in manifest.targets}
    for each in found.predictions:
        target = targets[each.name]
        if not isinstance(target, Quantity) or len(each.samples) < MIN_SAMPLES:
            continue
        correction = correct(target, each)
        fit = correction.adjustment
        # With many samples even a trifling bias is significant.
        change = (fit.slope - 1) * np.asarray(each.predicted) + fit.offset
        if correction.scattered:
            advice = "errs more than its interval claims, bias aside. Add these samples and train."
        elif np.sqrt(np.mean(change**2)) > target.half_width / 4:
            advice = f"needs its {fit.kind} corrected. Run lactoscreen adjust."
        else:
            advice = "agrees with the laboratory."
        yield f"{each.name} {advice}{_blunders(correction)}"


def left_out_words(found: Validation) -> Iterator[str]:
    if found.invalid:
        yield (
            f"Not measured: {len(found.invalid)} of {found.count} samples"
            f" ({listed(list(found.invalid))}). {next(iter(found.invalid.values()))}"
        )
    if found.unfamiliar:
        yield (
            f"Unlike the calibration, and so referred: {len(found.unfamiliar)} of {found.count}"
            f" samples ({listed(found.unfamiliar)})."
        )


def adjustment_report(
    manifest: Manifest, checked: Validation, found: Sequence[Correction]
) -> Report:
    report = Report(f"Adjustment of {manifest.name}", manifest)
    for line in left_out_words(checked):
        report.text(line)
    for each in found:
        report.heading(each.target.name)
        report.text(correction_words(each))
        report.figure(agreement_plot(each.before), "The results before this adjustment.")
    return report


def correction_words(correction: Correction) -> str:
    fit = correction.adjustment
    words = (
        f"The bias on {len(correction.before.samples) - len(fit.left_out)} samples is"
        f" {fit.bias:+.3g}, and chance explains up to ±{fit.bias_limit:.3g}. "
    )
    words += {
        "none": "Not corrected.",
        "bias": f"Results now change by {fit.offset:+.3g}.",
        "slope and bias": f"Results are now {fit.slope:.4g} times the old, {fit.offset:+.3g}.",
    }[fit.kind]
    if correction.scattered:
        words += (
            " The errors are larger than the interval claimed, so it is now"
            f" ±{correction.target.half_width:.3g}. Train again with new samples."
        )
    return words + _blunders(correction)


def _blunders(correction: Correction) -> str:
    names = [correction.before.samples[n] for n in correction.adjustment.left_out]
    return f" Check the laboratory's value for {listed(names)}: far from the rest." if names else ""
