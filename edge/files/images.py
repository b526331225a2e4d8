"""The one reader of pictures: JPEG, PNG and TIFF, as upright 8-bit pixels."""

import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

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
        except InputError:
            raise
        except Image.DecompressionBombError as error:
            raise InputError(too_large) from error
        except UnidentifiedImageError as error:
            raise InputError(
                f"{path} is not a whole JPEG, PNG or TIFF picture of a usual kind;"
                " copy it again, or save it as PNG"
            ) from error
        except (OSError, ValueError, SyntaxError, TypeError, cv2.error) as error:
            raise InputError(f"{path} is cut off or damaged ({error}); copy it again") from error


def _decode(image: ImageFile.ImageFile, path: Path) -> Pixels:
    tags = dict(getattr(image, "tag_v2", {}))
    deep = 16 in tags.get(Tag.BitsPerSample, ()) or any(";16" in str(t.args) for t in image.tile)
    deep_colour = deep and image.mode.startswith("RGB")
    if deep_colour and tags.get(Tag.PlanarConfiguration) == 2:
        # Pillow and OpenCV both scramble these, without a word.
        raise InputError(f"{path} holds its 16-bit colour plane by plane; save it as PNG")
    ImageOps.exif_transpose(image, in_place=True)  # this also decodes, and fails on a cut-off file
    if deep_colour:
        # Pillow keeps only the high byte of 16-bit colour: 16 levels from a 12-bit camera.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        return _eight_bits(np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags)))
    if image.mode.startswith(("I", "F")):
        gray = _eight_bits(np.asarray(image))
        # Pillow heeds "zero is white" only up to 8 bits.
        return ~gray if tags.get(Tag.PhotometricInterpretation) == 0 else gray
    if image.mode in ("1", "L", "LA"):
        return np.array(image.convert("L"))
    colour = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(cv2.cvtColor(np.asarray(colour), cv2.COLOR_RGB2BGR), np.uint8)


def _eight_bits(values: NDArray[Any]) -> Pixels:
    """Cameras of 10 and 12 bits store their counts unscaled, and floats run from 0 to 1."""
    top = float(values.max())
    if not np.isfinite(top):
        raise ValueError("some pixels are not numbers")
    full_scale = next((scale for scale in (255, 4095, 65535) if top <= scale), top)
    if values.dtype.kind == "f" and top < 16:  # filtering and flat-fielding overshoot 1
        full_scale = max(top, 1)
    native = np.maximum(values, 0)  # also in this machine's byte order, which OpenCV assumes
    return np.asarray(cv2.convertScaleAbs(native, alpha=255 / full_scale), np.uint8)
