"""Simulated bright-field micrographs of stained milk at 40x.

Fat globules in three focal planes lie over the faint texture of the casein. Centrifuging thins
the casein's aggregates (about 1.6 µm) and the debris; freezing leaves flocs (about 9 µm) and
clumps some globules. Those scales are from the centrifugation paper (see
docs/methods/micrographs.md). The strengths are invented, so nothing here proves real milk.
"""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.reading import Micrograph
from edge.sim.milk import Milk

Plane = NDArray[np.float32]

_FILM_UM = 5.0
_FAT_DENSITY = 0.92
_MAX_GLOBULES_PER_UM2 = 0.1  # homogenised milk has more, too small to resolve
_PLANE_BLUR_UM = (0.0, 0.35, 0.9)
_SUDAN_ABSORBANCE_BGR = (0.16, 0.10, 0.02)
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Microscope:
    """Optics, lamp and camera. `noise` and `vignette` are shares of the brightness."""

    name: str = "simulated"
    pixel_um: float = 0.27
    blur_um: float = 0.22
    contrast: float = 1.0
    light_bgr: tuple[float, float, float] = (168.0, 178.0, 184.0)
    noise: float = 0.009
    vignette: float = 0.06


def random_microscope(seed: int) -> Microscope:
    rng = np.random.default_rng([seed, 40])
    green, warmth = rng.uniform(150, 195), rng.normal(0.03, 0.05)
    return Microscope(
        name=f"simulated-{seed}",
        blur_um=rng.uniform(0.18, 0.27),
        contrast=rng.uniform(0.8, 1.2),
        light_bgr=(green * (1 - warmth), green, green * (1 + warmth)),
        noise=rng.uniform(0.006, 0.013),
        vignette=rng.uniform(0.02, 0.12),
    )


def micrograph(
    milk: Milk | None,
    rng: np.random.Generator,
    microscope: Microscope = Microscope(),
    *,
    side_px: int = 608,
    defocus_um: float = 0.0,
) -> Micrograph:
    """One field of `milk`, or of an empty slide. A `defocus_um` of 3 is plainly out of focus."""
    pixel_um = microscope.pixel_um
    shade = np.zeros((side_px, side_px), np.float32)
    stain = np.zeros_like(shade)
    if milk is not None:
        film = float(np.exp(0.15 * rng.normal()))
        # What sets a cow apart must be the same in all of her fields, or five would average it out.
        cow = np.random.default_rng(int(1e9 * milk.casein_scatter * milk.yellowness))
        shade, stain = _globules(milk, cow, rng, side_px, pixel_um, film)
        shade += (1 - 0.7 * stain) * film**0.5 * _casein(milk, cow, rng, side_px, pixel_um)
    blur_px = float(np.linalg.norm([microscope.blur_um, 0.08 * rng.normal(), defocus_um / 2]))
    blur_px /= pixel_um
    shade, stain = _blur(shade, blur_px) * microscope.contrast, _blur(stain, blur_px)

    across = np.linspace(-1, 1, side_px, dtype=np.float32) ** 2
    light = (1 - microscope.vignette / 2 * (across + across[:, None])) * (1 + shade)
    light += microscope.noise * rng.standard_normal(light.shape, np.float32)
    lamp = float(np.exp(0.04 * rng.normal()))
    channels = [
        (light * (1 - absorbance * stain) * (lamp * level) + 0.5).clip(0, 255).astype(np.uint8)
        for level, absorbance in zip(microscope.light_bgr, _SUDAN_ABSORBANCE_BGR, strict=True)
    ]
    return Micrograph(np.dstack(channels), pixel_um, serial=microscope.name, simulated=True)


