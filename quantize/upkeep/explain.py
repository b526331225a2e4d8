"""What a micrograph network looks at (sections 4.10 to 4.13 of the centrifugation paper)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from edge.core.bundle import Bundle
from edge.core.manifest import Classes
from edge.core.micrograph_input import MicrographInput
from edge.core.reading import Floats, Micrograph, Pixels
from edge.vision.fields import (
    LEVELS_PER_SD,
    MID_GRAY,
    check_look,
    look_at,
    middle,
    normalise,
    size_at_scale,
    usual_contrast,
)
from quantize.data.progress import Progress, silent
from quantize.micrographs.architectures import is_attentive

MAPPED = 3  # pictures whose maps are drawn; the averages take in all
VICINITY_PX = 31

_WINDOW_PX = 192
_STEP_PX = 32
_STRIDE_PX = 8  # a multiple of every first layer's
_MAX_STEPS = 16  # along a side

Evidence = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Maps:
    """A field's gray levels, the log-odds around each pixel, and their gradient by each pixel."""

    levels: Pixels
    activation: Floats
    gradient: Floats


@dataclass(frozen=True, eq=False)
class Explanation:
    """For one class. `power` is the gradient's, at each of `period_um`.

    `points` holds the mean picture and the mean gradient around dark, then bright, points:
    (2, 2, 31, 31).
    """

    title: str
    maps: list[Maps]
    period_um: Floats
    power: Floats
    points: Floats


def levels_of(micrograph: Micrograph, spec: MicrographInput) -> Pixels:
    """Up to twice the network's input each way, normalised as a unit would normalise it."""
    look = look_at(middle(micrograph, spec, spec.side_px, spec.side_px, gray=True))
    check_look(look, spec)
    height, width = (
        min(max(n, spec.side_px), 2 * spec.side_px) for n in size_at_scale(micrograph, spec)
    )
    gray = middle(micrograph, spec, height, width, gray=True)
    return normalise(gray, look.mean, usual_contrast(micrograph.serial, look, spec))


def explain(
    bundle: Bundle,
    spec: MicrographInput,
    module: torch.nn.Module,
    fields: Sequence[Pixels],
    on_progress: Progress = silent,
) -> list[Explanation]:
    """An explanation of each class, but only of the second where a target has two."""
    manifest = bundle.manifest
    asked = [
        (f"{target.name} = {name}", manifest.columns()[target.name], number)
        for target in manifest.targets
        if isinstance(target, Classes)
        for number, name in enumerate(target.classes)
        if number or len(target.classes) > 2
    ]
    # The paper slides the whole input, which leaves a map no finer than a field.
    fixed = is_attentive(manifest.training.get("arch"))
    window_px = spec.side_px if fixed else min(_WINDOW_PX, spec.side_px)
    explanations = []
    for done, (title, columns, number) in enumerate(asked):
        evidence = log_odds(module, columns, number)
        maps, spectra, points, weights = (
            [],
            [],
            np.zeros((2, 2, VICINITY_PX, VICINITY_PX)),
            np.zeros(2),
        )
        for index, levels in enumerate(fields):
            on_progress((done + index / len(fields)) / len(asked), title)
            gradient = gradient_map(evidence, levels, spec.side_px)
            top, left = ((n - spec.side_px) // 2 for n in levels.shape)
            spectra.append(radial_power(gradient[top:, left:][: spec.side_px, : spec.side_px]))
            sums, totals = point_sums(levels, gradient)
            points, weights = points + sums, weights + totals
            if index < MAPPED:
                maps.append(Maps(levels, activation_map(evidence, levels, window_px), gradient))
        period_um = spec.side_px * spec.pixel_um / np.arange(1, len(spectra[0]) + 1)
        points /= np.maximum(weights, 1e-30)[:, None, None, None]
        explanations.append(Explanation(title, maps, period_um, np.mean(spectra, axis=0), points))
    return explanations


def log_odds(module: torch.nn.Module, columns: slice, number: int) -> Evidence:
    """For one class of a target, against its others."""

    def evidence(levels: Tensor) -> Tensor:
        logits: Tensor = module(levels)[:, columns]
        others = torch.cat([logits[:, :number], logits[:, number + 1 :]], 1)
        return logits[:, number] - others.logsumexp(1)

    return evidence


def activation_map(evidence: Evidence, levels: Pixels, window_px: int) -> Floats:
    def answer(window: Tensor) -> Floats:
        with torch.no_grad():
            return evidence(window).numpy()

    return _blended(
        answer, levels, window_px, max(_STEP_PX, (max(levels.shape) - window_px) // _MAX_STEPS)
    )


def gradient_map(evidence: Evidence, levels: Pixels, window_px: int) -> Floats:
    """Signed: positive where a brighter pixel speaks for the class."""

    def answer(window: Tensor) -> Floats:
        window.requires_grad_()
        return torch.autograd.grad(evidence(window).sum(), window)[0][0].numpy()

    return _blended(answer, levels, window_px, window_px // 2)


def radial_power(square: Floats) -> Floats:
    """The mean power at 1, 2, ... cycles across the square, whatever their direction.

    What repeats with a network's stride is left out: it depends on no picture, and its spikes
    would pass for the size that matters most.
    """
    side = len(square)
    tiles = square.reshape(side // _STRIDE_PX, _STRIDE_PX, -1, _STRIDE_PX)
    square = (tiles - tiles.mean(axis=(0, 2), keepdims=True)).reshape(side, side)
    cycles = np.fft.fftfreq(side, 1 / side)
    rings = np.rint(np.hypot(cycles[:, None], cycles)).astype(int).ravel()
    power = np.abs(np.fft.fft2(square)).ravel() ** 2
    return (np.bincount(rings, power) / np.bincount(rings))[1 : side // 2 + 1]


def point_sums(levels: Pixels, gradient: Floats) -> tuple[Floats, Floats]:
    """Weighted sums of the picture and gradient around dark and bright points, and their weights.

    A point weighs more the more it stands out and matters, and less if it lies in a globule.
    """
    picture = (levels.astype(np.float32) - MID_GRAY) / LEVELS_PER_SD
    slope = (gradient * LEVELS_PER_SD).astype(np.float32)
    around = cv2.blur(picture, (VICINITY_PX, VICINITY_PX))
    weight = ((picture - around) * slope) ** 2 / (1 + 5 * (picture.mean() - around) ** 2)
    inside = (slice(VICINITY_PX // 2, -(VICINITY_PX // 2)),) * 2
    bins = [(weight * chosen)[inside] for chosen in (picture < around, picture > around)]
    sums = [[cv2.matchTemplate(each, w, cv2.TM_CCORR) for each in (picture, slope)] for w in bins]
    return np.array(sums), np.array([w.sum() for w in bins])


def _blended(
    answer: Callable[[Tensor], Floats], levels: Pixels, window_px: int, step_px: int
) -> Floats:
    """The answers for overlapping windows, averaged under bell-shaped weights."""
    bell = np.hanning(window_px + 2)[1:-1]
    bell = np.outer(bell, bell)
    sums, weights = np.zeros((2, *levels.shape))
    tops, lefts = ({*range(0, n - window_px, step_px), n - window_px} for n in levels.shape)
    for top in tops:
        for left in lefts:
            place = np.s_[top : top + window_px, left : left + window_px]
            sums[place] += bell * answer(torch.tensor(levels[place][None], dtype=torch.float32))
            weights[place] += bell
    blended: Floats = sums / weights
    return blended
