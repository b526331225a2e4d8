"""From a dish photo to a graph's input, or to the reason why the photo is of no use."""

import cv2
import numpy as np

from edge.core.errors import UnusableReading
from edge.core.photo_input import Patch, PhotoInput
from edge.core.reading import Floats, Photo, Pixels
from edge.core.wording import _
from edge.vision.appearance import VIEW, VIEW_PX, appearance
from edge.vision.dish import Disc, along_rays, filled_frame, find_milk
from edge.vision.paper_features import SIDE_PX, paper_features

_DARK, _CLIPPED = 80, 252  # gray levels
_SPOT, _SHEEN, _BURNT_OUT = 0.008, 0.1, 0.35  # shares of the milk that are clipped
_LEAST_RADIUS_PX = 50
_LEAST_SHARPNESS = 1.19  # an edge smeared over about 2 % of the radius
_MEASURED = 0.85  # of the radius; further out are the wall's reflections
_CARD_LEVEL = 180.0
_SQUARE = 0.6  # half the side of the paper's square, in radii: its corners stay off the wall


def prepare_photo(photo: Photo, spec: PhotoInput) -> Floats:
    """One float32 row. Raises `UnusableReading` with the cause and the remedy."""
    disc = locate(photo.pixels, close_up=spec.close_up)
    view = _crop(photo.pixels, disc, VIEW_PX / 2 / VIEW.radius, VIEW_PX)
    _check_light(view)
    if not spec.close_up and _sharpness(view) < _LEAST_SHARPNESS:
        raise UnusableReading(_("The photo is blurred. Focus the camera and hold it still."))
    gains = _card_gains(photo.pixels, spec.patch) if spec.patch else np.ones(3)
    if spec.features == "paper":
        square = cv2.transform(_crop(photo.pixels, disc, _SQUARE, SIDE_PX), np.diag(gains))
        row = paper_features(np.asarray(square, np.uint8))
    else:
        row = appearance(view, gains)
    return row[None].astype(np.float32)


def locate(pixels: Pixels, *, close_up: bool = False) -> Disc:
    """Where the milk is. Raises `UnusableReading` if there is none to be seen."""
    disc = filled_frame(pixels) if close_up else find_milk(pixels)
    if disc is None:
        step = max(1, min(pixels.shape[:2]) // 100)
        levels = pixels[::step, ::step].max(axis=2)
        if np.percentile(levels, 99.5) < _DARK:
            raise _underexposed()
        if np.mean(levels >= _CLIPPED) > 0.5:
            raise _overexposed()
        raise UnusableReading(
            _("No dish of milk is in view. Fill the dish and put all of it under the camera.")
        )
    if disc.radius < _LEAST_RADIUS_PX:
        raise UnusableReading(_("The dish is too small in the photo. Move the camera closer."))
    height, width = pixels.shape[:2]
    if min(disc.x, disc.y, width - disc.x, height - disc.y) < _MEASURED * disc.radius:
        raise UnusableReading(_("The dish is partly out of view. Centre it under the camera."))
    return disc


def _crop(pixels: Pixels, disc: Disc, radii: float, side_px: int) -> Pixels:
    """The square that reaches `radii` from the centre. Beyond the frame, its border repeats."""
    # Sampled at a whole multiple of the result and then averaged, so that fine grain cannot alias.
    multiple = min(4, max(1, round(2 * radii * disc.radius / side_px)))
    fine_px = multiple * side_px
    step = 2 * radii * disc.radius / fine_px
    reach = step * (fine_px - 1) / 2
    fine = cv2.warpAffine(
        pixels,
        np.array([[step, 0, disc.x - reach], [0, step, disc.y - reach]]),
        (fine_px, fine_px),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(cv2.resize(fine, (side_px, side_px), interpolation=cv2.INTER_AREA), np.uint8)


def _check_light(view: Pixels) -> None:
    across = (np.arange(0, VIEW_PX, 4) - VIEW.x) / VIEW.radius
    milk = np.hypot(across, across[:, None]) < _MEASURED
    blue, green, red = cv2.split(view[::4, ::4])
    brightest, dimmest = cv2.max(cv2.max(blue, green), red), cv2.min(cv2.min(blue, green), red)
    if np.median(brightest[milk]) < _DARK:
        raise _underexposed()
    if np.mean(brightest[milk] >= _CLIPPED) > _BURNT_OUT:
        raise _overexposed()
    white = dimmest[milk] >= _CLIPPED - 4
    if white.mean() > _SPOT:
        # A reflection stands out. The lamp's side of a bright photo only just reaches white.
        spot = white & (cv2.subtract(dimmest, cv2.medianBlur(dimmest, 51))[milk] > 25)
        if spot.mean() > _SPOT or white.mean() > _SHEEN:
            raise UnusableReading(_("There is glare on the milk. Close the box or shade the lamp."))


def _sharpness(view: Pixels) -> float:
    """How much steeper the milk's edge is than a blurred copy of it: 1 for no steeper."""
    gray = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY).astype(np.float32)
    radii = VIEW.radius + np.arange(-30.0, 21)
    rays, _directions = along_rays(np.asarray(cv2.blur(gray, (3, 3)), np.float32), VIEW, radii)
    blurred = cv2.GaussianBlur(rays, (17, 1), 3)
    steep, soft = (np.abs(v[:, 2:] - v[:, :-2]) for v in (rays, blurred))
    # Only at the edge itself: elsewhere, the camera's noise would pass for sharpness.
    near = np.abs(np.arange(soft.shape[1]) - soft.argmax(axis=1)[:, None]) <= 2
    steep, soft = (steep * near).max(axis=1), soft.max(axis=1)
    strong = soft >= np.median(soft)
    return float(np.median(steep[strong] / (soft[strong] + 1e-3)))


def _card_gains(pixels: Pixels, patch: Patch) -> Floats:
    """What to multiply each channel by for the reference card to come out a standard gray."""
    left, top, width, height = np.tile(pixels.shape[1::-1], 2) * patch
    card = pixels[int(top) : int(top + height) + 1, int(left) : int(left + width) + 1]
    mean, spread = (np.ravel(values) for values in cv2.meanStdDev(card))
    even = spread.max() < 0.08 * mean.max() and mean.min() > 0.6 * mean.max()
    if not even or mean.min() < _DARK or mean.max() >= _CLIPPED:
        raise UnusableReading(
            _("The reference patch is covered, dirty or badly lit. Clean it and keep it in view.")
        )
    return np.asarray(_CARD_LEVEL / mean)


def _underexposed() -> UnusableReading:
    return UnusableReading(_("The photo is underexposed: too dark. Check the lamp and exposure."))


def _overexposed() -> UnusableReading:
    return UnusableReading(_("The photo is overexposed: too bright. Shorten the exposure."))
