"""Correcting a bundle's results from a few laboratory values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtri

from edge.core.adjustment import MIN_SAMPLES, Adjustment, fit_adjustment
from edge.core.bundle import Bundle
from edge.core.errors import InputError
from edge.core.finding import Z95
from edge.core.manifest import Manifest, Quantity
from quantize.data.metrics import Predictions, half_width
from quantize.export.write import derive
from quantize.upkeep.validation import Validation

# Samples that are more alike than this many standard errors suggest a slope under 1 where there is
# none, and that would hide added water.
_SPREAD_FOR_SLOPE = 3
_SCATTER_LEVEL = 0.01


@dataclass(frozen=True, eq=False)
class Correction:
    """`target` is the quantity as corrected, and `before` the results that showed the need.

    It is `scattered` if they disagree with the laboratory by more than any correction mends.
    """

    target: Quantity
    adjustment: Adjustment
    before: Predictions
    scattered: bool

    @property
    def needed(self) -> bool:
        return self.adjustment.kind != "none" or self.scattered


def corrections(
    manifest: Manifest, validation: Validation, *, slope: bool = True
) -> list[Correction]:
    """One for each quantity with enough samples. Unfamiliar milk says nothing of the bias."""
    quantities = {each.name: each for each in manifest.targets if isinstance(each, Quantity)}
    if not quantities:
        raise InputError(f"bundle {manifest.name} reports only classes, which have no bias")
    familiar = [each.without(validation.unfamiliar) for each in validation.predictions]
    enough = [each for each in familiar if each.numeric and len(each.samples) >= MIN_SAMPLES]
    if not enough:
        raise InputError(
            f"an adjustment needs at least {MIN_SAMPLES} samples of familiar milk with a laboratory"
            " value" + ("; for another instrument use transfer" if validation.unfamiliar else "")
        )
    return [correct(quantities[each.name], each, slope=slope) for each in enough]


def correct(target: Quantity, before: Predictions, *, slope: bool = True) -> Correction:
    claimed = target.half_width / Z95
    results = np.asarray(before.predicted, dtype=float)
    varied = results.std() >= _SPREAD_FOR_SLOPE * claimed
    fit = fit_adjustment(results, before.truth, slope=slope and bool(varied), sep=claimed)
    errors = np.delete(fit.slope * results + fit.offset - before.truth, fit.left_out)
    scattered = bool(errors @ errors > claimed**2 * chdtri(len(errors), _SCATTER_LEVEL))
    width = target.half_width * max(1, fit.slope)
    corrected = replace(
        target,
        slope=fit.slope * target.slope,
        offset=fit.slope * target.offset + fit.offset,
        half_width=max(width, half_width(errors)) if scattered else width,
    )
    return Correction(corrected, fit, before, scattered)


def adjusted(bundle: Bundle, found: Sequence[Correction], serial: str | None) -> Bundle:
    """`bundle` itself unless a correction is needed. `serial` is the instrument's, if known."""
    needed = {each.target.name: each.target for each in found if each.needed}
    if not needed:
        return bundle
    manifest = bundle.manifest
    targets = tuple(needed.get(target.name, target) for target in manifest.targets)
    return derive(bundle, targets=targets, serial=serial or manifest.serial)
