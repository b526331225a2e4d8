"""The paper's 125 features as anyone would write them with SciPy and scikit-image."""

import numpy as np
from scipy import fft, ndimage, stats
from skimage import color

from edge.vision.paper_features import NAMES, STATISTICS


def peer_features(square):
    rgb = square[..., ::-1]
    gray = np.rint(rgb @ [0.299, 0.587, 0.114])
    kernel = np.full((5, 5), -1.0)
    kernel[2, 2] = 24
    lab = color.rgb2lab(rgb) * [2.55, 1, 1] + [0, 128, 128]
    planes = {
        "gray": gray,
        "gaussian": ndimage.gaussian_filter(gray, 2, mode="mirror"),
        "median": ndimage.median_filter(gray, 5, mode="nearest"),
        "kuwahara": _kuwahara(gray),
        "fft": _band_pass(gray),
        "convolve": ndimage.convolve(gray, kernel, mode="mirror"),
        "intensity": rgb.mean(axis=2),
        **dict(zip(["red", "green", "blue"], np.moveaxis(rgb, 2, 0), strict=True)),
        **dict(zip("Lab", np.moveaxis(lab, 2, 0), strict=True)),
    }
    found = {}
    for name, plane in planes.items():
        values = _statistics(np.rint(plane).clip(0, 255).astype(np.uint8))
        found |= {f"{name}_{s}": value for s, value in zip(STATISTICS, values, strict=True)}
    return np.array([found[name] for name in NAMES])


def _statistics(plane):
    flat = plane.ravel().astype(float)
    y, x = ndimage.center_of_mass(plane)
    mode, median = np.bincount(plane.ravel()).argmax(), np.quantile(flat, 0.5, method="lower")
    shape = stats.skew(flat), stats.kurtosis(flat)
    return flat.mean(), flat.std(), mode, median, flat.min(), flat.max(), x, y, *shape


def _kuwahara(gray):
    padded, box = np.pad(gray, 2, mode="reflect"), np.ones((3, 3))
    sums, squares = ndimage.convolve(padded, box), ndimage.convolve(padded**2, box)
    corners = [np.s_[y : y + len(gray), x : x + len(gray)] for y in (1, 3) for x in (1, 3)]
    means = np.array([sums[corner] / 9 for corner in corners])
    variances = np.array([9 * squares[corner] - sums[corner] ** 2 for corner in corners])
    return np.where(variances == variances.min(axis=0), means, np.inf).min(axis=0)


def _band_pass(gray):
    squared = fft.fftfreq(len(gray))[:, None] ** 2 + fft.rfftfreq(len(gray)) ** 2
    band = (1 - np.exp(-squared * 80**2)) * np.exp(-squared * 6**2)
    band[0, 0] = 1
    return fft.irfft2(fft.rfft2(gray) * band)
