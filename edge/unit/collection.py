"""Readings of a sample that no bundle judges as they come: a calibration or check sample."""

import numpy as np

from edge.core.errors import UnusableReading
from edge.core.micrograph_input import MicrographInput
from edge.core.photo_input import PhotoInput
from edge.core.reading import Micrograph, Photo, Reading, Spectrum
from edge.core.wording import _

# A scan this many times farther from the others than is usual, and this share of the signal.
_STRAY_TIMES, _STRAY_SHARE = 5.0, 0.1


class Collection:
    """Keeps the readings that training could use. It answers as a `Trial` does."""

    def __init__(self) -> None:
        self._readings: list[Reading] = []

    def add(self, reading: Reading) -> str | None:
        """Take a reading in. Returns why it was left out, if it was."""
        try:
            _check(reading)
        except UnusableReading as error:
            return str(error)
        self._readings.append(reading)
        return None

    def count(self, kind: type[Reading]) -> int:
        return sum(isinstance(reading, kind) for reading in self.sound())

    def sound(self) -> list[Reading]:
        """The readings, less any scan that stands apart from its repeats, as over a bubble."""
        scans = [reading for reading in self._readings if isinstance(reading, Spectrum)]
        if len(scans) < 3 or len({len(scan.values) for scan in scans}) > 1:
            return self._readings
        values = np.array([scan.values for scan in scans])
        middle = np.median(values, axis=0)
        apart = np.abs(values - middle).mean(axis=1)
        limit = max(_STRAY_TIMES * np.median(apart), _STRAY_SHARE * np.abs(middle).mean())
        strays = [scan for scan, distance in zip(scans, apart, strict=True) if distance > limit]
        return [reading for reading in self._readings if reading not in strays]


def _check(reading: Reading) -> None:
    # OpenCV is imported only on a unit with a camera.
    if isinstance(reading, Photo):
        from edge.vision.photo import prepare_photo

        prepare_photo(reading, PhotoInput())
    elif isinstance(reading, Micrograph):
        from edge.vision.fields import prepare_field

        if reading.pixel_um:
            side_px = min(MicrographInput(1).side_px, *reading.pixels.shape[:2])
            prepare_field(reading, MicrographInput(reading.pixel_um, reading.pixel_um, side_px))
    elif not _has_bands(reading):
        raise UnusableReading(
            _("The scan shows no milk. Fill the dish, put it on the window and check the lamp.")
        )


def _has_bands(scan: Spectrum) -> bool:
    """Water's bands move the spectrum of any milk by far more than a tenth of its level."""
    if not np.isfinite(scan.values).all():
        return False
    low, high = np.percentile(scan.values, [5, 95])
    return bool(high - low > 0.1 * abs(high))
