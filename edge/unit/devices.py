"""The instruments that a unit's configuration names."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import NamedTuple

from edge.instruments.camera import Camera
from edge.instruments.cameras import open_camera
from edge.instruments.device import Device, Heartbeat
from edge.instruments.ekomilk import Ekomilk
from edge.instruments.pins import Pins
from edge.instruments.scale import Scale
from edge.instruments.spectrometer import Spectrometer
from edge.instruments.spectrometers import open_spectrometer
from edge.unit.config import UnitConfig


class Hooks(NamedTuple):
    """How instruments call the unit back."""

    heartbeat: Heartbeat
    on_press: Callable[[], object]
    on_low_battery: Callable[[], object]


@dataclass
class Devices:
    """The fields are named as the configuration's tables."""

    pins: Pins
    spectrometer: Spectrometer | None = None
    dish_camera: Camera | None = None
    microscope: Camera | None = None
    scale: Scale | None = None
    analyser: Ekomilk | None = None

    def attached(self) -> dict[str, Device]:
        return {f.name: device for f in fields(self) if (device := getattr(self, f.name))}


def open_devices(config: UnitConfig, hooks: Hooks) -> Devices:
    """The drivers. None reaches its instrument until it is used."""
    beat, simulated = hooks.heartbeat, config.simulated
    devices = Devices(
        Pins(config.pins, on_press=hooks.on_press, on_low_battery=hooks.on_low_battery)
    )
    if config.spectrometer:
        devices.spectrometer = open_spectrometer(config.spectrometer, beat, simulated=simulated)
    if config.dish_camera:
        devices.dish_camera = open_camera(config.dish_camera, beat, simulated=simulated)
    if config.microscope:
        devices.microscope = open_camera(config.microscope, beat, simulated=simulated)
    if config.scale:
        devices.scale = Scale(config.scale, heartbeat=beat)
    if config.analyser:
        devices.analyser = Ekomilk(config.analyser, heartbeat=beat)
    return devices
