"""Labelled dish photos, as the statistics that a unit would compute from them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.core.errors import InputError, UnusableReading
from edge.core.photo_input import PhotoInput
from edge.core.reading import Floats, Photo, Pixels
from edge.files.images import read_photo
from edge.files.labels import Labels
from edge.files.pictures import READERS
from edge.vision.photo import locate, prepare_photo
from quantize.data.calibration_set import check_target, known, read_target
from quantize.data.progress import Progress, silent
from quantize.data.splits import Indices, codes, first_rows, linked_groups

MAX_PHOTOS = 4000
_COPY_SIDE_PX, _COPY_QUALITY = 720, 75  # as a messaging app passes a photo on


@dataclass(frozen=True, eq=False)
class PhotoSet:
    """A row for each usable photo. `truth` is numbers, or the names of classes.

    `wear` is how far the features move in a smaller, compressed copy of the photo. `refused` gives
    the reason for each photo that was left out.
    """

    name: str
    spec: PhotoInput
    features: Floats
    wear: Floats
    truth: NDArray[Any]
    samples: NDArray[np.str_]
    groups: Indices
    files: list[Path]
    refused: dict[Path, str]

    @property
    def classes(self) -> list[str]:
        """Empty for a number."""
        return [] if self.truth.dtype.kind == "f" else np.unique(self.truth).tolist()

    def wanted(self) -> Floats:
        """What a model is fitted to: a column of the numbers, or one of 0 and 1 for each class."""
        wanted = self.truth[:, None] == np.array(self.classes) if self.classes else self.truth
        return np.asarray(wanted, float).reshape(len(self.truth), -1)


def photo_set(
    labels: Labels,
    target: str,
    spec: PhotoInput,
    *,
    group: str | None = None,
    levels: bool = False,
    on_progress: Progress = silent,
) -> PhotoSet:
    """Read the photos that have a `target`. With `levels`, each of its numbers is a class."""
    source, samples = labels.table.source, np.array(labels.samples)
    truth = read_target(labels.table, target)
    rows = np.flatnonzero(known(truth))
    if levels and truth.dtype.kind == "f":
        truth = np.array([f"{value:g}" for value in truth])
    if len(rows) > MAX_PHOTOS:
        raise InputError(f"{source} lists {len(rows)} photos; the limit is {MAX_PHOTOS}")
    check_target(target, truth[rows], samples[rows], source)
    first = rows[first_rows(samples[rows])][codes(samples[rows])]
    if len(odd := rows[truth[rows] != truth[first]]):
        raise InputError(
            f"{labels.table.where(odd[0])}: sample {samples[odd[0]]} has two values of {target};"
            " give each filling of the dish its own sample name, and the cow with --group"
        )
    groups = np.array(labels.groups(group))

    files = {int(row): labels.files[row] for row in rows}
    features, refused = _measure(files, spec, on_progress)
    if len(refused) > len(rows) / 4 and _are_close_ups(list(refused)):
        near = replace(spec, close_up=True)
        middles, unread = _measure(files, near, on_progress)
        if len(unread) < len(refused) / 2:
            spec, features, refused = near, middles, unread
    if len(features) < len(rows) / 2:
        file, reason = next(iter(refused.items()))
        raise InputError(f"most photos of {source} cannot be used, such as {file.name}: {reason}")
    rows = np.array(list(features))
    check_target(target, truth[rows], samples[rows], source)
    originals, copies = np.stack(list(features.values()), axis=1)
    return PhotoSet(
        target,
        spec,
        originals,
        copies - originals,
        truth[rows],
        samples[rows],
        linked_groups(samples[rows], groups[rows]),
        [labels.files[row] for row in rows],
        refused,
    )


def _are_close_ups(files: list[Path]) -> bool:
    """Whether milk fills the frame, so that no whole dish is seen, in most of a few of `files`."""
    photos = (read_photo(file).pixels for file in files[:: len(files) // 5 + 1])
    votes = [_shows_milk(p, close_up=True) and not _shows_milk(p, close_up=False) for p in photos]
    return sum(votes) > len(votes) / 2


def _shows_milk(pixels: Pixels, *, close_up: bool) -> bool:
    try:
        locate(pixels, close_up=close_up)
    except UnusableReading:
        return False
    return True


def _measure(
    files: dict[int, Path], spec: PhotoInput, on_progress: Progress
) -> tuple[dict[int, Floats], dict[Path, str]]:
    """For each usable photo, its features above those of its copy; for each other, the reason."""

    def measure(file: Path) -> Floats | str:
        photo = read_photo(file)
        try:
            original = copy = prepare_photo(photo, spec)
        except UnusableReading as error:
            return str(error)
        if spec.features == "appearance":  # the paper's method stays as published
            with suppress(UnusableReading):
                copy = prepare_photo(_passed_on(photo.pixels), spec)
        return np.vstack([original, copy])

    features, refused = {}, {}
    with ThreadPoolExecutor(READERS) as pool:
        for row, result in zip(files, pool.map(measure, files.values()), strict=True):
            if isinstance(result, str):
                refused[files[row]] = result
            else:
                features[row] = result
            on_progress((len(features) + len(refused)) / len(files), "reading photos")
    return features, refused


def _passed_on(pixels: Pixels) -> Photo:
    scale = min(1, _COPY_SIDE_PX / min(pixels.shape[:2]))
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    _, content = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, _COPY_QUALITY])
    return Photo(np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR), np.uint8))
