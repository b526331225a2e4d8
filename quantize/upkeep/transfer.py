"""Carrying a spectral bundle to a second instrument."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from edge.core.bundle import Bundle
from edge.core.errors import InputError, LactoscreenError
from edge.core.manifest import Classes, Distance, Manifest, Quantity, SpectrumInput, Target
from edge.core.reading import Floats
from edge.files.spectra import Scans
from quantize.data.calibration_set import CalibrationSet
from quantize.data.metrics import Predictions, half_width, repeat_sd
from quantize.data.progress import Progress, silent
from quantize.data.splits import Indices, first_rows, grouped_folds, means_by
from quantize.export.graph import run_graph
from quantize.export.transfer import transferred_graph
from quantize.export.write import make_bundle, synthetic_rows
from quantize.spectra.standardisation import Mapping, Paired, Update
from quantize.spectra.views import Form
from quantize.upkeep.standards import Standards

_FOLDS = 10
_MOST_POOLED = 300  # of the first instrument's other samples; the time grows as their cube
_LEAST_AGREEMENT = 0.8  # of classes
_BLUNDER = 2  # half-widths between the laboratory and the first instrument


@dataclass(frozen=True, eq=False)
class Transfer:
    """`held_out` has the first instrument's results as its truth, and the second's from a
    transfer that had not seen the sample."""

    bundle: Bundle
    held_out: list[Predictions]
    first: Paired
    second: Paired
    unusable: Sequence[str]


def transfer(
    bundle: Bundle, standards: Standards, second: Scans, name: str, on_progress: Progress = silent
) -> Transfer:
    """A bundle called `name` for the instrument of `second`."""
    manifest, model = bundle.manifest, _float_graph(bundle)
    shared, data = standards.matched(second)
    others = np.flatnonzero(~np.isin(standards.samples, shared.samples))
    rest = standards.take(others[:: len(others) // _MOST_POOLED + 1])
    means = means_by(data.groups, data.values)
    ours = shared.scans
    theirs = Paired(data.wavelength_nm, means, Form.absorbance(means, data.signal))
    if min(np.ptp(each.values, axis=0).max() for each in (ours, theirs)) == 0:
        raise InputError("every sample has the same spectrum; scan samples that differ")
    whole = Mapping.fit(ours, theirs)
    if np.corrcoef(whole.centre @ whole.matrix, whole.mean)[0, 1] < 0:
        raise InputError(
            f"as {data.signal}, the second instrument's spectra are the first's upside down;"
            " check --signal"
        )
    outputs = run_graph(model, ours.values).astype(float)
    wanted = _wanted(manifest, shared, outputs)
    # A new calibration is worth up to half, as far as it has the samples that the old one had.
    share = min(1, len(rest.samples) / manifest.training.get("samples", np.inf)) / 2
    if share:
        further = _wanted(manifest, rest, run_graph(model, rest.scans.values).astype(float))

    def fitted(some: Indices) -> bytes:
        mapping = Mapping.fit(ours.take(some), theirs.take(some))
        results = run_graph(model, mapping.apply(means[some])).astype(float)
        aim = np.where(np.isnan(wanted[some]), results, wanted[some])
        update = Update.fit(theirs.take(some), results, aim)
        if share:
            back = Mapping.fit(theirs.take(some), ours.take(some))
            likes = back.apply(np.vstack([ours.values[some], rest.scans.values]))
            aims = np.nan_to_num(np.vstack([wanted[some], further]))
            update = update.pooled(theirs.take(some), likes, aims, share, _errors(manifest))
        return transferred_graph(model, mapping, update)

    everyone, held_out = np.arange(len(means)), np.zeros((len(data.values), manifest.width))
    for done, (train, test) in enumerate(grouped_folds(everyone, _FOLDS)):
        on_progress(done / _FOLDS)
        scans = np.isin(data.groups, test)
        held_out[scans] = run_graph(fitted(train), data.values[scans])
    if not np.isfinite(held_out).all():
        raise InputError("the instruments' scans have too little in common; train on the second")
    checked = [
        _checked(target, data, outputs[:, span], held_out[:, span])
        for target, span in zip(manifest.targets, manifest.columns().values(), strict=True)
    ]
    excess = (held_out - outputs[data.groups]).max(axis=0)
    excess = excess[manifest.width - len(manifest.distances) :]
    same_axis = np.array_equal(ours.wavelength_nm, theirs.wavelength_nm)
    described = replace(
        manifest,
        name=name,
        input=SpectrumInput(tuple(data.wavelength_nm.tolist()), data.signal),
        targets=tuple(target for target, _ in checked),
        distances=tuple(map(_widened, manifest.distances, excess.tolist())),
        data="simulated" if second.simulated else manifest.data,
        instrument=second.instrument or (manifest.instrument if same_axis else None),
        serial=second.serial,
        validation={each.name: each.figures() for _, each in checked},
        training={"method": "transfer", "from": manifest.name, "standards": len(means)},
        parent=bundle.sha256,
    )
    carried = make_bundle(described, fitted(everyone), synthetic_rows(data.values))
    return Transfer(carried, [each for _, each in checked], ours, theirs, data.unusable)


def _float_graph(bundle: Bundle) -> bytes:
    for graph in bundle.manifest.graphs:
        if (graph.runtime, graph.precision) == ("onnxruntime", "float32"):
            return bundle.read(graph.file)
    raise InputError(f"bundle {bundle.manifest.name} has no float graph; give the one trained")


def _wanted(manifest: Manifest, standards: Standards, outputs: Floats) -> Floats:
    """What the graph should give for each sample's quantities; NaN in its other columns.

    The laboratory and the first instrument err apart, so their mean is nearer than either.
    """
    wanted = np.full(outputs.shape, np.nan)
    for target, span in zip(manifest.targets, manifest.columns().values(), strict=True):
        if isinstance(target, Quantity):
            first = outputs[:, span.start]
            gap = standards.laboratory.get(target.name, np.nan) - target.offset
            gap = gap / target.slope - first
            wanted[:, span.start] = first + np.where(
                np.abs(gap) < _BLUNDER * target.half_width, gap / 2, 0
            )
    return wanted


def _errors(manifest: Manifest) -> Floats:
    """The validated RMSEP of each of the graph's columns; 0 for those that are no quantity."""
    errors = np.zeros(manifest.width)
    for name, span in manifest.columns().items():
        errors[span] = manifest.validation.get(name, {}).get("rmsep") or 0
    return errors


