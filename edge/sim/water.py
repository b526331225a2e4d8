"""Water's absorption from 880 to 2600 nm.

Gaussian bands fitted, to 5 % RMS, to D. J. Segelstein, "The complex refractive index of water"
(1981), as published under CC0 by refractiveindex.info.
"""

import numpy as np

from edge.core.reading import Floats

# Centre and standard deviation in cm⁻¹, and height in mm⁻¹.
_BANDS = np.array([
    (10246, 320, 0.03821), (7092, 2488, 0.02194), (8618, 122, 0.04574), (8256, 323, 0.1014),
    (7039, 61, 0.8279), (6887, 164, 2.062), (6664, 461, 1.084), (5521, 257, 0.7828),
    (5183, 92, 9.941), (5012, 143, 4.264), (4653, 306, 1.852), (3785, 268, 12.21),
])  # fmt: skip
_SHIFT_PER_C = 2.0  # cm⁻¹: warmth loosens hydrogen bonds, which moves the bands up


def band_sum(wavenumber: Floats, bands: Floats) -> Floats:
    """The sum of Gaussian `bands`, each a row of centre, standard deviation and height."""
    centre, width, height = bands.T
    total: Floats = np.exp(-0.5 * ((wavenumber[:, None] - centre) / width) ** 2) @ height
    return total


def water_absorption_per_mm(wavelength_nm: Floats, temperature_c: float = 25.0) -> Floats:
    return band_sum(1e7 / wavelength_nm - _SHIFT_PER_C * (temperature_c - 25.0), _BANDS)
