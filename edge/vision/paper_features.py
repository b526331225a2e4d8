"""The 125 statistics of Asefa et al. (doi:10.21203/rs.3.rs-625039/v1), Table 1.

Thirteen 8-bit planes are made from a colour square, and ten statistics are taken of each. The
paper names its filters but not their settings, so those follow ImageJ's defaults.
"""

from functools import cache

import cv2
import numpy as np

from edge.core.reading import Floats, Pixels

SIDE_PX = 250
PLANES = (
    *("gray", "gaussian", "median", "kuwahara", "fft", "convolve"),
    *("red", "green", "blue", "intensity", "L", "a", "b"),
)
STATISTICS = ("mean", "sd", "mode", "median", "min", "max", "x", "y", "skewness", "kurtosis")
_LEFT_OUT = {"fft": ("min", "max"), "convolve": ("mode", "median", "min")}
_KEPT = np.array([[s not in _LEFT_OUT.get(plane, ()) for s in STATISTICS] for plane in PLANES])
NAMES = tuple(f"{PLANES[plane]}_{STATISTICS[s]}" for plane, s in np.argwhere(_KEPT))

_LEVELS = np.arange(256.0)
_LINEAR = np.where(
    _LEVELS > 0.04045 * 255, ((_LEVELS / 255 + 0.055) / 1.055) ** 2.4, _LEVELS / 255 / 12.92
).astype(np.float32)
_BGR_TO_XYZ = np.array(
    [[0.180423, 0.357580, 0.412453], [0.072169, 0.715160, 0.212671], [0.950227, 0.119193, 0.019334]]
) / [[0.95047], [1], [1.08883]]  # sRGB, relative to the D65 white


def paper_features(square: Pixels) -> Floats:
    """The statistics of a BGR square, in the order of `NAMES`."""
    gray = np.asarray(cv2.cvtColor(square, cv2.COLOR_BGR2GRAY), np.uint8)
    exact = gray.astype(np.float32)
    blue, green, red = cv2.split(square)
    box = cv2.boxFilter(gray, cv2.CV_16S, (5, 5), normalize=False)
    planes = [
        gray,
        cv2.convertScaleAbs(cv2.GaussianBlur(exact, (17, 17), 2)),
        cv2.medianBlur(gray, 5),
        _kuwahara(gray),
        _band_pass(exact),
        cv2.addWeighted(gray, 25, box, -1, 0, dtype=cv2.CV_8U),  # 24 amid twenty-four -1s
        red,
        green,
        blue,
        cv2.convertScaleAbs(blue.astype(np.uint16) + green + red, alpha=1 / 3),
        *_lab(square),
    ]
    return np.asarray(_statistics([np.asarray(plane, np.uint8) for plane in planes])[_KEPT])


def _statistics(planes: list[Pixels]) -> Floats:
    """(planes, statistics), from histograms and the sums of rows and columns."""
    counts = np.array([cv2.calcHist([p], [0], None, [256], [0, 256]).ravel() for p in planes])
    share = counts.astype(np.float64) / planes[0].size
    mean = share @ _LEVELS
    off = _LEVELS - mean[:, None]
    second = share * off * off
    variance, third, fourth = second.sum(1), (second * off).sum(1), (second * off * off).sum(1)
    spread = np.where(variance > 1e-12, variance, np.inf)  # a flat plane has no shape
    moments = [cv2.moments(plane) for plane in planes]
    x, y = np.array([[m["m10"], m["m01"]] for m in moments]).T
    mass = np.maximum(mean * planes[0].size, 1)
    return np.column_stack(
        [
            mean,
            np.sqrt(variance),
            counts.argmax(axis=1),
            (counts.cumsum(axis=1) >= planes[0].size / 2).argmax(axis=1),
            (counts > 0).argmax(axis=1),
            255 - (counts[:, ::-1] > 0).argmax(axis=1),
            x / mass,
            y / mass,
            third / spread**1.5,
            fourth / spread**2 - 3,
        ]
    )


def _kuwahara(gray: Pixels) -> Pixels:
    """The mean of whichever 3 x 3 corner of the 5 x 5 window varies least; the darker on a tie."""
    padded = cv2.copyMakeBorder(gray, 2, 2, 2, 2, cv2.BORDER_REFLECT_101)
    sums = cv2.boxFilter(padded, cv2.CV_32S, (3, 3), normalize=False).astype(np.int32, copy=False)
    squares = np.square(padded, dtype=np.uint16)
    squares = cv2.boxFilter(squares, cv2.CV_32S, (3, 3), normalize=False)
    # With the variance in the high bits and the mean in the low eight, a minimum does the choosing.
    means = np.asarray(cv2.convertScaleAbs(sums, alpha=1 / 9), np.uint8)
    keys = ((9 * squares - sums * sums) << 8 | means)[1:-1, 1:-1]
    across = np.minimum(keys[:, :-2], keys[:, 2:])
    return np.asarray(np.minimum(across[:-2], across[2:]).astype(np.uint8))


def _band_pass(gray: Floats) -> Pixels:
    spectrum = cv2.dft(gray) * _band(*gray.shape)
    passed = cv2.idft(spectrum, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
    return np.asarray(cv2.convertScaleAbs(np.maximum(passed, 0)), np.uint8)


@cache
def _band(height: int, width: int) -> Floats:
    """Keeps the mean and structures of 3 to 40 px. Laid out as OpenCV packs a real spectrum."""
    down = np.repeat(np.fft.fftfreq(height)[:, None], width, axis=1)
    down[:, [0, -1]] = ((np.arange(height) + 1) // 2 / height)[:, None]
    squared = down**2 + ((np.arange(width) + 1) // 2 / width) ** 2
    band = (1 - np.exp(-squared * (2 * 40) ** 2)) * np.exp(-squared * (2 * 3) ** 2)
    band[0, 0] = 1
    return np.asarray(band, np.float32)


def _lab(square: Pixels) -> list[Pixels]:
    """CIE L* times 2.55, and a* and b* plus 128. OpenCV's own conversion is off by a level."""
    xyz = np.stack(cv2.split(cv2.transform(cv2.LUT(square, _LINEAR), _BGR_TO_XYZ)))
    root = np.cbrt(xyz)
    dark = xyz <= 0.008856
    root[dark] = 7.787 * xyz[dark] + 16 / 116
    x, y, z = root
    planes = [
        cv2.convertScaleAbs(y, alpha=116 * 2.55, beta=-16 * 2.55),
        cv2.convertScaleAbs(x - y, alpha=500, beta=128),
        cv2.convertScaleAbs(y - z, alpha=200, beta=128),
    ]
    return [np.asarray(plane, np.uint8) for plane in planes]
