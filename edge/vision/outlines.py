"""Outlines of round objects, light or dark, alone or packed, at any size.

A threshold cannot part objects that touch, nor fill those that show only as a ring. Their edges
can: around a round object every slope of brightness points at its centre. Centres are sought so
at each size, an ellipse is fitted to the edge about each, and the best supported are kept.

Points and slopes are complex numbers, x + iy.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.reading import Floats, Pixels

Points = NDArray[np.complexfloating[Any, Any]]
Indices = NDArray[np.intp]

_RAYS = 32
_TURN = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
_OUTWARD = np.exp(1j * _TURN).astype(np.complex64)
# The radius in each direction is a sum of these: a size, a shift and a stretch.
_SHAPES = np.array([_TURN**0, *(f(k * _TURN) for k in (1, 2) for f in (np.cos, np.sin))], "f4").T
_STIFFNESS = np.diag([0.5, 0.5, 0.5, 2.3, 2.3])
_RADII_PX = 2.5 * 2 ** (np.arange(12, dtype=np.float32) / 4)  # the last four span a doubling
_CHUNK = 2000
_LEAST_INWARD = 0.38
_LEAST_SUPPORT = 0.3
_BEST_BY_CHANCE = 0.55  # noise alone reaches nearly this support


class _Candidates(NamedTuple):
    outlines: Points  # (candidates, rays)
    support: Floats  # up to 1: how much of the outline lies on a crisp edge that runs along it
    contrast: Floats  # gray levels a pixel; positive for a light object


def find_outlines(gray: Pixels) -> Floats:
    """(objects, points, 2): x and y around each object. They may run on past the frame."""
    outlines: Points = np.empty((0, _RAYS), np.complex64)
    parts = list(_search(gray))
    if any(part.support.max() > _BEST_BY_CHANCE for part in parts):
        found = _Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        kept = _choose(found, gray.shape)
        outlines = _onto_dark_rims(gray, found.outlines[kept], found.contrast[kept] > 0)
    return np.stack([outlines.real, outlines.imag], axis=-1)


def _search(gray: Pixels) -> Iterator[_Candidates]:
    picture, scale = gray.astype(np.float32), 1
    # A dim picture, such as 10 bits in a 16-bit file, has faint edges all through.
    faint = float(np.clip(np.ptp(gray) / 200, 0.1, 0.5))
    while min(picture.shape) >= 24:
        smooth = cv2.GaussianBlur(picture, (0, 0), 1)
        across, down = (cv2.Scharr(smooth, -1, *xy, scale=1 / 32) for xy in ((1, 0), (0, 1)))
        size = cv2.magnitude(across, down)
        noise = max(0.5 * float(np.percentile(size[::2, ::2], 25)), faint)
        sought = _RADII_PX if scale == 1 else _RADII_PX[-4:]
        circles = _circles(across / (size + noise), down / (size + noise), sought)
        slopes: Floats = np.dstack([across, down]).astype(np.float32, copy=False)
        for start in range(0, len(circles[0]), _CHUNK):
            part = np.s_[start : start + _CHUNK, None]
            centres, radii, signs = circles[0][part], circles[1][part], circles[2][part]
            outlines = _fit_ellipses(slopes, centres, radii, signs)
            support, contrast = _judge(slopes, noise, outlines, radii, signs)
            if (good := support > _LEAST_SUPPORT).any():
                yield _Candidates(scale * outlines[good], support[good], contrast[good])
        picture, scale = np.asarray(cv2.pyrDown(picture), np.float32), 2 * scale


def _circles(across: Floats, down: Floats, radii: Floats) -> tuple[Points, Floats, Floats]:
    """Centres, radii and signs (1 for light) of the circles whose slopes point inward the most."""
    inward = np.array(
        [
            cv2.filter2D(across, -1, ring, borderType=cv2.BORDER_CONSTANT)
            + cv2.filter2D(down, -1, ring.T, borderType=cv2.BORDER_CONSTANT)
            for ring in map(_ring, radii)
        ]
    )
    size = np.abs(inward)
    tops = np.array([cv2.dilate(layer, np.ones((3, 3), np.uint8)) for layer in size])
    peak = (size > _LEAST_INWARD) & (size >= tops)
    peak[1:] &= size[1:] >= tops[:-1]
    peak[:-1] &= size[:-1] >= tops[1:]
    k, y, x = np.unravel_index(np.flatnonzero(peak), peak.shape)
    return (x + 1j * y).astype(np.complex64), radii[k], np.sign(inward[k, y, x])


@cache
def _ring(radius: float) -> Floats:
    """The kernel that averages, around a circle, how far the slope along x points inward."""
    x = np.arange(-int(radius + 1), int(radius + 1) + 1.0)
    distance = np.hypot(x, x[:, None])
    weight = np.maximum(1 - np.abs(distance - radius), 0)
    return np.asarray(-x / np.maximum(distance, 1) * weight / weight.sum(), np.float32)


def _sample(picture: NDArray[Any], points: Points) -> NDArray[Any]:
    """Values at `points`: complex ones, from a picture of two channels."""
    rows = points.astype(np.complex64, copy=False).reshape(len(points), -1)
    values = np.concatenate(
        [
            cv2.remap(picture, part.real, part.imag, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            for part in np.split(rows, range(_CHUNK, len(rows), _CHUNK))
        ]
    )
    return (values.view(np.complex64) if picture.ndim == 3 else values).reshape(points.shape)


def _fit_ellipses(slopes: Floats, centres: Points, radii: Floats, signs: Floats) -> Points:
    """Find the edge on each ray, and fit a smooth outline that ignores the strays."""
    offsets = np.linspace(-1, 1, 9, dtype=np.float32)
    fitted = np.zeros((len(radii), _RAYS), np.float32)
    shift = np.zeros((len(radii), 2), np.float32)
    for width in (0.25, 0.15):
        # Seen from off its centre, a circle is no sum of the shapes. So the centre moves.
        centres, fitted = centres + shift.view(np.complex64), fitted - shift @ _SHAPES.T[1:3]
        tried = fitted[..., None] + ((width * radii + 0.3) * offsets)[:, None]
        points = centres[..., None] + (radii[..., None] + tried) * _OUTWARD[:, None]
        found = _sample(slopes, points)
        fall = np.maximum((found * -_OUTWARD.conj()[:, None]).real * signs[..., None], 0)
        fall *= (fall / (np.abs(found) + 1e-6)) ** 2 * (1 - 0.3 * offsets**2)
        top = np.take_along_axis(fall, fall.argmax(axis=2)[..., None], axis=2)
        peaks = np.maximum(fall - 0.7 * top, 0) + 1e-9
        edge = np.einsum("nrk,nrk->nr", peaks, tried) / np.einsum("nrk->nr", peaks)
        trust = np.minimum(top[..., 0] / (np.median(top, axis=1) + 1e-6), 1)
        weights = trust
        for _ in range(2):
            normal = np.tensordot(weights, _SHAPES[:, :, None] * _SHAPES[:, None], 1) + _STIFFNESS
            shape = np.linalg.solve(normal, ((weights * edge) @ _SHAPES)[..., None])[..., 0]
            fitted = shape.astype(np.float32) @ _SHAPES.T
            weights = trust / (1 + ((edge - fitted) / (0.08 * radii)) ** 2)
        shift = shape[:, 1:3].astype(np.float32)
    return np.asarray(centres + (radii + fitted) * _OUTWARD)


def _judge(
    slopes: Floats, noise: float, outlines: Points, radii: Floats, signs: Floats
) -> tuple[Floats, Floats]:
    """The support and contrast of each outline, over the part of it that is in the frame."""
    height, width = slopes.shape[:2]
    x, y = outlines.real, outlines.imag
    seen = (x > 1) & (x < width - 2) & (y > 1) & (y < height - 2)
    count = np.maximum(seen.sum(axis=1), 0.4 * _RAYS)
    inward = 1j * (np.roll(outlines, -1, axis=1) - np.roll(outlines, 1, axis=1))
    inward /= np.abs(inward) + 1e-6
    step = np.maximum(0.25 * radii, 2) * inward
    found = [_sample(slopes, outlines + k * step) for k in (0, -1, 1)]
    fall, outside, inside = ((slope * inward.conj()).real * signs * seen for slope in found)
    fall = np.maximum(fall, 0)
    along = (fall / (np.abs(found[0]) + 1e-6)) ** 6 * fall / (fall + noise)
    beside = np.maximum(outside.sum(axis=1), inside.sum(axis=1)) / (fall.sum(axis=1) + 1e-6)
    support = (
        along.sum(axis=1) / count
        - 1 / radii[:, 0]  # a short outline lines up by chance more easily
        - 0.15 * (1 - count / _RAYS)
        - 0.6 * np.clip(beside - 0.3, 0, 1.5)  # a slope that goes on is shading, not an edge
    )
    return support, signs[:, 0] * fall.sum(axis=1) / count


def _choose(found: _Candidates, shape: tuple[int, ...]) -> Indices:
    """Keep those that resemble the picture's surest objects in polarity, support and contrast."""
    outlines, support, contrast = found
    centres = outlines.mean(axis=1)
    radii = np.abs(outlines - centres[:, None]).mean(axis=1)
    # Of two outlines of one object, the outer one is its edge.
    size = np.minimum(radii, 30)
    rank = support + 0.1 * np.log(size)
    worth = (support - _LEAST_SUPPORT) * size**1.5 * np.sqrt(np.abs(contrast))
    (light, owners), (dark, _) = (_pack(outlines, rank, s * contrast > 0, shape) for s in (1, -1))
    # A dark ring about a light core is a lens. Its core stays whole where neighbours' rings merge.
    core = np.append(0, radii[light])[owners.take(_places(centres[dark], shape))]
    dark = dark[(core < 0.4 * radii[dark]) | (core > radii[dark])]
    usual = max(light, dark, key=lambda kept: float(worth[kept].sum()))
    sure = usual[support[usual] > 0.75 * support[usual].max()]
    doubt = 0.3 * (contrast * contrast[sure[0]] < 0)
    alike = support - doubt > 0.68 * np.median(support[sure])
    alike &= np.abs(contrast) > 0.3 * np.median(np.abs(contrast[sure]))
    return _pack(outlines, rank - doubt, alike, shape)[0]


