"""Bringing scans onto a bundle's wavelength axis and into its signal."""

from collections.abc import Callable

import numpy as np

from edge.core.errors import UnusableReading
from edge.core.reading import Floats, Signal
from edge.core.wording import _

# Both in channel widths. The looser allows for headers that were rounded to whole nanometres.
_IDENTICAL = 1e-3
_ROUNDED = 0.25


def resampler(from_nm: Floats, to_nm: Floats) -> Floats:
    """The (from, to) matrix that interpolates scans with a cubic through four channels."""
    order = min(4, len(from_nm))
    first = np.clip(np.searchsorted(from_nm, to_nm) - 2, 0, len(from_nm) - order)
    matrix = np.zeros((len(from_nm), len(to_nm)))
    for j in range(order):
        others = [from_nm[first + k] for k in range(order) if k != j]
        weight = np.prod([(to_nm - x) / (from_nm[first + j] - x) for x in others], axis=0)
        matrix[first + j, np.arange(len(to_nm))] = weight
    return matrix


def onto_axis(from_nm: Floats, to_nm: Floats, *, resample: bool) -> Callable[[Floats], Floats]:
    """A function that takes (scans, channels) on `from_nm` to `to_nm`.

    Without `resample`, `from_nm` must hold every channel of `to_nm`: an axis is then the only
    evidence of which instrument took a scan. Raises `UnusableReading` where it cannot be done.
    """
    step = np.gradient(to_nm)
    nearest = np.rint(np.interp(to_nm, from_nm, np.arange(len(from_nm)))).astype(int)
    miss = np.abs(from_nm[nearest] - to_nm) / step
    if miss.max() <= (_IDENTICAL if resample else _ROUNDED):
        if len(from_nm) == len(to_nm):
            return lambda values: values
        return lambda values: values[:, nearest]
    if resample and miss.max() <= 1:
        matrix = resampler(from_nm, to_nm)
        return lambda values: values @ matrix
    raise UnusableReading(
        _(
            "The scan's axis ({scan}) is not the calibration's ({bundle}). "
            "Use a bundle made for this instrument and these settings."
        ).format(scan=_describe(from_nm), bundle=_describe(to_nm))
    )


def convert(values: Floats, have: Signal | None, want: Signal) -> Floats:
    """`values` in another signal. Raises `UnusableReading` between the two light paths."""
    if have is None or have == want:
        return values
    with np.errstate(all="ignore"):
        if have == "absorbance":
            return np.asarray(10.0**-values)
        if want == "absorbance":
            # Noise takes an opaque band below zero, but a scan with no light at all stays flat.
            return np.asarray(-np.log10(np.maximum(values, 1e-6)))
    raise UnusableReading(
        _("The scan is {have}, but the calibration is for {want}. Use a bundle for {have}.").format(
            have=have, want=want
        )
    )


def _describe(axis: Floats) -> str:
    return _("{count} channels, {first:.0f}-{last:.0f} nm").format(
        count=len(axis), first=axis[0], last=axis[-1]
    )
