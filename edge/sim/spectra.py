"""Simulated NIR reflectance of milk, by Kubelka and Munk's theory of a thick scattering layer."""

import numpy as np

from edge.core.reading import Floats, Spectrum
from edge.sim.milk import Milk
from edge.sim.water import band_sum, water_absorption_per_mm

# A NeoSpectra's 257 points, which are evenly spaced in wavenumber.
WAVELENGTH_NM: Floats = 1e7 / (3921.568654 + 13.613226 * np.arange(257))[::-1]

# The usual overtone and combination bands of each pure solid: cm⁻¹, cm⁻¹, mm⁻¹.
_FAT = np.array([
    (8260, 120, 0.18), (7150, 110, 0.12), (5795, 45, 1.0), (5675, 45, 0.7), (4665, 50, 0.2),
    (4330, 35, 4.5), (4255, 35, 3.5), (4100, 150, 2.2),
])  # fmt: skip
_PROTEIN = np.array([
    (6620, 170, 0.9), (5900, 70, 0.6), (5760, 70, 0.6), (4865, 55, 2.8), (4600, 70, 2.6),
    (4360, 70, 3.0), (4100, 200, 2.5),
])  # fmt: skip
_LACTOSE = np.array([
    (6750, 200, 1.2), (6330, 220, 1.3), (5750, 160, 0.6), (4770, 140, 3.4), (4390, 60, 2.6),
    (4050, 160, 4.0),
])  # fmt: skip

_NOISE = 3e-4  # of one scan, where the lamp and detector are at their best
_RIPPLE = 3e-3  # slow baseline waves from the dish and how it sits


class Spectrometer:
    """One simulated instrument. Seed 0 is the master; any other differs from it in wavelength
    scale, resolution, stray light and response, as instruments of one model do."""

    def __init__(self, seed: int = 0, wavelength_nm: Floats = WAVELENGTH_NM) -> None:
        rng = np.random.default_rng(seed)
        differs = float(seed != 0)
        self.serial = f"SIM{seed:04d}"
        self.wavelength_nm = wavelength_nm
        position = np.interp(wavelength_nm, wavelength_nm[[0, -1]], [-1.0, 1.0])
        self._waves = np.polynomial.legendre.legvander(position, 7) / np.arange(1, 9)
        self._true_nm = wavelength_nm + differs * self._waves[:, :2] @ rng.normal(0, 0.5, 2)
        self._response = 1 + differs * self._waves @ rng.normal(0, 0.015, 8)
        self._stray = 0.004 + differs * rng.normal(0, 0.001)
        self._noise = _NOISE * (1 + 3 * position**4)
        wavenumber = 1e7 / wavelength_nm
        line_width = 28 * (1 + differs * rng.normal(0, 0.04))
        blur = np.exp(-0.5 * ((wavenumber[:, None] - wavenumber) / line_width) ** 2)
        self._blur = blur / blur.sum(axis=1, keepdims=True)

    def scan(self, milk: Milk | None, rng: np.random.Generator) -> Spectrum:
        """One scan at a new dish position. `None` is an empty dish."""
        if milk is None:
            seen = np.full(len(self.wavelength_nm), 0.04)
        else:
            seen = self._blur @ reflectance(milk, self._true_nm)
        placing = 1 + rng.normal(0, 0.015) + self._waves @ rng.normal(0, _RIPPLE, 8)
        return self._spectrum((seen * placing + self._stray) * self._response, rng)

    def white(self, rng: np.random.Generator) -> Spectrum:
        """A scan of the white reference against itself."""
        return self._spectrum(np.ones(len(self.wavelength_nm)), rng)

    def _spectrum(self, values: Floats, rng: np.random.Generator) -> Spectrum:
        return Spectrum(
            self.wavelength_nm,
            values + rng.normal(0, self._noise),
            "reflectance",
            instrument="neospectra",
            serial=self.serial,
            simulated=True,
        )


def reflectance(milk: Milk, wavelength_nm: Floats) -> Floats:
    """What a perfect instrument would see."""
    wavenumber = 1e7 / wavelength_nm
    fat, protein, lactose = milk.fat_pct / 90, milk.protein_pct / 135, milk.lactose_pct / 155
    water = 1 - fat - protein - lactose - milk.minerals_pct / 290  # all by volume
    # Grass makes the fat both yellower and less saturated, so that a gram has fewer C-H bonds.
    saturation = milk.yellowness**-0.08
    absorption = (
        water * water_absorption_per_mm(wavelength_nm, milk.temperature_c)
        + fat * saturation * band_sum(wavenumber, _FAT)
        + protein * band_sum(wavenumber, _PROTEIN)
        + lactose * band_sum(wavenumber, _LACTOSE)
    )
    # Small globules scatter more for their mass, and more so at short wavelengths. Casein
    # micelles are far smaller than the wavelength.
    relative = wavelength_nm / 1500
    size = milk.globule_um / 4
    scattering = 26 * fat * size**-0.4 * relative ** (-0.6 * size**-0.5)
    scattering += 7 * protein * milk.casein_scatter * relative**-3
    ratio = absorption / (scattering + 1e-3)
    result: Floats = 1 + ratio - np.sqrt(ratio**2 + 2 * ratio)
    return result
