"""Comparing what a bundle reports with what the laboratory found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.core.errors import InputError
from edge.core.manifest import Manifest, Quantity, Target
from edge.files.tables import Table
from edge.screening.assay import Outcome
from quantize.data.calibration_set import read_classes
from quantize.data.metrics import Predictions


@dataclass(frozen=True, eq=False)
class Measured:
    """One sample as screening sees it, and the numbers of its rows in the table."""

    sample: str
    rows: Sequence[int]
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class Validation:
    """`invalid` gives the reason by sample; those have no part in `predictions`."""

    predictions: list[Predictions]
    count: int
    invalid: dict[str, str]
    unfamiliar: list[str]
    serial: str | None = None  # of the instrument, where the files state it


def compare(manifest: Manifest, table: Table, measured: Sequence[Measured]) -> Validation:
    """Every target of the bundle that is a column of `table`, on the samples that have a value."""
    targets = [target for target in manifest.targets if target.name in table]
    if not targets:
        names = ", ".join(target.name for target in manifest.targets)
        raise InputError(
            f"{table.source} has no column for what bundle {manifest.name} reports ({names});"
            " add the laboratory's values, or give their table with --lab"
        )
    invalid = {one.sample: one.outcome.unusable for one in measured if one.outcome.unusable}
    if all(one.outcome.unusable for one in measured):
        raise InputError(f"no sample could be measured. {next(iter(invalid.values()), '')}")
    found = [_predictions(target, table, measured) for target in targets]
    if not (predictions := [each for each in found if each.samples]):
        raise InputError(f"{table.source} has no known value for any sample that was measured")
    unfamiliar = [one.sample for one in measured if one.outcome.unfamiliar]
    return Validation(predictions, len(measured), invalid, unfamiliar)


def _predictions(target: Target, table: Table, measured: Sequence[Measured]) -> Predictions:
    name = target.name
    column: list[Any]
    if isinstance(target, Quantity):
        column = [None if np.isnan(value) else value for value in table.numbers(name).tolist()]
    else:
        column = [word or None for word in read_classes(table, name, target.classes).tolist()]
    samples, truth, findings = [], [], []
    for one in measured:
        rows = [row for row in one.rows if column[row] is not None]
        if not rows or name not in one.outcome.findings:
            continue
        values = [column[row] for row in rows]
        if isinstance(target, Quantity):
            # A laboratory's duplicates differ a little; two milks under one name differ more.
            agree, value = max(values) - min(values) <= target.half_width, np.mean(values)
        else:
            agree, value = len(set(values)) == 1, values[0]
        if not agree:
            raise InputError(
                f"{table.where(rows[-1])}: sample {one.sample} has more than one {name};"
                " give different samples different names"
            )
        samples.append(one.sample)
        truth.append(value)
        findings.append(one.outcome.findings[name])
    widths = None
    if isinstance(target, Quantity):
        widths = np.array([np.ptp(finding.bounds()) / 2 for finding in findings])
    predicted = np.array([finding.value for finding in findings])
    return Predictions(name, samples, np.array(truth), predicted, widths)
