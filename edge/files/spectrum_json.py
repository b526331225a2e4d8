"""A spectrum as `inspect` and `scan` print it."""

import math

from edge.core.reading import Spectrum


def spectrum_object(sample: str, spectrum: Spectrum) -> dict[str, object]:
    """JSON has no NaN, so a missing value is null."""
    return {
        "sample": sample,
        "signal": spectrum.signal or spectrum.settings.get("quantity"),
        "instrument": spectrum.instrument,
        "serial": spectrum.serial,
        "wavelength_nm": spectrum.wavelength_nm.tolist(),
        "values": [value if math.isfinite(value) else None for value in spectrum.values.tolist()],
    }