def _pack(
    outlines: Points, rank: Floats, among: NDArray[np.bool_], shape: tuple[int, ...]
) -> tuple[Indices, NDArray[np.int32]]:
    """From the best down, keep each outline that is not covered by those already kept.

    Also returns a picture of them, numbered from 1.
    """
    order = np.flatnonzero(among)[np.argsort(-rank[among])]
    ring, centres = outlines[order], outlines[order].mean(axis=1, keepdims=True)
    probes = centres + (ring - centres) * np.resize([0.3, 0.6, 0.8, 0.9], _RAYS)
    corners = np.rint(np.dstack([ring.real, ring.imag])).astype(np.int32)
    taken, kept = np.zeros(shape, np.int32), []
    for index, place, polygon in zip(order, _places(probes, shape), corners, strict=True):
        under = taken.take(place)
        # A ring of small objects can pass for the edge of one large one.
        if np.count_nonzero(under) < 0.3 * _RAYS and len(set(under.tolist())) <= 3:
            kept.append(index)
            cv2.fillConvexPoly(taken, polygon, (len(kept),))
    return np.array(kept, np.intp), taken


def _places(points: Points, shape: tuple[int, ...]) -> Indices:
    rows, columns = np.rint([points.imag, points.real]).astype(int)
    return np.asarray(np.ravel_multi_index((rows, columns), shape, "clip"))


