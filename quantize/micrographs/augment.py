"""Random training crops, varied as microscopes vary (section 4.2 of the centrifugation paper)."""

from typing import cast

import cv2
import numpy as np

from edge.core.reading import Floats, Pixels
from edge.vision.fields import LEVELS_PER_SD, normalise, to_gray
from quantize.data.splits import Indices
from quantize.micrographs.dataset import FieldSet

_LUMA_BGR = np.array([0.114, 0.587, 0.299])
_WAVELENGTH_BGR_UM = np.array([0.465, 0.535, 0.605])
_RADIATION_UM_K = 14388.0  # Planck's second constant
_LAMP_K = (3000.0, 5000.0, 15000.0)  # warmest, usual and coldest
_HUE_RADIANS = 0.3
_BRIGHTNESS = 0.01
_CONTRAST = 0.3
_ABERRATION = 0.002
_DEFOCUS_PX = (0.4, 1.4)
_NOISE_STENCIL = np.outer([1, -2, 1], [1, -2, 1]) / 6  # Immerkær, 1996


class Crops:
    """Draws crops from a set's fields, normalised as a unit normalises the whole field."""

    def __init__(self, data: FieldSet) -> None:
        self._data = data
        self._known: dict[int, tuple[Floats, float]] = {}
        self._grain = np.random.default_rng(0).standard_normal(
            (2 * data.spec.side_px,) * 2, np.float32
        )

    def draw(self, rows: Indices, side_px: int, rng: np.random.Generator) -> Pixels:
        """One crop of each of `rows`, as (rows, side, side)."""
        return np.stack([self._crop(row, side_px, rng) for row in rows.tolist()])

    def _crop(self, row: int, side_px: int, rng: np.random.Generator) -> Pixels:
        micrograph = self._data.fields[row].micrograph
        height, width = micrograph.pixels.shape[:2]
        top, left = (int(rng.integers(n - side_px + 1)) for n in (height, width))
        crop = micrograph.pixels[top : top + side_px, left : left + side_px]
        if row not in self._known:
            self._known[row] = np.array(cv2.mean(micrograph.pixels)[:3]), _noise(micrograph.pixels)
        colour, noise = self._known[row]
        mean = float(colour[0])
        if crop.ndim == 3:
            if rng.random() < 0.5:
                scale = rng.uniform(-_ABERRATION, _ABERRATION)
                crop = chromatic_aberration(crop, (width / 2 - left, height / 2 - top), scale)
            mean = float(_LUMA_BGR @ colour)
            warmest, usual, coldest = _LAMP_K
            lamp_k = 1 / rng.triangular(1 / coldest, 1 / usual, 1 / warmest)
            weights = gray_weights(lamp_k, rng.uniform(-_HUE_RADIANS, _HUE_RADIANS))
            crop = cast(Pixels, cv2.transform(crop, weights[None] * (mean / (weights @ colour))))
        contrast = self._data.spec.contrast[micrograph.serial or ""]
        brightness, stretch = np.exp(rng.uniform(-1, 1, 2) * (_BRIGHTNESS, _CONTRAST))
        crop = normalise(crop, mean * brightness, contrast * stretch)
        if rng.random() < 0.5:
            # Not in the paper. Blur weakens the same fine texture as centrifuging does, so without
            # this, slightly unsharp fields of honest milk are called centrifuged.
            down, across = rng.integers(len(self._grain) - side_px, size=2)
            grain = self._grain[down : down + side_px, across : across + side_px]
            level = noise * LEVELS_PER_SD / (mean * contrast * stretch) * rng.uniform(0.6, 1.6)
            crop = defocused(crop, rng.uniform(*_DEFOCUS_PX), level * grain)
        if rng.random() < 0.2:
            crop = dusted(crop, rng)
        return symmetry(crop, int(rng.integers(8)))


def symmetry(square: Pixels, number: int) -> Pixels:
    """One of the eight ways to turn and mirror a square."""
    turned = cv2.transpose(square) if number & 4 else square
    return cast(Pixels, cv2.flip(turned, (number & 3) - 2) if number & 3 else turned)


def gray_weights(lamp_k: float, hue_radians: float) -> Floats:
    """Each channel's share of gray, under a black-body lamp and with the hue turned.

    Planckian jitter (Zini et al., 2022), hue jitter and zero saturation are all linear, so one
    pass over the pixels does the three.
    """
    exponents = _RADIATION_UM_K / _WAVELENGTH_BGR_UM
    lamp = np.expm1(exponents / _LAMP_K[1]) / np.expm1(exponents / lamp_k)
    # Rodrigues' rotation about the gray axis.
    across = (_LUMA_BGR[[2, 0, 1]] - _LUMA_BGR[[1, 2, 0]]) / 3**0.5
    turned = 1 / 3 + (_LUMA_BGR - 1 / 3) * np.cos(hue_radians) + across * np.sin(hue_radians)
    weights: Floats = turned * lamp
    return weights


def chromatic_aberration(crop: Pixels, centre: tuple[float, float], scale: float) -> Pixels:
    """Blue and red rescaled in opposite directions about the optical axis, at (x, y) `centre`."""
    channels = list(cv2.split(crop))
    for index, factor in ((0, 1 + scale), (2, 1 - scale)):
        stretch = cv2.getRotationMatrix2D(centre, 0, factor)
        channels[index] = cv2.warpAffine(
            channels[index], stretch, crop.shape[1::-1], borderMode=cv2.BORDER_REFLECT
        )
    return cast(Pixels, cv2.merge(channels))


def defocused(gray: Pixels, sigma_px: float, noise: Floats) -> Pixels:
    """Blurred, with the camera's noise put back: real defocus comes before the sensor."""
    return cast(Pixels, cv2.add(cv2.GaussianBlur(gray, (0, 0), sigma_px), noise, dtype=cv2.CV_8U))


def dusted(gray: Pixels, rng: np.random.Generator) -> Pixels:
    """Under the shadow of dust on a lens: a few overlapping blobs, far out of focus."""
    shrink = 8
    shadow = np.zeros([side // shrink for side in gray.shape], np.float32)
    near = rng.uniform(0, len(shadow), 2)
    for _ in range(3):
        x, y = (near + rng.normal(0, 4, 2)).astype(int).tolist()
        cv2.circle(shadow, (x, y), int(rng.integers(3, 9)), (1.0,), cv2.FILLED)
    soft = cv2.resize(cv2.GaussianBlur(shadow, (0, 0), 3), gray.shape[::-1])
    depth = rng.uniform(0, LEVELS_PER_SD)
    return cast(Pixels, cv2.addWeighted(gray, 1, soft, -depth, 0, dtype=cv2.CV_8U))


def _noise(pixels: Pixels) -> float:
    """The SD of the camera's noise, in gray levels."""
    residue = cv2.filter2D(to_gray(pixels[: len(pixels) // 4]), cv2.CV_32F, _NOISE_STENCIL)
    return float(np.abs(residue).mean() * (np.pi / 2) ** 0.5)
