"""From a file's units to ours: ascending nanometres, and fractions."""

import re
from dataclasses import dataclass

import numpy as np

from edge.core.errors import InputError
from edge.core.reading import Floats, Signal

_AXIS_UNITS = {
    "cm-1": r"cm\W{0,3}[1¹]|1/cm|wave\s?n|wellenzahl",
    "um": r"\b[uµμ]m\b|micro(met|n\b|ns)",
    "nm": r"(?<![a-z])nm\b|nanomet",
}
_QUANTITIES = {
    "Kubelka-Munk": r"kubelka",
    "absorbance": r"absorb|log\w* ?\(?1/[rt]|^abs\b",
    "reflectance": r"reflect|^% ?r$|^r ?\(?%",
    "transmittance": r"transmi|^% ?t$|^t ?\(?%",
}
# Against a dimmed white reference fractions reach 8; past the upper end values are counts.
_PERCENT_PEAKS = (15, 2000)


@dataclass(frozen=True)
class Stored:
    """Spectra as a file holds them, with its own words for the two axes: `y` is (scans, x)."""

    x: Floats
    y: Floats
    x_label: str = ""
    y_label: str = ""


def axis_unit(label: str) -> str | None:
    return _first_match(_AXIS_UNITS, label)


def quantity(label: str) -> str | None:
    """The signal, or "Kubelka-Munk", that `label` names."""
    return _first_match(_QUANTITIES, label)


def _first_match(patterns: dict[str, str], label: str) -> str | None:
    return next((name for name, words in patterns.items() if re.search(words, label.lower())), None)


def settle_signal(label: str, given: Signal | None, name: str) -> Signal | None:
    """The signal that `label` states, or else the one `given`. The two must not conflict."""
    stated = quantity(label)
    signals: dict[str | None, list[Signal | None]] = {
        "absorbance": ["absorbance"],
        "reflectance": ["reflectance", "transmittance" if "transmi" in label.lower() else None],
        "transmittance": ["transmittance"],
        "Kubelka-Munk": [None, "absorbance"],
        None: [given],
    }
    if given is not None and given not in signals[stated]:
        raise InputError(f"{name} says that it holds {stated}, not {given}; leave out --signal")
    return given or signals[stated][0]


def in_our_units(stored: Stored, signal: Signal | None, name: str) -> tuple[Floats, Floats]:
    """The wavelengths in nm, ascending, and the values to match."""
    x, y = stored.x, stored.y
    if len(x) < 2 or not np.all((x > 0) & np.isfinite(x)):
        raise InputError(f"{name} has no usable wavelengths")
    unit = axis_unit(stored.x_label)
    if unit is None and x.min() < 180 and np.diff(x).min() < 0 < np.diff(x).max():
        raise InputError(f"{name} has values where its wavelengths should be; check its header")
    if unit == "cm-1" or (unit is None and x.max() > 3500):
        x = 1e7 / x
    elif unit == "um" or (unit is None and x.max() < 3):
        x = x * 1000
    if np.any(np.diff(x) <= 0):
        order = np.argsort(x)
        x, y = x[order], y[:, order]
        if len(twice := np.flatnonzero(np.diff(x) == 0)):
            raise InputError(f"{name} has {stored.x[order][twice[0]]:g} on its axis twice")
    if signal != "absorbance" and _is_percent(y, stored.y_label):
        y = y / 100
    return x, y


def _is_percent(values: Floats, label: str) -> bool:
    if re.search("%|percent", label.lower()):
        return True
    peaks = np.fmax.reduce(values[:: len(values) // 500 + 1], axis=1)
    peaks = np.sort(peaks[peaks > 0])
    return len(peaks) > 0 and bool(_PERCENT_PEAKS[0] < peaks[len(peaks) // 2] < _PERCENT_PEAKS[1])
