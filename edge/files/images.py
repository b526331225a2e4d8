"""The one reader of pictures: JPEG, PNG and TIFF, as upright 8-bit pixels."""

import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from edge.core.errors import InputError
from edge.core.reading import Photo, Pixels

MAX_PIXELS = 120_000_000
MAX_SIDE_PX = 30_000
PHOTO_SIDE_PX = 1200  # a dish photo with this shorter side holds all the detail that is used

# Pillow warns of sizes below our own limit, and of oddities in tags that we do not use.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_image(path: Path) -> Pixels:
    """(height, width) for a gray file, else (height, width, 3) BGR. Alpha is dropped."""
    return _read(path, None)


def read_photo(path: Path, *, simulated: bool = False) -> Photo:
    """A dish photo. A large JPEG is decoded at a half, a quarter or an eighth, which is quicker."""
    pixels = _read(path, PHOTO_SIDE_PX)
    if pixels.ndim == 2:
        pixels = np.dstack([pixels] * 3)
    return Photo(pixels, simulated=simulated)


def _read(path: Path, least_side_px: int | None) -> Pixels:
    too_large = (
        f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels"
        f" and {MAX_SIDE_PX} pixels a side; make it smaller"
    )
    with open(path, "rb") as file:
        try:
            image = Image.open(file, formats=["JPEG", "PNG", "TIFF"])
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE_PX:
                raise Image.DecompressionBombError
            if least_side_px:
                image.draft(None, (least_side_px, least_side_px))
            return _decode(image, path)
        except Image.DecompressionBombError as error:
            raise InputError(too_large) from error
        except UnidentifiedImageError as error:
            raise InputError(f"{path} is not a whole JPEG, PNG or TIFF picture") from error
        except (OSError, ValueError, SyntaxError, TypeError, cv2.error) as error:
            raise InputError(f"{path} is cut off or damaged ({error}); copy it again") from error


def _decode(image: ImageFile.ImageFile, path: Path) -> Pixels:
    deep_colour = image.mode.startswith("RGB") and any(";16" in str(t.args) for t in image.tile)
    ImageOps.exif_transpose(image, in_place=True)  # this also decodes, and fails on a cut-off file
    if deep_colour:
        # Pillow keeps only the high byte of 16-bit colour: 16 levels from a 12-bit camera.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        return _eight_bits(np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags)))
    if image.mode.startswith(("I", "F")):
        return _eight_bits(np.asarray(image))
    if image.mode in ("1", "L", "LA"):
        return np.array(image.convert("L"))
    colour = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(cv2.cvtColor(np.asarray(colour), cv2.COLOR_RGB2BGR), np.uint8)


def _eight_bits(values: NDArray[Any]) -> Pixels:
    """Cameras of 10 and 12 bits store their counts unscaled, and floats run from 0 to 1."""
    top = float(values.max())
    if not np.isfinite(top):
        raise ValueError("some pixels are not numbers")
    scales = (1, 255, 4095, 65535) if values.dtype.kind == "f" else (255, 4095, 65535)
    full_scale = next((scale for scale in scales if top <= scale), top)
    native = np.maximum(values, 0)  # also in this machine's byte order, which OpenCV assumes
    return np.asarray(cv2.convertScaleAbs(native, alpha=255 / full_scale), np.uint8)
