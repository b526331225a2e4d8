"""Warming up, and the white reference. One reference serves screening and collection alike."""

from collections.abc import Callable

import numpy as np

from edge.core.errors import DeviceError, UnusableReading
from edge.core.reading import Floats, Spectrum
from edge.core.wording import _
from edge.instruments.spectrometer import Spectrometer
from edge.unit.config import Routine
from edge.unit.desk import Desk

_BANDS = 8
_STEADY_STEPS = 2
_NOT_THE_TILE = 0.15


class Reference:
    """Its age is kept on the monotonic clock and in memory, so no jump or reboot prolongs it."""

    def __init__(self, spectrometer: Spectrometer | None, desk: Desk, routine: Routine) -> None:
        self._device = spectrometer if spectrometer and spectrometer.takes_reference else None
        self._desk, self._routine = desk, routine
        self._taken: float | None = None
        self._wanted = True
        self._trouble = ""  # with the last attempt, told at the next
        self.warm = self._device is None

    def age_s(self) -> float | None:
        return None if self._taken is None else self._desk.clock.monotonic() - self._taken

    def fresh(self) -> bool:
        if self._device is None:
            return True
        age_s = self.age_s()
        young = age_s is not None and age_s < 60 * self._routine.reference_min
        return young and self._device.referenced and not self._wanted

    def expire(self, *, cold: bool = False) -> None:
        self._wanted = True
        self.warm = self._device is None or (self.warm and not cold)

    def renew(self, give_up: Callable[[], bool], settled: Callable[[], None]) -> Spectrum | None:
        """Ask for the tile, let a cold instrument settle, and take the reference.

        Returns the scan that checked it, or `None` if `give_up` said so while asking.
        """
        device, doubted = self._device, False
        text = _("Put the white tile on the window.")
        while device and self._desk.ask("white", f"{self._trouble} {text}".strip(), give_up):
            self._trouble = ""
            self._desk.say("scanning", _("Keep the white tile still."))
            try:
                cold = not self.warm
                if cold:
                    self._settle(device)
                    settled()
                elif not doubted and device.referenced:
                    # A kit that divides by itself would take milk for white without complaint.
                    doubted = True
                    if not abs(np.median(device.scan().values) - 1) <= _NOT_THE_TILE:
                        raise UnusableReading(_("That does not look like the white tile."))
                self._wanted = True
                check = device.reference(afresh=cold)
            except (UnusableReading, DeviceError) as error:
                self._trouble = str(error)
                if isinstance(error, DeviceError):
                    raise
            else:
                self._taken, self._wanted, self.warm = self._desk.clock.monotonic(), False, True
                return check
        return None

    def _settle(self, device: Spectrometer) -> None:
        """Scan the tile until it has stopped changing from one scan to the next."""
        routine, clock = self._routine, self._desk.clock
        end = clock.monotonic() + 60 * routine.warm_up_limit_min
        self._desk.say("settling", _("Warming up. Leave the white tile on the window."))
        before, steady = device.reference(afresh=True).values, 0
        while steady < _STEADY_STEPS:
            self._desk.pause(routine.warm_up_interval_s)
            now = device.scan().values
            drift = drift_pct(before, now)
            before, steady = now, steady + 1 if drift <= routine.warm_up_drift_pct else 0
            if not steady and clock.monotonic() > end:
                text = _(
                    "{name} still drifts by {drift:.2f} % a scan after {minutes:g} minutes. Check "
                    "its lamp and its power, and keep it out of draughts and sunlight."
                )
                minutes = routine.warm_up_limit_min
                raise DeviceError(text.format(name=device.name, drift=drift, minutes=minutes))


def drift_pct(before: Floats, after: Floats) -> float:
    """The largest change in any band of the spectrum, beyond what its noise explains."""
    with np.errstate(all="ignore"):
        bands = np.array_split(after / before - 1, min(_BANDS, len(after) // 2))
        # Neighbouring channels drift together, so their differences hold only noise.
        beyond = [
            abs(np.median(band)) - 3 * 1.3 * np.median(np.abs(np.diff(band))) / np.sqrt(len(band))
            for band in bands
        ]
    return 100 * float(np.max(beyond))
