"""Finding the milk in a photo: a round dish on any ground, or a pale pool of any shape."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.reading import Floats, Pixels

_SEARCH_PX = 160  # the shorter side of the copy that is searched
_RADII_PX = 2 * np.arange(7, 52, dtype=np.float32)
_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_RAYS = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_VOTERS = 2000
_LEAST_STEP = 2.0  # gray levels a pixel, for an edge
_LEAST_OUTLINE = 0.7  # the share of a circle that must lie on an edge


class Disc(NamedTuple):
    """A circle, in pixels."""

    x: float
    y: float
    radius: float


def find_milk(pixels: Pixels) -> Disc | None:
    """The dish's outline or, in another vessel, the widest circle within the milk."""
    scale = _SEARCH_PX / min(pixels.shape[:2])
    if not 0.25 < pixels.shape[0] / pixels.shape[1] < 4 or scale > 2:
        return None
    size = np.rint(np.array(pixels.shape[1::-1]) * scale).astype(int)
    # Sampling down to a whole multiple first is many times quicker than averaging every pixel.
    double = cv2.resize(pixels, (2 * size).tolist(), interpolation=cv2.INTER_LINEAR)
    small = np.asarray(cv2.resize(double, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
    gray = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)
    smooth = np.asarray(cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.8), np.float32)

    best, found = 0.0, None
    for guess in _circles(smooth):
        disc, outline = _fit_circle(smooth, guess)
        if outline >= _LEAST_OUTLINE:
            # Size counts a little, so that a round reflection is not taken for the dish.
            score = outline * _evenness(gray, disc) ** 0.2 * disc.radius**0.1
            if score > best:
                best, found = score, disc
    found = found or _pool(gray)
    if found is None:
        return None
    x, y, radius = found
    return Disc((x + 0.5) / scale - 0.5, (y + 0.5) / scale - 0.5, radius / scale)


def filled_frame(pixels: Pixels) -> Disc | None:
    """The middle of a close-up, if that is pale and even."""
    height, width = pixels.shape[:2]
    disc = Disc((width - 1) / 2, (height - 1) / 2, min(height, width) / 2.2)
    gray = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)
    return disc if _evenness(gray, disc) else None


def along_rays(picture: Floats | Pixels, disc: Disc, radii_px: Floats) -> tuple[Floats, Floats]:
    """(rays, radii, ...) values outward from the centre, and the directions of those rays.

    Rays that leave the frame are left out.
    """
    ends = _RAYS * radii_px[-1] + disc[:2]
    rays = _RAYS[((ends >= 0) & (ends <= np.array(picture.shape[1::-1]) - 1)).all(axis=1)]
    if not len(rays):
        return np.empty((0, len(radii_px), *picture.shape[2:])), rays
    points = (rays[:, None] * radii_px[:, None] + disc[:2]).astype(np.float32)
    values = cv2.remap(picture, points[..., 0], points[..., 1], cv2.INTER_LINEAR)
    return values.astype(np.float32), rays


