"""Readings: what an instrument or a file says about a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Pixels = NDArray[np.uint8]
Signal = Literal["absorbance", "reflectance", "transmittance"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """Where a reading came from. `None` means that nobody said.

    `instrument` is the model, such as "neospectra"; `serial` is the one device.
    """

    instrument: str | None = None
    serial: str | None = None
    simulated: bool = False
    settings: Mapping[str, str | float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Spectrum(Source):
    """One scan. Wavelengths ascend, and values are fractions, never percent."""

    wavelength_nm: Floats
    values: Floats
    signal: Signal | None


@dataclass(frozen=True, eq=False)
class Photo(Source):
    """A picture of a dish, the right way up: (height, width, 3) in OpenCV's BGR order."""

    pixels: Pixels


@dataclass(frozen=True, eq=False)
class Micrograph(Source):
    """One field under the microscope: (height, width) gray or (height, width, 3) BGR."""

    pixels: Pixels
    pixel_um: float | None


Reading = Spectrum | Photo | Micrograph


@dataclass(frozen=True, eq=False)
class Spectra(Source):
    """Scans on one ascending axis: `values` is (scans, channels), NaN where a cell is empty.

    `samples` names each scan's sample. `columns` holds the table's other cells as text.
    """

    wavelength_nm: Floats
    values: Floats
    signal: Signal | None
    samples: Sequence[str]
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some milk, what was read from it and what is claimed about it.

    `declared` is its label by finding name, such as {"fat_pct": 1.5} or {"fat_class": "whole"}.
    """

    name: str
    readings: Sequence[Reading]
    milk: str | None = None
    temperature_c: float | None = None
    declared: Mapping[str, str | float] = field(default_factory=dict)
