"""What the milk looks like: its colour, how that changes toward the wall, and its texture.

All statistics are logarithms or ratios, so exposure moves only the lightness, and none depends on
which way round the dish stands. They come in blocks, among which training chooses.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.reading import Floats, Pixels
from edge.vision.dish import Disc, along_rays

VIEW_PX = 512
VIEW = Disc((VIEW_PX - 1) / 2, (VIEW_PX - 1) / 2, VIEW_PX / 2.2)  # where the dish lies in a view
BLOCKS = {
    "colour": 3,
    "rim": 15,
    "surround": 3,
    "contrast": 40,
    "spots": 50,
    "streaks": 20,
    "patterns": 40,
}

# In radii of the dish. Two make the centre, five the rim; the wall is skipped for the surround.
_RINGS = (0.0, 0.5, 0.7, 0.85, 0.92, 0.96, 0.98, 0.995, 1.04, 1.09)
_ZONES = (0.0, 0.55, 0.85)
_MARGIN_PX = 48  # of the view, outside the zones
_OCTAVES = 5
_TINTS = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 0.5, 0.5], [0, 1, -1]])  # light, yellow, green
_LOGS = np.log(np.arange(256, dtype=np.float32) + 8)
_FAINT = 1e-4  # contrast that 8 bits cannot hold
_AROUND = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_PATTERN = np.where((np.roll(_BITS, 1, axis=1) != _BITS).sum(axis=1) > 2, 9, _BITS.sum(1, int))


def appearance(view: Pixels, gains: Floats) -> Floats:
    """The statistics of a BGR view, in the order of `BLOCKS`. `gains` correct its colour."""
    return np.concatenate([_colours(view, gains), *_textures(view)])


def _colours(view: Pixels, gains: Floats) -> Floats:
    """Thin milk is darker and bluer, and lets light out through the wall from further in."""
    steps = 12
    radii = np.interp(np.arange(0.5, steps * (len(_RINGS) - 1)) / steps, range(len(_RINGS)), _RINGS)
    values, _ = along_rays(view, VIEW, VIEW.radius * radii)
    by_ray = np.sort(values.reshape(len(values), -1, steps, 3).mean(axis=2), axis=0)
    # The middle half of the rays leaves out bubbles, reflections and shadows.
    rings = by_ray[len(values) // 4 : -len(values) // 4].mean(axis=0)
    tints = np.log(rings * gains + 1) @ _TINTS.T
    centre = tints[:2].mean(axis=0)
    return np.concatenate([centre, (tints[2:-2] - centre).ravel(), tints[-1] - centre])


def _textures(view: Pixels) -> list[list[float]]:
    """Four blocks, from a Laplacian pyramid of lightness and yellowness, by octave and zone."""
    inner = view[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
    planes = list(cv2.split(cv2.transform(cv2.LUT(inner, _LOGS), _TINTS[:2])))
    contrast: list[float] = []
    spots: list[float] = []
    streaks: list[float] = []
    patterns: list[float] = []
    for octave in range(_OCTAVES):
        halves = [cv2.pyrDown(plane) for plane in planes]
        bands = [cv2.subtract(p, cv2.pyrUp(h)) for p, h in zip(planes, halves, strict=True)]
        zones = _zones(len(bands[0]))
        for zone in zones:
            light, yellow = (band.take(zone) for band in bands)
            powers = []
            for values in (light, yellow):
                size = np.abs(values) + _FAINT
                mean, power = size.mean(), np.square(size).mean()
                contrast += [np.log(mean), 2 * np.log(np.sqrt(size).mean())]
                # How sparse the spots are, and whether light or dark ones prevail.
                spots += [np.log(np.sqrt(power) / mean), (values * size).mean() / power]
                powers.append(power)
            spots.append((light * yellow).mean() / np.sqrt(np.prod(powers)))
        for coherence in map(_coherence, bands):
            streaks += [coherence.take(zone).mean() for zone in _zones(len(coherence))]
        if octave < _OCTAVES - 1:
            patterns += _patterns(bands[0], np.concatenate(zones))
        planes = halves
    return [contrast, spots, streaks, patterns]


def _coherence(band: NDArray[Any]) -> Floats:
    """The structure tensor's coherence, at half size: 1 in a streak or at an edge, 0 in grain."""
    x, y = (cv2.Scharr(band, -1, *order) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (cv2.GaussianBlur(cv2.pyrDown(t), (5, 5), 0.87) for t in (x * x, y * y, x * y))
    return np.asarray(cv2.magnitude(xx - yy, 2 * xy) / (xx + yy + _FAINT**2))


def _patterns(band: NDArray[Any], among: NDArray[np.intp]) -> list[float]:
    """The shares of the ten uniform local binary patterns (Ojala and others, 2002), rooted."""
    side, codes = len(band), np.zeros(band.shape, np.uint8)
    inner, level = codes[1:-1, 1:-1], band[1:-1, 1:-1] + 1e-5  # above the rounding of a flat area
    for down, across in _AROUND:
        inner += inner + (band[down : side - 2 + down, across : side - 2 + across] > level)
    counts = np.bincount(_PATTERN, np.bincount(codes.take(among), minlength=256))
    return list(np.sqrt(counts / len(among)))


@cache
def _zones(side_px: int) -> list[NDArray[np.intp]]:
    step = (VIEW_PX - 2 * _MARGIN_PX) / side_px / VIEW.radius
    across = (np.arange(side_px) + 0.5 - side_px / 2) * step
    zone = np.digitize(np.hypot(across, across[:, None]), _ZONES)
    return [np.flatnonzero(zone == k) for k in range(1, len(_ZONES))]
