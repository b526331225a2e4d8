"""What quantization costs, in points, on real readings."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.core.bundle import Bundle
from edge.core.errors import InputError, UnusableReading
from edge.core.finding import Z95
from edge.core.manifest import Classes, Manifest, Quantity, SpectrumInput, Target
from edge.core.photo_input import PhotoInput
from edge.core.reading import Floats
from edge.files.images import read_photo
from edge.files.labels import read_labels
from edge.files.spectra import read_spectra
from edge.files.tables import Table, fold
from edge.screening.assay import Assay
from edge.vision.fields import prepare_field
from edge.vision.photo import prepare_photo
from quantize.data.metrics import rmse
from quantize.micrographs.source import read_fields

MOST_LOSS = 1.0
MOST_DISTANCE_SHIFT = 0.05  # of the limit at which milk is referred


@dataclass(frozen=True, eq=False)
class Rows:
    """Graph inputs and, for the targets that have any, each row's value or class number, or NaN."""

    inputs: NDArray[Any]
    truth: dict[str, Floats] = field(default_factory=dict)


class Score(NamedTuple):
    """`fault` says why the graph may not be used."""

    accuracy: dict[str, float]
    loss: float
    fault: str | None


def score(manifest: Manifest, rows: Rows, exact: Floats, found: Floats) -> Score:
    """A graph's outputs, `found`, beside the float graph's, `exact`. The worst target counts."""
    accuracy, losses = {}, {}
    for target, span in zip(manifest.targets, manifest.columns().values(), strict=True):
        if isinstance(target, Quantity) or target.reported:
            truth = rows.truth.get(target.name)
            accuracy[target.name] = _points(target, truth, exact[:, span], found[:, span])
            best = _points(target, truth, exact[:, span], exact[:, span])
            losses[target.name] = round(best - accuracy[target.name], 2)
    faults = [
        f"it loses {loss:.1f} points of {name}"
        for name, loss in losses.items()
        if not loss <= MOST_LOSS
    ]
    first = manifest.width - len(manifest.distances)
    for column, distance in enumerate(manifest.distances, first):
        reach = np.maximum(distance.refer_above, exact[:, column])
        shift = np.mean(np.abs(found[:, column] - exact[:, column]) / reach)
        if not shift <= MOST_DISTANCE_SHIFT:
            faults.append(f"it moves the distance {distance.name} by {shift:.0%} of its limit")
    return Score(accuracy, max(losses.values(), default=0.0), ", and ".join(faults) or None)


def _points(target: Target, truth: Floats | None, exact: Floats, found: Floats) -> float:
    """For classes, the percentage of rows that are right or, unlabelled, as in float.

    For a quantity, the float graph's error as a percentage of this graph's. Unlabelled, that is
    its error in validation, to which the difference between the graphs adds in quadrature.
    """
    if isinstance(target, Classes):
        wanted = exact.argmax(axis=1) if truth is None else truth
        share = np.mean((found.argmax(axis=1) == wanted)[~np.isnan(wanted)])
    elif truth is None:
        error = target.half_width / Z95
        share = error / np.hypot(error, rmse(target.slope * (found - exact)))
    else:
        before, after = (
            rmse((target.slope * outputs[:, 0] + target.offset - truth)[~np.isnan(truth)])
            for outputs in (exact, found)
        )
        share = before / after
    return round(100 * float(share), 2)


def labelled_rows(bundle: Bundle, path: Path) -> Rows:
    """The usable readings of a TABLE of spectra or of LABELS, prepared as a unit would."""
    manifest, spec = bundle.manifest, bundle.manifest.input
    if isinstance(spec, SpectrumInput):
        scans = replace(read_spectra(path), simulated=manifest.data == "simulated")
        try:
            inputs: NDArray[Any] = Assay(bundle).graph_input(scans, scans.values)
        except UnusableReading as error:
            raise InputError(f"{path}: {error}") from error
        kept = np.flatnonzero(np.isfinite(inputs).all(axis=1)).tolist()
        table, prepared = scans.columns, [inputs[kept]]
    else:
        labels = read_labels(path)
        table, kept, prepared = labels.table, [], []
        if isinstance(spec, PhotoInput):
            jobs: Iterable[Any] = (
                partial(prepare_photo, read_photo(file), spec) for file in labels.files
            )
        else:
            jobs = (partial(prepare_field, f.micrograph, spec) for f in read_fields(path, ()))
        for index, prepare in enumerate(jobs):
            with suppress(UnusableReading):
                prepared.append(prepare())
                kept += [index] * len(prepared[-1])
    if not kept:
        raise InputError(f"{path} holds no reading that bundle {manifest.name} can use")
    truth = {t.name: _truth(t, table)[kept] for t in manifest.targets if table.has(t.name)}
    known = {name: values for name, values in truth.items() if not np.isnan(values).all()}
    return Rows(np.concatenate(prepared), known)


def _truth(target: Target, table: Table) -> Floats:
    if isinstance(target, Quantity):
        return table.numbers(target.name)
    numbers = {"": np.nan} | {fold(name): number for number, name in enumerate(target.classes)}
    for row, cell in enumerate(table.text(target.name)):
        if fold(cell) not in numbers:
            classes = ", ".join(target.classes)
            raise InputError(f"{table.where(row)}: {target.name} is {cell}, not one of {classes}")
    return np.array([numbers[fold(cell)] for cell in table.text(target.name)], float)
