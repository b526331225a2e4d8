"""Whether a bundle can work on this unit, which is settled before it is installed."""

from pathlib import Path

import msgspec
import numpy as np

from edge.core.bundle import Bundle
from edge.core.errors import InputError, UnusableReading
from edge.core.manifest import SpectrumInput
from edge.core.photo_input import PhotoInput
from edge.core.reading import Signal, Spectrum
from edge.instruments.spectrometers import open_spectrometer
from edge.runtimes import Runner, choose_runner
from edge.screening.axis import convert, onto_axis
from edge.store.journal import Journal
from edge.unit.config import UnitConfig

SEEN = "spectrometer"
CACHE = "cache"


class Seen(msgspec.Struct, frozen=True):
    """What the spectrometer's last scan showed of it. Empty until there has been one."""

    instrument: str | None = None
    serial: str | None = None
    signal: Signal | None = None
    wavelength_nm: tuple[float, ...] = ()

    @classmethod
    def of(cls, scan: Spectrum) -> "Seen":
        return cls(scan.instrument, scan.serial, scan.signal, tuple(scan.wavelength_nm.tolist()))

    @classmethod
    def recall(cls, journal: Journal) -> "Seen":
        return journal.recall(SEEN, cls, cls())


def runner_for(bundle: Bundle, data_dir: Path) -> Runner:
    """Raise `DeviceError` unless one of the bundle's graphs gives its known answers here."""
    return choose_runner(bundle, cache_dir=data_dir / CACHE)


def vet(bundle: Bundle, config: UnitConfig, seen: Seen, attached: frozenset[str]) -> Runner:
    """Raise `InputError` for another unit's bundle, `DeviceError` if it computes wrongly."""
    if why := misfit(bundle, config, seen, attached):
        raise InputError(f"bundle {bundle.manifest.name} was not installed: {why}")
    return runner_for(bundle, config.data_dir)


def misfit(bundle: Bundle, config: UnitConfig, seen: Seen, attached: frozenset[str]) -> str | None:
    """Why the bundle is for another unit, if it is. `attached` names the cameras."""
    manifest, spec = bundle.manifest, bundle.manifest.input
    if manifest.data == "simulated" and not config.simulated:
        return "it was trained on simulated milk, and this unit screens real milk"
    if isinstance(spec, SpectrumInput):
        if not config.spectrometer:
            return "it needs a [spectrometer], and this unit has none"
        instrument = open_spectrometer(config.spectrometer).instrument or seen.instrument
        # What was seen of another model, before the configuration changed, says nothing.
        seen = seen if seen.instrument == instrument else Seen(instrument)
        return (
            _differs("instrument", manifest.instrument, instrument)
            or _differs("serial number", manifest.serial, seen.serial)
            or _other_scans(spec, seen, resample=bool(manifest.instrument and instrument))
        )
    part = "dish_camera" if isinstance(spec, PhotoInput) else "microscope"
    if part not in attached:
        return f"it needs a [{part}], and this unit has none"
    camera = getattr(config, part)
    return _differs("camera", manifest.instrument, camera and camera.model)


def _differs(what: str, wanted: str | None, have: str | None) -> str | None:
    if wanted and have and wanted.casefold() != have.casefold():
        return f"it is for {what} {wanted}, and this unit has {have}"
    return None


def _other_scans(spec: SpectrumInput, seen: Seen, *, resample: bool) -> str | None:
    if seen.wavelength_nm:
        try:
            onto_axis(np.array(seen.wavelength_nm), np.array(spec.wavelength_nm), resample=resample)
            convert(np.ones(1), seen.signal, spec.signal)
        except UnusableReading as error:
            return str(error)
    return None
