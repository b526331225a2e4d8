"""What the milk looks like: its colour, how that changes toward the wall, and its texture.

All are logarithms or ratios, so exposure moves only the lightness, and none changes when the
dish is turned.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.reading import Floats, Pixels
from edge.vision.dish import Disc, along_rays

VIEW_PX = 512
VIEW = Disc((VIEW_PX - 1) / 2, (VIEW_PX - 1) / 2, VIEW_PX / 2.2)  # where the dish lies in a view

_RINGS = (0.0, 0.5, 0.7, 0.85, 0.92, 0.96, 0.98, 0.995, 1.04, 1.09)  # in radii of the dish
_ZONES = (0.0, 0.55, 0.85)
_OCTAVES = 5
_TINTS = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 0.5, 0.5], [0, 1, -1]])  # light, yellow, green
_TEXTURES = 9
_NOISE = 1e-4  # contrast that 8 bits cannot hold

BLOCKS = np.repeat(
    ["colour", "rim", "surround", "texture"],
    [3, 3 * (len(_RINGS) - 4), 3, _OCTAVES * (len(_ZONES) - 1) * _TEXTURES],
)


def appearance(view: Pixels, gains: Floats) -> Floats:
    """The statistics of a BGR view, whose channels are first multiplied by `gains`."""
    return np.concatenate([_colours(view, gains), _textures(view)])


def _colours(view: Pixels, gains: Floats) -> Floats:
    steps = 12
    radii = np.interp(np.arange(0.5, steps * (len(_RINGS) - 1)) / steps, range(len(_RINGS)), _RINGS)
    values, _ = along_rays(view, VIEW, VIEW.radius * radii)
    by_ray = np.sort(values.reshape(len(values), -1, steps, 3).mean(axis=2), axis=0)
    # The middle half of the rays leaves out bubbles, reflections and shadows.
    rings = by_ray[len(values) // 4 : -len(values) // 4].mean(axis=0)
    tints = np.log(rings * gains + 1) @ _TINTS.T
    centre = tints[:2].mean(axis=0)
    return np.concatenate([centre, (tints[2:-2] - centre).ravel(), tints[-1] - centre])


def _textures(view: Pixels) -> Floats:
    """Statistics of a Laplacian pyramid of lightness and yellowness, by octave and zone."""
    logs = cv2.LUT(view, np.log(np.arange(256, dtype=np.float32) + 8))
    planes = cv2.split(cv2.transform(logs, _TINTS[:2]))
    found = []
    for _ in range(_OCTAVES):
        halves = [cv2.pyrDown(plane) for plane in planes]
        bands = [plane - cv2.pyrUp(half) for plane, half in zip(planes, halves, strict=True)]
        for zone in _zones(len(bands[0])):
            light, yellow = (band.take(zone) for band in bands)
            power = np.sqrt((light @ light) * (yellow @ yellow)) + len(zone) * _NOISE**2
            found += [*_shape(light), *_shape(yellow), light @ yellow / power]
        planes = halves
    return np.array(found)


def _shape(band: Floats) -> list[float]:
    """Mean and typical contrast, how sparse it is, and whether light or dark spots prevail."""
    size = np.abs(band) + _NOISE
    mean, power = size.mean(), size @ size / len(size)
    typical = np.sqrt(size).mean() ** 2
    return [*np.log([mean, typical, np.sqrt(power) / mean]), band @ size / len(size) / power]


@cache
def _zones(side_px: int) -> list[NDArray[np.intp]]:
    across = (np.arange(side_px) + 0.5 - side_px / 2) * VIEW_PX / side_px / VIEW.radius
    zone = np.digitize(np.hypot(across, across[:, None]), _ZONES)
    return [np.flatnonzero(zone == k) for k in range(1, len(_ZONES))]