def _checked(
    target: Target, data: CalibrationSet, first: Floats, second: Floats
) -> tuple[Target, Predictions]:
    """The target on the second instrument, from outputs by sample and held-out ones by scan."""
    samples = data.samples[first_rows(data.groups)].tolist()
    if isinstance(target, Classes):
        named = np.array(target.classes)
        called = named[means_by(data.groups, second).argmax(axis=1)]
        found = Predictions(target.name, samples, named[first.argmax(axis=1)], called)
        agreement = np.mean(called == found.truth)
        if target.reported and agreement < _LEAST_AGREEMENT:
            raise LactoscreenError(
                f"the instruments agree on {target.name} for only {agreement:.0%} of the samples;"
                " scan more on both, or train a bundle on the second"
            )
        # What validation proved of the first instrument is no ground for accusing on the second.
        return replace(target, false_accusation={}), found
    truth, results = (target.slope * each[:, 0] + target.offset for each in (first, second))
    width = float(np.hypot(target.half_width, half_width(results - truth[data.groups])))
    return (
        replace(target, half_width=width, repeat_sd=repeat_sd(results, data.groups)),
        Predictions(target.name, samples, truth, means_by(data.groups, results), width),
    )


def _widened(distance: Distance, excess: float) -> Distance:
    """Limits that allow for the most that the change of instrument added to the distance."""
    refer = distance.refer_above + 2 * max(excess, 0)
    return Distance(distance.name, refer, max(distance.invalid_above, 10 * refer))
