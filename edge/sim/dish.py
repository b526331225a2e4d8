"""A simulated photo of 25 ml of milk in a Petri dish, on the dark floor of a light box.

The milk is a Kubelka-Munk layer: fat and casein scatter, riboflavin and carotene absorb blue.
Water shows only through those, so it looks much like the thin milk of another cow.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.core.reading import Floats, Photo
from edge.files.export import Cell, csv_text
from edge.sim.milk import Milk

HEIGHT_PX, WIDTH_PX = 480, 640
PATCH = (0.03, 0.42, 0.07, 0.16)  # left, top, width and height of the gray card, in frames

_BAND_NM = np.array([460.0, 540.0, 610.0])
_DISH_MM = 45.0  # radius
_DEPTH_MM = 3.9
_GAMMA = 2.2


@dataclass(frozen=True)
class LightBox:
    """One unit's lamp and camera. `gains` are linear, for blue, green and red."""

    gains: tuple[float, float, float] = (0.75, 0.75, 0.75)
    slope: tuple[float, float] = (0.02, -0.01)  # of the light, from the centre to the edge
    vignette: float = 0.06
    floor: float = 0.05
    px_per_mm: float = 4.5
    blur_px: float = 0.8
    noise: float = 1.5  # gray levels

    @classmethod
    def random(cls, rng: np.random.Generator) -> "LightBox":
        level, warmth, tint = 0.72 * np.exp(0.1 * rng.normal()), *rng.normal(0, [0.05, 0.015])
        blue, green, red = np.minimum(level * np.exp([-warmth, tint, warmth]), 0.95)
        return cls(
            gains=(blue, green, red),
            slope=(rng.normal(0, 0.02), rng.normal(0, 0.02)),
            vignette=rng.uniform(0.03, 0.09),
            floor=rng.uniform(0.03, 0.07),
            px_per_mm=rng.uniform(4.2, 4.8),
            blur_px=rng.uniform(0.6, 1.0),
            noise=rng.uniform(1.0, 2.0),
        )


_STANDARD_BOX = LightBox()


def dish_photo(milk: Milk | None, rng: np.random.Generator, box: LightBox = _STANDARD_BOX) -> Photo:
    """Pour `milk` (`None` leaves the dish empty), put the dish down and take one picture."""
    x = np.arange(WIDTH_PX, dtype=np.float32) - WIDTH_PX / 2
    y = np.arange(HEIGHT_PX, dtype=np.float32)[:, None] - HEIGHT_PX / 2
    left_px, down_px = rng.uniform(-12, 12, 2).tolist()
    radius_mm = np.sqrt((x - left_px) ** 2 + (y - down_px) ** 2) / float(box.px_per_mm)
    steps_mm = np.arange(0, 110, 0.05)
    profile = _profile(milk, steps_mm, box.floor, rng).astype(np.float32)
    scene = profile.take((radius_mm / 0.05).astype(np.intp), axis=0, mode="clip")

    for _ in range(rng.poisson(3) if milk else 0):  # bubbles
        centre = rng.normal([WIDTH_PX / 2, HEIGHT_PX / 2], 70).astype(int).tolist()
        cv2.circle(scene, centre, int(rng.integers(1, 4)), (0.6, 0.6, 0.6))
    left, top, width, height = (np.tile([WIDTH_PX, HEIGHT_PX], 2) * PATCH).astype(int)
    scene[top - 4 : top + height + 4, left - 4 : left + width + 4] = 0.6

    across, down = x / (WIDTH_PX / 2), y / (WIDTH_PX / 2)
    light = 1 + box.slope[0] * across + box.slope[1] * down - box.vignette * (across**2 + down**2)
    flicker = np.exp(rng.normal(0, 0.006) + rng.normal(0, 0.002, 3))
    scene *= light.astype(np.float32)[..., None] * (flicker * box.gains).astype(np.float32)
    levels = 255 * cv2.pow(cv2.GaussianBlur(scene, (0, 0), box.blur_px), 1 / _GAMMA)
    levels += float(box.noise) * rng.standard_normal(levels.shape, np.float32)
    return Photo(np.rint(levels).clip(0, 255).astype(np.uint8), simulated=True)


def write_photos(
    folder: Path,
    milks: Iterable[tuple[str, Milk]],
    rng: np.random.Generator,
    box: LightBox | None = None,
    *,
    some_jpeg: bool = False,
) -> Path:
    """Photograph each (cow, milk), and return the table that `train photos` reads.

    Without a `box`, each cow's milk is photographed in another. With `some_jpeg`, every third
    photo is compressed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    boxes: dict[str, LightBox] = {}
    rows: list[list[Cell]] = []
    for number, (cow, milk) in enumerate(milks, 1):
        photo = dish_photo(milk, rng, box or boxes.setdefault(cow, LightBox.random(rng)))
        name, options = f"s{number:04d}.tif", [cv2.IMWRITE_TIFF_COMPRESSION, 1]
        if some_jpeg and number % 3 == 0:
            quality = int(rng.integers(80, 101))
            name, options = f"s{number:04d}.jpg", [cv2.IMWRITE_JPEG_QUALITY, quality]
        cv2.imwrite(str(folder / name), photo.pixels, options)
        rows.append([name, cow, round(milk.added_water_pct, 2)])
    labels = folder / "labels.csv"
    labels.write_text(csv_text(["file", "cow", "added_water_pct"], rows), newline="")
    return labels


def _profile(
    milk: Milk | None, radius_mm: Floats, floor: float, rng: np.random.Generator
) -> Floats:
    """Reflectance at each distance from the dish's centre: (distances, 3)."""
    inside_mm = (_DISH_MM - radius_mm)[:, None]
    reflectance = np.full((len(radius_mm), 3), floor)
    if milk:
        scatter, absorb = optics(milk)
        a = 1 + absorb / scatter
        b = np.sqrt(a**2 - 1)
        coth = 1 / np.tanh(b * scatter * _DEPTH_MM * (1 + 0.03 * rng.normal()))
        layer = (1 - floor * (a - b * coth)) / (a - floor + b * coth)
        # Light leaks through the wall, from as far in as it diffuses.
        reach_mm = 1.5 / scatter * np.exp(0.05 * rng.normal())
        kept = 1 - 0.5 * np.exp(-np.maximum(inside_mm, 0) / reach_mm)
        reflectance = np.where(inside_mm > 0, layer * kept, reflectance)
    return np.where((inside_mm <= 0) & (inside_mm > -1), floor + 0.12, reflectance)


def optics(milk: Milk) -> tuple[Floats, Floats]:
    """Kubelka-Munk scattering and absorption, per mm, in the three bands."""
    relative = _BAND_NM / 550
    fat = 1.1 * (milk.fat_pct / 4) * (4 / milk.globule_um) ** 0.8 * relative**-0.2
    casein = 0.6 * (milk.protein_pct / 3.35) * milk.casein_scatter * relative**-3.2
    riboflavin = 0.02 * (milk.lactose_pct / 4.75) * milk.yellowness**0.5
    carotene = 0.02 * (milk.fat_pct / 4) * milk.yellowness
    water = np.array([0.0001, 0.0002, 0.0006])
    return fat + casein, (riboflavin + carotene) * np.array([1, 0.06, 0.01]) + water
