"""The paper's protocol: a network for each of several random splits, then one on everything."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.errors import InputError
from quantize.data.progress import Progress, portion, silent
from quantize.data.splits import Indices, codes, grouped_folds
from quantize.micrographs.dataset import FieldSet
from quantize.micrographs.recipe import Recipe
from quantize.micrographs.training import Fit, fit_network

_PARTS = 6  # one to test and one to validate: near the paper's 70 : 15 : 15
_MIN_PARTS_TO_VALIDATE = 4  # of fewer, it would take half of what there is to train on


class Split(NamedTuple):
    """`validation` is None where no groups can be spared for it; then every epoch is run."""

    train: Indices
    validation: Indices | None
    test: Indices


@dataclass(frozen=True, eq=False)
class Study:
    """`fits` are those of `splits`. `final` saw every field, for their median number of epochs."""

    data: FieldSet
    recipe: Recipe
    splits: list[Split]
    fits: list[Fit]
    final: Fit


def random_splits(data: FieldSet, seed: int) -> Iterator[Split]:
    """Splits of whole groups. No group is tested twice until every one has been.

    A group with no label at all only ever trains.
    """
    labelled = np.flatnonzero((data.labels >= 0).any(axis=1))
    for target, column in zip(data.targets, data.labels.T, strict=True):
        if sum(len(set(data.groups[column == kind])) > 1 for kind in set(column) - {-1}) < 2:
            raise InputError(
                f"{target} cannot be tested: two of its classes must each be in two samples or"
                " groups, one to train on and one to test; add more, or choose another --group"
            )
    strata = codes(list(map(tuple, data.labels[labelled])))
    for deal in count(seed):
        folds = grouped_folds(data.groups[labelled], _PARTS, strata=strata, seed=deal)
        parts = [labelled[test] for _, test in folds]
        for number, test in enumerate(parts):
            others = parts[number + 1 :] + parts[:number]
            yield _split(data, test, others if len(parts) >= _MIN_PARTS_TO_VALIDATE else [])


def _split(data: FieldSet, test: Indices, candidates: list[Indices]) -> Split:
    """Validate on the first candidate that has classes to tell apart, and takes none from training.

    On one class alone, the best epoch would be the one that gives that answer to everything.
    """

    def without(rows: Indices) -> Indices:
        return np.flatnonzero(~np.isin(data.groups, data.groups[rows]))

    def class_counts(rows: Indices) -> list[int]:
        return [len(set(column) - {-1}) for column in data.labels[rows].T]

    for part in candidates:
        train = without(np.r_[test, part])
        if max(class_counts(part)) > 1 and class_counts(train) == class_counts(without(test)):
            return Split(train, part, test)
    return Split(without(test), None, test)


def run_study(
    data: FieldSet, recipe: Recipe, folder: Path, on_progress: Progress = silent
) -> Study:
    """Train, going on from any checkpoints that the same job left in `folder`."""
    recipe = recipe.settled(data.spec.side_px, len(data.fields))
    splits = list(islice(random_splits(data, recipe.seed), recipe.repeats))
    tested = data.labels[np.concatenate([split.test for split in splits])]
    for target, column in zip(data.targets, tested.T, strict=True):
        if (column < 0).all():
            raise InputError(
                f"no split would test {target}; label more samples, or raise --repeats"
            )
    fits = []
    for number, split in enumerate(splits):
        advance = _stage(
            on_progress, number, recipe.repeats, f"split {number + 1} of {recipe.repeats}"
        )
        own = replace(recipe, seed=recipe.seed + number)
        fits.append(fit_taught(data, own, split.train, split.validation, folder, advance))
    epochs = int(np.ceil(np.median([fit.epochs for fit in fits])))
    advance = _stage(on_progress, recipe.repeats, recipe.repeats, "all pictures")
    everything = np.arange(len(data.fields))
    final = fit_taught(data, replace(recipe, max_epochs=epochs), everything, None, folder, advance)
    return Study(data, recipe, splits, fits, final)


def fit_taught(
    data: FieldSet,
    recipe: Recipe,
    rows: Indices,
    validation: Indices | None,
    folder: Path,
    on_progress: Progress = silent,
) -> Fit:
    """One network, after its teacher if it has one. The teacher sees no more than its pupil."""
    teacher = None
    if recipe.teacher:
        lesson = replace(recipe, arch=recipe.teacher, teacher=None, learning_rate=None)
        teacher = fit_taught(
            data, lesson, rows, validation, folder, portion(on_progress, 0, 0.7)
        ).network
        on_progress = portion(on_progress, 0.7, 1)
    job = hashlib.sha256(data.fingerprint() + repr(recipe).encode() + rows.tobytes())
    checkpoint = folder / f"{job.hexdigest()[:16]}.checkpoint"
    return fit_network(
        data, recipe, rows, validation, checkpoint, teacher=teacher, on_progress=on_progress
    )


def _stage(on_progress: Progress, number: int, repeats: int, title: str) -> Progress:
    def advance(fraction: float, stage: str = "", /) -> None:
        on_progress((number + fraction) / (repeats + 1), f"{title}, {stage}")

    return advance