def _onto_dark_rims(gray: Pixels, outlines: Points, light: NDArray[np.bool_]) -> Points:
    """In bright field a droplet has a dark rim with two edges. Its outline is the darkest line."""
    if not len(outlines):
        return outlines
    centres = outlines.mean(axis=1, keepdims=True)
    radii = np.abs(outlines - centres).mean(axis=1, keepdims=True)
    sweep = np.linspace(0, 1, 25)
    factors = np.where(light[:, None], 0.8 + (0.6 + 8 / radii) * sweep, 0.3 + 0.9 * sweep)
    points = centres[..., None] + (outlines - centres)[..., None] * factors[:, None]
    # A low percentile, so that light neighbours do not make the ground between look like a rim.
    levels = np.percentile(_sample(gray.astype(np.float32), points), 35, axis=1)
    darkest = levels.argmin(axis=1)[:, None]
    within = np.arange(len(sweep)) <= darkest
    inner, outer = ((levels * side).max(axis=1) - levels.min(axis=1) for side in (within, ~within))
    factor = np.take_along_axis(factors, darkest, axis=1)[:, 0]
    rimmed = (outer > 0) & (inner > 0.6 * outer) & (factor > 0.6)
    # Rims come of the optics, so most objects of a picture have them or none has.
    rimmed &= np.mean(rimmed & (outer > 0.12 * inner)) > 0.5
    return np.asarray(centres + (outlines - centres) * np.where(rimmed, factor, 1)[:, None])