def _circles(smooth: Floats, count: int = 5) -> Iterator[Disc]:
    """A Hough transform: each edge votes for centres on either side of it, at every radius."""
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    low = 12 * _LEAST_STEP
    edges = cv2.Canny(across.astype(np.int16), down.astype(np.int16), low, low, L2gradient=True)
    points = np.flatnonzero(edges)
    y, x = np.divmod(points[:: len(points) // _VOTERS + 1], edges.shape[1])
    slopes = across[y, x] + 1j * down[y, x]
    steepest = slopes[np.arange(len(y)), np.abs(slopes).argmax(axis=1)]
    reach = np.concatenate([_RADII_PX, -_RADII_PX])[:, None] * (steepest / np.abs(steepest))
    cell_x = (reach.real + x.astype(np.float32)) / 3
    cell_y = (reach.imag + y.astype(np.float32)) / 3
    height, width = edges.shape[0] // 3, edges.shape[1] // 3
    layer, edge = np.nonzero((cell_x >= 0) & (cell_x < width) & (cell_y >= 0) & (cell_y < height))
    rows = layer % len(_RADII_PX) * height + cell_y[layer, edge].astype(int)
    cells = rows * width + cell_x[layer, edge].astype(int)
    counts = np.bincount(cells, minlength=len(_RADII_PX) * height * width).astype(np.float32)
    votes = cv2.GaussianBlur(counts.reshape(-1, width), (3, 3), 0).reshape(-1, height, width)
    votes = votes / np.sqrt(_RADII_PX)[:, None, None]
    for _ in range(count):
        k, row, column = map(int, np.unravel_index(votes.argmax(), votes.shape))
        yield Disc(3 * column + 1.5, 3 * row + 1.5, float(_RADII_PX[k]))
        votes[max(k - 2, 0) : k + 3, max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4] = 0


def _fit_circle(smooth: Floats, disc: Disc) -> tuple[Disc, float]:
    """The circle through the strongest edges nearby, and the share of it that lies on them."""
    outline = 0.0
    for reach_px in (5.0, 3.0, 2.5):
        offsets = np.arange(-reach_px, reach_px + 0.1, 0.25)
        values, rays = along_rays(smooth, disc, disc.radius + offsets)
        if len(rays) < len(_RAYS) / 2 or disc.radius < 2 * reach_px:
            return disc, 0.0
        steps = np.abs(values[:, 4:] - values[:, :-4]).max(axis=2)
        # The centre of a peak, rather than its top, is good to a fraction of a pixel.
        peaks = np.maximum(steps - 0.7 * steps.max(axis=1, keepdims=True), 0) + 1e-6
        found = peaks @ offsets[2:-2] / peaks.sum(axis=1)
        on_edge = steps.max(axis=1) > _LEAST_STEP
        design, weights = np.column_stack([rays, np.ones(len(rays))]), on_edge + 1e-3
        for _ in range(3):
            weighted = design.T * weights
            shift = np.linalg.solve(weighted @ design, weighted @ found)
            misses = found - design @ shift
            weights = on_edge / (1 + misses**2) ** 2 + 1e-3
        disc = Disc(*(shift + disc).tolist())
        close = np.abs(misses) < 0.6 + 0.02 * disc.radius
        outline = float(np.mean(close * np.minimum(steps.max(axis=1) / (3 * _LEAST_STEP), 1)))
    return disc, outline


def _evenness(gray: Pixels, disc: Disc) -> float:
    """Near 1 where the disc holds something pale and even, and 0 where it cannot be milk."""
    inside, _ = along_rays(gray, disc, disc.radius * np.sqrt(np.linspace(0.01, 0.75, 12)))
    if not inside.size:
        return 0.0
    low, middle, high = np.percentile(inside, [4, 50, 90])
    pale = middle > 0.55 * np.percentile(gray[::2, ::2], 99.5)
    return float(low / high) if pale and low > 0.55 * high else 0.0


def _pool(gray: Pixels) -> Disc | None:
    """The widest circle in a pale, convex patch that the frame holds whole."""
    _, pale = cv2.threshold(gray, 0, 1, cv2.THRESH_OTSU)
    pale = cv2.morphologyEx(pale, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(pale, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:4]:
        left, top, width, height = cv2.boundingRect(outline)
        margins = (left, top, gray.shape[1] - left - width, gray.shape[0] - top - height)
        hull = cv2.convexHull(outline)
        if 0 in margins or cv2.contourArea(outline) < 0.9 * cv2.contourArea(hull):
            continue
        filled = cv2.fillConvexPoly(np.zeros_like(gray), hull, (1,))
        depth = cv2.distanceTransform(np.pad(filled, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
        y, x = np.argwhere(depth >= depth.max() - 0.5).mean(axis=0)
        disc = Disc(float(x), float(y), float(depth.max()) - 0.5)
        if disc.radius > 0.08 * _SEARCH_PX and _evenness(gray, disc):
            return disc
    return None
