"""What a unit asks of any spectrometer."""

from abc import abstractmethod

import numpy as np

from edge.core.errors import UnusableReading
from edge.core.reading import Floats, Signal, Spectrum
from edge.core.wording import _
from edge.instruments.device import Device, Heartbeat

# A white tile scanned against itself gives 1. Medians, because the ends of an axis are noisy.
WHITE_TOLERANCE = 0.05


class Spectrometer(Device):
    """`referenced` is False until `reference` succeeds, and again if the device loses it."""

    instrument: str | None = None
    takes_reference = True

    def __init__(self, name: str, heartbeat: Heartbeat, *, simulated: bool) -> None:
        super().__init__(name, heartbeat)
        self.serial: str | None = None
        self.referenced = False
        self._simulated = simulated

    @abstractmethod
    def reference(self, *, afresh: bool = False) -> Spectrum:
        """Take a white reference, check it with one scan, and return that scan.

        Where the host divides, the reference joins a running mean, which `afresh` empties first.
        """

    @abstractmethod
    def scan(self) -> Spectrum:
        """A scan begun after this call."""

    def _identify(self, serial: str) -> None:
        """One instrument's reference never serves another."""
        if serial != self.serial:
            self.serial, self.referenced = serial, False

    def _require_reference(self) -> None:
        if not self.referenced:
            raise UnusableReading(_("The spectrometer has no white reference. Take one."))

    def _spectrum(
        self, wavelength_nm: Floats, values: Floats, signal: Signal, **settings: float
    ) -> Spectrum:
        return Spectrum(
            wavelength_nm,
            values,
            signal,
            instrument=self.instrument,
            serial=self.serial,
            simulated=self._simulated,
            settings=settings,
        )


def check_white(values: Floats) -> None:
    """Raise `UnusableReading` unless a scan of the white tile against its reference is near 1."""
    if not np.median(np.abs(values - 1)) <= WHITE_TOLERANCE:
        raise UnusableReading(
            _(
                "The white tile reads {level:.2f} against its own reference, not a steady 1. "
                "Check the lamp, keep the tile still on the window and take the reference again."
            ).format(level=np.median(values))
        )
