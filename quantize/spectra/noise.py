"""How noisy each part of a spectrum is, and the bands into which fine spectra are binned."""

import numpy as np
from scipy.ndimage import median_filter

from edge.core.reading import Floats
from quantize.data.splits import Indices

_MOST_ROWS = 400
_MOST_BANDS = 300


def band_means(channels: int, most: int) -> Floats:
    """(channels, at most `most`): each column averages a run of neighbours, all but the last
    of the same length."""
    band = np.arange(channels) // -(-channels // most)
    matrix = np.eye(band[-1] + 1)[band]
    means: Floats = matrix / matrix.sum(axis=0)
    return means


def channel_noise(rows: Floats) -> Floats:
    """Each channel's noise: the roughness left once the main differences between rows are out.

    Finely sampled spectra are smooth from channel to channel whatever their noise, so it is
    judged on bands. A channel that never changes, being dead or saturated, has infinite noise.
    """
    to_bands = band_means(rows.shape[1], _MOST_BANDS)
    bands = rows[:: len(rows) // _MOST_ROWS + 1] @ to_bands
    centred = bands - bands.mean(axis=0)
    main = np.linalg.eigh(centred @ centred.T)[1][:, len(bands) - min(3, len(bands) // 3) :]
    rough = np.diff(centred - main @ (main.T @ centred), 2, axis=1).std(axis=0) / np.sqrt(6)
    noise = median_filter(np.pad(rough, 1, "edge"), 7, mode="nearest")
    noise = np.maximum(noise, 1e-7 * np.abs(bands).max())  # float32 resolves no less
    return np.where(np.ptp(rows, axis=0) > 0, noise[to_bands.argmax(axis=1)], np.inf)


def quiet_channels(noise: Floats, limit: float) -> Indices:
    """The channels whose noise is within `limit` times that of the quietest quarter."""
    return np.flatnonzero(noise <= limit * np.quantile(noise[np.isfinite(noise)], 0.25))


def noise_weights(noise: Floats, quantile: float = 0.25) -> Floats:
    """1 where the noise is under its `quantile`, and less in proportion where it is above."""
    usual = np.quantile(noise[np.isfinite(noise)], quantile)
    weights: Floats = usual / np.maximum(noise, usual)
    return weights
