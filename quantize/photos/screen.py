"""The abnormal-picture screen: how far a photo's statistics lie from those of the calibration."""

import numpy as np

from edge.core.manifest import Distance
from edge.core.photo_input import PhotoInput
from edge.core.reading import Floats
from quantize.photos.ensemble import SPANS
from quantize.photos.models import Linear, Quadratic, Scaling

_WATCHED = {
    "appearance": {
        "colour": slice(0, SPANS["surround"].stop),
        "texture": slice(SPANS["contrast"].start, None),
    },
    "paper": {"picture": slice(None)},
}
_SHRINKAGE = 0.3  # of a statistic's variance: a few dozen photos show few directions well
_MARGIN = 3.0  # sound photos of another day reach twice the usual distance
# Times the limit, for a photo that is not of milk. Mere compression moves texture a long way.
_FAR = {"colour": 20.0, "texture": 2000.0, "picture": 20.0}


def fit_screen(scaled: Floats, spec: PhotoInput) -> Quadratic:
    """Squared Mahalanobis distances, per statistic. Those that the model plays down count fully."""
    maps, scale = [], Scaling.fit(scaled).scale
    for span in _WATCHED[spec.features].values():
        rows = scaled[:, span] * scale[span]
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        weights = np.zeros((scaled.shape[1], len(axes)))
        weights[span] = scale[span, None] * axes / np.sqrt((variances + _SHRINKAGE) * len(axes))
        maps.append(Linear(weights, np.zeros(len(axes))))
    return Quadratic.of(maps)


def limits(held_out: Floats, spec: PhotoInput) -> tuple[Distance, ...]:
    """From the distances of photos that the screen had not seen."""
    usual = np.maximum(np.quantile(held_out, 0.95, axis=0), 1).tolist()
    return tuple(
        Distance(name, _MARGIN * limit, _MARGIN * _FAR[name] * limit)
        for name, limit in zip(_WATCHED[spec.features], usual, strict=True)
    )
