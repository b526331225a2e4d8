"""The report of a transfer, and what it advises."""

from collections.abc import Iterator

from edge.core.manifest import Manifest, Quantity
from quantize.report.page import Report
from quantize.report.plots import lines_plot
from quantize.report.wording import listed
from quantize.upkeep.transfer import Transfer

_MUCH_WIDER = 2


def transfer_report(original: Manifest, done: Transfer) -> Report:
    manifest = done.bundle.manifest
    report = Report(f"Transfer of {original.name} to {manifest.name}", manifest)
    for line in transfer_advice(original, done):
        report.text(line)
    for each in done.held_out:
        report.predictions(each)
    report.heading("The transfer samples")
    for which, scans in (("first", done.first), ("second", done.second)):
        report.figure(
            lines_plot(scans.wavelength_nm, scans.values, "Wavelength, nm", "Signal"),
            f"On the {which} instrument.",
        )
    return report


def transfer_advice(original: Manifest, done: Transfer) -> Iterator[str]:
    yield (
        'In these figures "known" is the first instrument\'s result, and each sample was left out'
        " in turn. Check the new bundle against the laboratory with lactoscreen validate."
    )
    if done.unusable:
        yield f"Unusable scans on the second instrument: {listed(done.unusable)}."
    for old, new in zip(original.targets, done.bundle.manifest.targets, strict=True):
        if isinstance(old, Quantity) and isinstance(new, Quantity):
            poor = new.half_width > _MUCH_WIDER * old.half_width
            yield (
                f"{new.name}: the interval grows from ±{old.half_width:.3g} to"
                f" ±{new.half_width:.3g}."
                + (" Check the sample names, or train on the second instrument." if poor else "")
            )
