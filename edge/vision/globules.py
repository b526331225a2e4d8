"""The fat globules of a micrograph: their sizes and shapes, and the distribution of sizes."""

from collections.abc import Sequence

import cv2
import msgspec
import numpy as np

from edge.core.reading import Floats, Pixels
from edge.vision.outlines import find_outlines


class Globule(msgspec.Struct, frozen=True, eq=False):
    """`diameter_um` is that of a circle of the same area. `outline` is (points, 2): x and y.

    A globule that is `cut` by the frame is measured on its outline's continuation.
    """

    x_px: float
    y_px: float
    diameter_um: float
    area_um2: float
    circularity: float
    eccentricity: float
    cut: bool
    outline: Floats


class SizeDistribution(msgspec.Struct, frozen=True):
    """Percentiles by number, the means weighted by surface and by volume, and a histogram."""

    count: int
    d10_um: float
    d50_um: float
    d90_um: float
    d32_um: float
    d43_um: float
    edges_um: list[float]
    counts: list[int]


def find_globules(pixels: Pixels, pixel_um: float) -> list[Globule]:
    """The globules of a gray or BGR picture, from top to bottom."""
    gray = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    corner = np.array(gray.shape[::-1]) - 1
    globules = []
    for outline in find_outlines(np.asarray(gray, np.uint8)).astype(np.float32):
        moments = cv2.moments(outline)
        area_px = moments["m00"]
        spread = moments["mu20"] + moments["mu02"]
        stretch = np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
        globules.append(
            Globule(
                x_px=moments["m10"] / area_px,
                y_px=moments["m01"] / area_px,
                diameter_um=2 * (area_px / np.pi) ** 0.5 * pixel_um,
                area_um2=area_px * pixel_um**2,
                circularity=4 * np.pi * area_px / cv2.arcLength(outline, closed=True) ** 2,
                eccentricity=float(np.sqrt(2 * stretch / (spread + stretch))),
                cut=bool(((outline < 0) | (outline > corner)).any()),
                outline=outline,
            )
        )
    return sorted(globules, key=lambda globule: globule.y_px)


def size_distribution(diameters_um: Sequence[float] | Floats) -> SizeDistribution:
    """Of at least one globule. Each bin of the histogram is a third of a doubling."""
    sizes = np.asarray(diameters_um, float)
    bins = np.floor(3 * np.log2(sizes)).astype(int)
    d10, d50, d90 = np.percentile(sizes, [10, 50, 90]).tolist()
    return SizeDistribution(
        count=len(sizes),
        d10_um=d10,
        d50_um=d50,
        d90_um=d90,
        d32_um=float(np.average(sizes, weights=sizes**2)),
        d43_um=float(np.average(sizes, weights=sizes**3)),
        edges_um=(2 ** (np.arange(bins.min(), bins.max() + 2) / 3)).tolist(),
        counts=np.bincount(bins - bins.min()).tolist(),
    )
