"""lactoscreen globules: the size and shape of each fat globule in a micrograph."""

import math
from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import msgspec
import numpy as np

from edge.core.atomic import write_atomically
from edge.core.errors import InputError
from edge.core.reading import Pixels
from edge.files.images import read_image
from edge.vision.globules import Globule, SizeDistribution, find_globules, size_distribution

MAX_PIXELS = 25_000_000
_MEASURES = ("x_px", "y_px", "diameter_um", "area_um2", "circularity", "eccentricity")


@click.command()
@click.argument("image", type=click.Path(path_type=Path))
@click.option("--pixel-um", type=float, required=True, help="The width of a pixel on the slide.")
@click.option("--overlay", type=click.Path(path_type=Path), help="Draw the outlines in this PNG.")
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
def globules(image: Path, pixel_um: float, overlay: Path | None, form: str) -> None:
    """Measure the fat globules in a micrograph.

    The table is the size distribution. JSON gives each globule, a line apiece.

    \b
    Example:
      lactoscreen globules field.tif --pixel-um 0.27 --overlay outlines.png
    """
    if not 0 < pixel_um < math.inf:
        raise InputError("--pixel-um must be a number above 0, such as 0.27")
    pixels = read_image(image)
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise InputError(f"{image} is past the limit of {MAX_PIXELS // 10**6} megapixels; crop it")
    if overlay and overlay.exists() and overlay.samefile(image):
        raise InputError(f"--overlay would overwrite {image}; give another name")
    found = find_globules(pixels, pixel_um)
    if overlay:
        write_atomically(overlay, _drawn(pixels, found))
    if not found:
        click.echo(f"{image} shows no globules. Check the focus.", err=True)
    elif form == "json":
        for globule in found:
            measures = {name: float(f"{getattr(globule, name):.6g}") for name in _MEASURES}
            click.echo(msgspec.json.encode({**measures, "cut": globule.cut}))
    else:
        click.echo("\n".join(_table(size_distribution([g.diameter_um for g in found]), found)))


def _table(sizes: SizeDistribution, found: list[Globule]) -> Iterator[str]:
    yield f"{sizes.count} globules ({sum(globule.cut for globule in found)} cut by the frame)"
    yield f"D10 {sizes.d10_um:.3g}, D50 {sizes.d50_um:.3g}, D90 {sizes.d90_um:.3g} µm by number"
    yield f"D[3,2] {sizes.d32_um:.3g} µm, D[4,3] {sizes.d43_um:.3g} µm"
    circularity, eccentricity = np.median([(g.circularity, g.eccentricity) for g in found], axis=0)
    yield f"Median circularity {circularity:.2f}, eccentricity {eccentricity:.2f}"
    yield "\n    diameter, µm  count"
    for low, high, count in zip(sizes.edges_um, sizes.edges_um[1:], sizes.counts, strict=False):
        bar = "#" * math.ceil(40 * count / max(sizes.counts))
        yield f"{low:7.3g} - {high:<6.3g} {count:6} {bar}".rstrip()


def _drawn(pixels: Pixels, found: list[Globule]) -> bytes:
    picture = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels.copy()
    outlines = [np.rint(8 * globule.outline).astype(np.int32) for globule in found]
    cv2.polylines(picture, outlines, True, (0, 0, 255), lineType=cv2.LINE_AA, shift=3)
    return cv2.imencode(".png", picture)[1].tobytes()
