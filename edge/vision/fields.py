"""From a micrograph to what a network takes: a gray, rescaled, checked, normalised square.

Nothing here smooths or denoises: the evidence is the finest texture in the picture.
"""

from typing import NamedTuple, cast

import cv2
import numpy as np

from edge.core.errors import UnusableReading
from edge.core.micrograph_input import MicrographInput
from edge.core.reading import Micrograph, Pixels
from edge.core.wording import _

MID_GRAY = 128
LEVELS_PER_SD = 28

_MAX_ENLARGEMENT = 4.0
_DARK_BELOW = 25
_MAX_SATURATED = 0.25
_LAGS_PX = (1, 2, 6)  # the optics leave little but noise at the first
_NOISE_KEPT = 0.05  # so that in a smooth field, focus is not a ratio of two errors
_LINES = 32


class Look(NamedTuple):
    """What a gray picture is like. `contrast` (the SD) and `structure` are shares of `mean`.

    `structure` is the strength of detail about 3 µm across, and `focus` that of finer detail
    over it, which does not depend on how much fat there is. Both have the noise taken off.
    """

    mean: float
    contrast: float
    structure: float
    focus: float
    saturated: float


def prepare_field(micrograph: Micrograph, spec: MicrographInput) -> Pixels:
    """The graph's input, (1, side, side). Raises `UnusableReading` with the cause and remedy."""
    gray = middle(micrograph, spec, spec.side_px, spec.side_px, gray=True)
    look = look_at(gray)
    check_look(look, spec)
    return normalise(gray, look.mean, usual_contrast(micrograph.serial, look, spec))[None]


def middle(
    micrograph: Micrograph, spec: MicrographInput, height: int, width: int, *, gray: bool = False
) -> Pixels:
    """The middle of the field, `height` by `width` once it is at the bundle's scale."""
    enlargement = _enlargement(micrograph, spec)
    if not 0 < enlargement <= _MAX_ENLARGEMENT:
        raise UnusableReading(
            _("The micrograph is too coarse to show the milk's texture. Use the 40x objective.")
        )
    down, across = round(height / enlargement), round(width / enlargement)
    rows, columns = micrograph.pixels.shape[:2]
    if down > rows or across > columns:
        raise UnusableReading(
            _(
                "The micrograph is {columns} x {rows} pixels, and {across} x {down} are needed."
                " Check the camera's resolution and pixel size."
            ).format(columns=columns, rows=rows, across=across, down=down)
        )
    top, left = (rows - down) // 2, (columns - across) // 2
    pixels = micrograph.pixels[top : top + down, left : left + across]
    if gray:
        pixels = to_gray(pixels)
    if (down, across) == (height, width):
        return pixels
    # Averaging areas is several times slower, and only needed where pixels would be skipped.
    method = cv2.INTER_AREA if down > 2 * height else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=method))


def size_at_scale(micrograph: Micrograph, spec: MicrographInput) -> tuple[int, int]:
    """The whole field's height and width at the bundle's scale."""
    height, width = (int(n * _enlargement(micrograph, spec)) for n in micrograph.pixels.shape[:2])
    return height, width


def to_gray(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))


def look_at(gray: Pixels) -> Look:
    """Measure along a few rows and columns, which is ample and quick."""
    step = max(1, min(gray.shape) // _LINES)
    rows = np.ascontiguousarray(gray[step // 2 :: step])
    mean, sd = (float(value[0, 0]) for value in cv2.meanStdDev(rows))
    # The worse direction, so that a slide that moved during the exposure is caught too.
    focus, structure = min(_detail(rows.T), _detail(gray[:, step // 2 :: step]))
    level, saturated = max(mean, 1.0), int(np.count_nonzero(rows == 255)) / rows.size
    return Look(mean, sd / level, structure / level, focus, saturated)


def check_look(look: Look, spec: MicrographInput) -> None:
    if look.mean < _DARK_BELOW:
        raise UnusableReading(_("The micrograph is too dark. Turn up the microscope's lamp."))
    if look.saturated > _MAX_SATURATED:
        raise UnusableReading(_("The micrograph is overexposed. Turn down the microscope's lamp."))
    if look.structure <= spec.min_structure:
        raise UnusableReading(
            _("The slide is empty or far out of focus. Put milk on it and find the fat globules.")
        )
    if look.focus < spec.min_focus:
        raise UnusableReading(_("The micrograph is out of focus. Focus on the fat globules."))


def usual_contrast(microscope: str | None, look: Look, spec: MicrographInput) -> float:
    """The microscope's usual contrast or, where the bundle does not know it, the field's own."""
    known = spec.contrast.get((microscope or "").casefold())
    return known or spec.contrast.get("") or look.contrast


def normalise(gray: Pixels, mean: float, contrast: float) -> Pixels:
    """Put `mean` at mid-gray, whatever the lamp, and spread `contrast` over `LEVELS_PER_SD`."""
    gain = LEVELS_PER_SD / (mean * max(contrast, 1e-3))
    return cast(Pixels, cv2.addWeighted(gray, gain, gray, 0, MID_GRAY - gain * mean))


def _enlargement(micrograph: Micrograph, spec: MicrographInput) -> float:
    return (micrograph.pixel_um or spec.camera_pixel_um) / spec.pixel_um


def _detail(columns: Pixels) -> tuple[float, float]:
    """Focus and structure, from the mean squared second differences down the columns."""
    levels = columns.astype(np.int16, order="C")
    twice = levels + levels
    noise, fine, coarse = (
        cv2.norm(levels[2 * lag :] + levels[: -2 * lag], twice[lag:-lag], cv2.NORM_L2SQR)
        / twice[lag:-lag].size
        for lag in _LAGS_PX
    )
    fine, coarse = (max(power - noise, 0) + _NOISE_KEPT * noise for power in (fine, coarse))
    return (fine / coarse) ** 0.5 if coarse else 0.0, coarse**0.5
