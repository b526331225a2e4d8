"""Each real driver joined to its emulator, behind one interface for the contract suite."""

import os
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.reading import Spectrum
from edge.instruments.cameras import open_camera
from edge.instruments.config import AnalyserConfig, CameraConfig, ScaleConfig, SpectrometerConfig
from edge.instruments.ekomilk import Ekomilk
from edge.instruments.scale import Scale
from edge.instruments.spectrometers import open_spectrometer
from edge.sim.ekomilk import EkomilkEmulator
from edge.sim.neospectra import NeoSpectraEmulator
from edge.sim.nirscan import NirscanEmulator
from edge.sim.scale import ScaleEmulator

STANDINS = Path(__file__).parent / "standins"
TIMEOUT_S = 30
AXIS_NM = np.linspace(1350, 2550, 257)
CAMERAS = {
    "usb": {"white_balance_k": 5000},
    "picamera2": {"colour_gains": (1.8, 1.5)},
    "jetson": {},
}


class Window:
    """A flat spectrum, or else a given one, before a spectrometer's window."""

    def __init__(self, values=1.0, wavelength_nm=AXIS_NM):
        self.values, self.wavelength_nm, self.views = values, wavelength_nm, 0

    def __call__(self):
        self.views += 1
        values = np.broadcast_to(self.values, self.wavelength_nm.shape)
        return Spectrum(self.wavelength_nm, values, "reflectance")


class Pulse:
    """A heartbeat that runs a test's steps, and the drivers' clock, which a step may hurry."""

    sleep = staticmethod(time.sleep)

    def __init__(self):
        self.steps, self.skipped_s = [], 0

    def __call__(self):
        for step in self.steps:
            step()

    def monotonic(self):
        return time.monotonic() + self.skipped_s


@dataclass
class Station:
    """`measure(level)` puts a whole number from 1 to 99 before the device and reads it back."""

    device: Any
    emulator: Any
    measure: Callable[[int], float]


@contextmanager
def spectrometer_station(emulate, pulse, **_):
    window = Window()
    with emulate(window) as emulator:
        config = SpectrometerConfig(emulator.url, timeout_s=TIMEOUT_S, scan_time_ms=10)
        with open_spectrometer(config, pulse) as device:
            device.reference()

            def measure(level):
                window.values = level / 100
                return 100 * device.scan().values.mean()

            yield Station(device, emulator, measure)


class Exporter:
    """An instrument's software, which saves a scan a piece at each heartbeat."""

    def __init__(self, folder):
        self.folder, self.pending, self.pieces, self.count = folder, None, [], 0

    def inject(self, fault):
        self.pending = fault

    def start(self, level):
        self.folder.mkdir(exist_ok=True)
        self.count += 1
        text = f"sample,{','.join(map(str, AXIS_NM))}\nm,{','.join([str(level / 100)] * 257)}\n"
        self.pieces = {"split": [text[:9], text[9:]], "silence": [], "hang": [text[:9]]}.get(
            self.pending, [text]
        )

    def step(self):
        fault, self.pending = self.pending, None
        if fault == "unplug":
            self.folder.rename(self.folder.with_suffix(".gone"))
            self.pieces = []
        if self.pieces:
            with open(self.folder / f"{self.count}.csv", "a") as file:
                file.write(self.pieces.pop(0))
        if fault == "stray":
            (self.folder / "scan.dat").write_bytes(bytes(range(256)))


@contextmanager
def folder_station(pulse, folder, **_):
    exporter = Exporter(folder / "inbox")
    pulse.steps.append(exporter.step)
    config = SpectrometerConfig(f"folder://{exporter.folder}", timeout_s=TIMEOUT_S)
    with open_spectrometer(config, pulse) as device:

        def measure(level):
            exporter.start(level)
            return 100 * device.scan().values.mean()

        yield Station(device, exporter, measure)


@contextmanager
def scale_station(pulse, **_):
    pan = [0]
    with (
        ScaleEmulator(lambda: pan[0]) as emulator,
        Scale(ScaleConfig(emulator.port, 2400, timeout_s=TIMEOUT_S), pulse) as device,
    ):

        def measure(level):
            pan[0] = level
            return device.weigh()

        yield Station(device, emulator, measure)


@contextmanager
def ekomilk_station(pulse, **_):
    with (
        EkomilkEmulator() as emulator,
        Ekomilk(AnalyserConfig(emulator.port, 2400, timeout_s=TIMEOUT_S), pulse) as device,
    ):
        due = []
        pulse.steps.append(lambda: due and emulator.send({"fat_pct": due.pop()}))

        def measure(level):
            device.clear()
            due[:] = [level]
            return device.read()["fat_pct"]

        yield Station(device, emulator, measure)


class Scene:
    """What the stand-ins for the camera libraries see in the camera's own process."""

    def __init__(self, folder, monkeypatch, *quirks):
        self.folder = folder
        monkeypatch.setenv("SCENE", str(folder))
        monkeypatch.setenv("PYTHONPATH", str(STANDINS / "camera"), prepend=os.pathsep)
        self.show(0)
        for quirk in quirks:
            (folder / quirk).touch()

    def show(self, level):
        (self.folder / "level").write_text(str(level))

    def inject(self, fault):
        (self.folder / "fault").write_text(fault)

    @property
    def pending(self):
        return (self.folder / "fault").exists()


def camera_settings(driver):
    common = {"device": 0, "width": 320, "height": 240, "exposure_us": 20_000, "gain": 2}
    return {"driver": driver, "timeout_s": TIMEOUT_S, **common, **CAMERAS[driver]}


@contextmanager
def camera_station(driver, pulse, folder, monkeypatch):
    scene = Scene(folder, monkeypatch)
    with open_camera(CameraConfig(**camera_settings(driver)), pulse) as device:

        def measure(level):
            scene.show(level)
            return device.capture().pixels[..., 0].mean()

        yield Station(device, scene, measure)


STATIONS = {
    "neospectra": partial(spectrometer_station, NeoSpectraEmulator),
    "nirscan": partial(spectrometer_station, NirscanEmulator),
    "folder": folder_station,
    "scale": scale_station,
    "ekomilk": ekomilk_station,
    **{driver: partial(camera_station, driver) for driver in CAMERAS},
}