def _globules(
    milk: Milk,
    cow: np.random.Generator,
    rng: np.random.Generator,
    side_px: int,
    pixel_um: float,
    film: float,
) -> tuple[Plane, Plane]:
    """Each globule as a lens, bright inside a dark rim, and how much stained fat is in the way."""
    spread = 0.45 * float(np.exp(0.08 * cow.normal()))
    mean_um = milk.globule_um * (0.96 if milk.centrifuged else 1) * (1.04 if milk.frozen else 1)
    median_um = mean_um * np.exp(-3.5 * spread**2)
    volume_um3 = np.pi / 6 * median_um**3 * np.exp(4.5 * spread**2)
    per_um2 = film * _FILM_UM * max(milk.fat_pct, 0) / 100 / _FAT_DENSITY / volume_um3
    count = rng.poisson(min(per_um2, _MAX_GLOBULES_PER_UM2) * (side_px * pixel_um) ** 2)
    radii = median_um * np.exp(spread * rng.normal(size=count)) / 2 / pixel_um
    centres = rng.uniform(0, side_px, (count, 2))
    clumped = int(count * 0.05 * np.exp(0.4 * cow.normal()) * (1.6 if milk.frozen else 1))
    if 0 < clumped < count / 2:
        turn = rng.uniform(0, 2 * np.pi, clumped)
        reach = (radii[:clumped] + radii[-clumped:])[:, None]
        centres[:clumped] = centres[-clumped:] + reach * np.c_[np.cos(turn), np.sin(turn)]

    shade = np.zeros((side_px, side_px), np.float32)
    stain = np.zeros_like(shade)
    planes = rng.integers(len(_PLANE_BLUR_UM), size=count)
    circles = np.rint(np.c_[centres, radii] * 2**_SUBPIXEL_BITS).astype(int)
    for plane, blur_um in enumerate(_PLANE_BLUR_UM):
        canvas = np.zeros(shade.shape, np.uint8)
        for x, y, radius in circles[planes == plane].tolist():
            cv2.circle(canvas, (x, y), radius, (255,), cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
        discs = _blur(np.divide(canvas, 255, dtype=np.float32), blur_um / pixel_um)
        lenses = _blur(discs, 0.3 / pixel_um)
        shade += 0.2 * lenses - (
            0.24 * discs * (1 - discs) if plane else 1.44 * lenses * (1 - lenses)
        )
        stain += discs
    return shade, np.minimum(stain, 1)


def _casein(
    milk: Milk, cow: np.random.Generator, rng: np.random.Generator, side_px: int, pixel_um: float
) -> Plane:
    """The texture between the globules: micelles, their aggregates, flocs and dark debris."""
    aggregates, flocs, debris = np.exp(np.array([0.09, 0.12, 0.3]) * cow.normal(size=3)).tolist()
    if milk.centrifuged:
        aggregates, flocs, debris = 0.62 * aggregates, 0.92 * flocs, 0.6 * debris
    if milk.frozen:
        aggregates, flocs = 1.05 * aggregates, 1.9 * flocs
    white = rng.standard_normal((side_px, side_px), np.float32)
    texture = 0.03 * white
    texture += 0.022 * aggregates * _band(1.6 / pixel_um, side_px, rng)
    texture += 0.012 * flocs * _band(9.0 / pixel_um, side_px, rng)
    specks = np.zeros_like(white)
    count = rng.poisson(0.004 * debris * (side_px * pixel_um) ** 2)
    specks[tuple(rng.integers(side_px, size=(2, count)))] = -0.06 / pixel_um**2
    texture += _blur(specks, 0.2 / pixel_um)
    texture *= (milk.casein_scatter * max(milk.protein_pct, 0) / Milk.protein_pct) ** 0.5
    return cast(Plane, texture)


def _band(period_px: float, side_px: int, rng: np.random.Generator) -> Plane:
    """Noise of unit variance whose power peaks at `period_px`."""
    step = max(1.0, period_px / 6)
    white = rng.standard_normal((round(side_px / step),) * 2, np.float32)
    sigma_px = period_px / step / 5.6
    band = _blur(white, sigma_px) - _blur(white, 1.6 * sigma_px)
    return cast(
        Plane, cv2.resize(band / band.std(), (side_px, side_px), None, 0, 0, cv2.INTER_CUBIC)
    )


def _blur(plane: Plane, sigma_px: float) -> Plane:
    return cast(Plane, cv2.GaussianBlur(plane, (0, 0), sigma_px)) if sigma_px else plane
