"""Finding the milk in a photo: a round dish on any ground, or a pale pool of any shape."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.reading import Floats, Pixels

_SEARCH_PX = 160  # the shorter side of the copy that is searched
_RADII_PX = 2 * np.arange(7, 52, dtype=np.float32)
_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_RAYS = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_VOTERS = 2000
_LEAST_STEP = 2.0  # gray levels a pixel, for an edge
_LEAST_OUTLINE = 0.7  # the share of a circle that must lie on an edge
_SURELY_ROUND = 0.8  # a score
_OVALS = ((1.0, 0.75), (0.75, 1.0))  # a dish seen aslant, or in a photo that was squeezed square
_SHADED = 0.4  # the milk's dark parts over its light ones, with a shadow across it
_PALE = 100  # a gray level that can be milk even with a lamp in view
_LEAST_CHANGE = 3  # gray levels, between milk and the ground


class Disc(NamedTuple):
    """A circle, in pixels."""

    x: float
    y: float
    radius: float


def find_milk(pixels: Pixels) -> Disc | None:
    """The dish's outline or, in an oval or another vessel, the widest circle within the milk."""
    scale = _SEARCH_PX / min(pixels.shape[:2])
    if not 0.25 < pixels.shape[0] / pixels.shape[1] < 4 or scale > 2:
        return None
    size = np.rint(np.array(pixels.shape[1::-1]) * scale).astype(int)
    # Sampling down to a whole multiple first is many times quicker than averaging every pixel.
    double = cv2.resize(pixels, (2 * size).tolist(), interpolation=cv2.INTER_LINEAR)
    small = np.asarray(cv2.resize(double, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
    gray = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)
    smooth = np.asarray(cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.8), np.float32)

    for disc in _vessels(smooth, gray):
        if _evenness(gray, disc) and not _is_empty(smooth, disc):
            return _scaled(disc, 1 / scale, 1 / scale)
    return None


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


def _vessels(smooth: Floats, gray: Pixels) -> Iterator[Disc]:
    """Where milk may be, the likeliest first."""
    dishes = _dishes(smooth, gray, 1, 1)
    if not any(score > _SURELY_ROUND for score, _ in dishes):
        dishes += [dish for stretch in _OVALS for dish in _dishes(smooth, gray, *stretch)]
    yield from (disc for _, disc in sorted(dishes, reverse=True))
    yield from _pools(cv2.threshold(gray, 0, 1, cv2.THRESH_OTSU)[1], margin_px=0.5)
    # On a pale ground, only its edge sets the milk apart.
    slopes = cv2.magnitude(*(cv2.Sobel(smooth, -1, *xy, scale=1 / 8) for xy in ((1, 0), (0, 1))))
    yield from _pools(slopes.max(axis=2) < _LEAST_STEP, margin_px=2.5)


def _dishes(smooth: Floats, gray: Pixels, across: float, down: float) -> list[tuple[float, Disc]]:
    """The outlines that are round once the picture is stretched so, with scores of up to 1."""
    stretched = np.asarray(cv2.resize(smooth, None, fx=across, fy=down), np.float32)
    found = []
    for guess in _circles(stretched):
        circle, outline = _fit_circle(stretched, guess)
        if outline >= _LEAST_OUTLINE:
            disc = _scaled(circle, 1 / across, 1 / down)
            # Size counts a little, so that a round reflection is not taken for the dish.
            size = 2 * disc.radius / _SEARCH_PX
            found.append((outline * _evenness(gray, disc) ** 0.2 * size**0.1, disc))
    return found


def _scaled(disc: Disc, across: float, down: float) -> Disc:
    x, y, radius = disc
    return Disc((x + 0.5) * across - 0.5, (y + 0.5) * down - 0.5, radius * min(across, down))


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
    pale = middle > min(0.55 * np.percentile(gray[::2, ::2], 99.5), _PALE)
    return float(low / high) if pale and low > _SHADED * high else 0.0


def _is_empty(smooth: Floats, disc: Disc) -> bool:
    """Whether the ground looks the same through the dish as beside it."""
    values, rays = along_rays(smooth, disc, disc.radius * np.array([0.8, 1.2]))
    steps = np.abs(values[:, 0] - values[:, 1]).max(axis=1)
    return len(rays) > len(_RAYS) / 2 and float(np.percentile(steps, 75)) < _LEAST_CHANGE


def _pools(mask: NDArray[Any], margin_px: float) -> Iterator[Disc]:
    """The widest circle in each large, convex patch of `mask` that the frame holds whole."""
    mask = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:4]:
        left, top, width, height = cv2.boundingRect(outline)
        margins = (left, top, mask.shape[1] - left - width, mask.shape[0] - top - height)
        hull = cv2.convexHull(outline)
        if 0 in margins or cv2.contourArea(outline) < 0.9 * cv2.contourArea(hull):
            continue
        filled = cv2.fillConvexPoly(np.zeros_like(mask), hull, (1,))
        depth = cv2.distanceTransform(np.pad(filled, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
        y, x = np.argwhere(depth >= depth.max() - 0.5).mean(axis=0)
        disc = Disc(float(x), float(y), float(depth.max()) - margin_px)
        if disc.radius > 0.08 * _SEARCH_PX:
            yield disc
