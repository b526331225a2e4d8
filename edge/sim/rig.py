"""A simulated bench: a real unit and its real drivers, emulated instruments, and an operator."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from edge.core.bundle import load_bundle
from edge.core.clock import Clock
from edge.core.errors import DeviceError
from edge.core.reading import Micrograph, Photo, Spectrum
from edge.core.record import Stamped
from edge.instruments.config import SpectrometerConfig
from edge.instruments.pins import Pins
from edge.sim.camera import SimulatedCamera
from edge.sim.gpio import SimulatedGpio
from edge.sim.milk import Milk
from edge.sim.neospectra import NeoSpectraEmulator
from edge.sim.nirscan import NirscanEmulator
from edge.sim.spectra import Spectrometer
from edge.store.rules import rules_path
from edge.unit.config import UnitConfig
from edge.unit.devices import Devices, Hooks, open_devices
from edge.unit.job import Job
from edge.unit.loop import Unit
from edge.unit.panel_config import PanelConfig
from edge.unit.status import Status
from edge.unit.watchdog import Watchdog

_PATIENCE_S = 120.0
_NO_PANEL = PanelConfig(enabled=False)


class SimulatedClock(Clock):
    """The real clock, except that sleeping takes no time and that it can be moved."""

    def __init__(self) -> None:
        super().__init__()
        self._skipped = self._jumped = 0.0

    def time(self) -> float:
        return super().time() + self._jumped

    def monotonic(self) -> float:
        return super().monotonic() + self._skipped

    def sleep(self, seconds: float) -> None:
        self._skipped += seconds

    def skip(self, seconds: float) -> None:
        """Let time pass."""
        self._skipped += seconds
        self._jumped += seconds

    def jump(self, seconds: float) -> None:
        """Set the wall clock forward or back."""
        self._jumped += seconds


class Rig:
    """Inside a `with` block the unit's loop runs in a thread.

    The operator puts `dish` (milk, `None` for nothing, or a function giving each scan) or the
    `tile` on the window as prompted, and confirms while `attentive`. `optics` is the simulated
    spectrometer and `spectrometer` its emulator. `settings` are fields of `UnitConfig`.
    """

    def __init__(
        self,
        data_dir: Path,
        *,
        unit: str = "sim-1",
        seed: int = 0,
        bundles: Sequence[str | Path] = ("demo-spectra",),
        rules: str | Path | None = None,
        cameras: bool = False,
        optics: Spectrometer | None = None,
        instrument: Literal["neospectra", "nirscan"] = "neospectra",
        driver: dict[str, Any] | None = None,
        attentive: bool = True,
        clock: SimulatedClock | None = None,
        watchdog: Watchdog | None = None,
        **settings: Any,
    ) -> None:
        self.optics = optics or Spectrometer()
        self.clock, self.gpio = clock or SimulatedClock(), SimulatedGpio()
        self._scan_rng, self._picture_rng = map(np.random.default_rng, ([seed, 0], [seed, 1]))
        self.dish: Milk | Callable[[], Spectrum] | None = None
        self.tile: Callable[[], Spectrum] = lambda: self.optics.white(self._scan_rng)
        self._tile_in_place = False
        self._attentive, self._cameras = attentive, cameras
        self._bundles, self._rules = bundles, rules
        self._watchdog = watchdog or Watchdog({})
        emulator = NeoSpectraEmulator if instrument == "neospectra" else NirscanEmulator
        self.spectrometer = emulator(self._window, serial=self.optics.serial)
        spectrometer = SpectrometerConfig(self.spectrometer.url, **(driver or {}))
        settings = {"simulated": True, "spectrometer": spectrometer, "panel": _NO_PANEL, **settings}
        self.config = UnitConfig(unit=unit, data_dir=data_dir, **settings)

    def __enter__(self) -> "Rig":
        """Install the bundles and rules, start the loop and, if attentive, see it get ready."""
        with ExitStack() as held:
            held.enter_context(self.spectrometer)
            self.unit = unit = held.enter_context(
                Unit(self.config, self.clock, self._open_devices, self._watchdog)
            )
            for name in self._bundles:
                unit.install_bundle(load_bundle(name).content)
            if self._rules:
                unit.install_rules(rules_path(self._rules).read_bytes())
            unit.watch(self._obey)
            self._loop = threading.Thread(target=unit.run, name="loop", daemon=True)
            self._loop.start()
            held.callback(self._loop.join)
            held.callback(unit.stop)
            if self._attentive:
                self.wait_for(lambda status: status.state in ("ready", "fault"))
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    @property
    def attentive(self) -> bool:
        return self._attentive

    @attentive.setter
    def attentive(self, attentive: bool) -> None:
        self._attentive = attentive
        self._obey(self.unit.status())

    def deliver(self, dish: Milk | Callable[[], Spectrum] | None, **job: Any) -> Stamped:
        """Put this in the dish and measure it. `job` holds fields of `Job`."""
        self.dish = dish
        return self.unit.measure(Job(**job)).result(_PATIENCE_S)

    def wait_for(self, condition: Callable[[Status], object]) -> Status:
        end, status = time.monotonic() + _PATIENCE_S, self.unit.status()
        while not condition(status):
            if time.monotonic() > end or not self._loop.is_alive():
                raise DeviceError(f"the simulated unit is stuck at {status}")
            status = self.unit.wait_status(status.version, 0.2)
        return status

    def _obey(self, status: Status) -> None:
        prompt = status.prompt
        if status.state == "measuring" or (prompt and prompt.code in ("white", "sample")):
            self._tile_in_place = prompt is not None and prompt.code == "white"
        if prompt and prompt.confirm and self._attentive:
            self.unit.proceed()

    def _open_devices(self, config: UnitConfig, hooks: Hooks) -> Devices:
        pins = Pins(
            config.pins,
            on_press=hooks.on_press,
            on_low_battery=hooks.on_low_battery,
            gpio=self.gpio,
        )
        devices = replace(open_devices(config, hooks), pins=pins)
        if self._cameras:
            devices.dish_camera = SimulatedCamera(self._photo)
            devices.microscope = SimulatedCamera(self._field)
        return devices

    def _window(self) -> Spectrum:
        if self._tile_in_place:
            return self.tile()
        return self.dish() if callable(self.dish) else self.optics.scan(self.dish, self._scan_rng)

    def _photo(self) -> Photo:
        from edge.sim.dish import dish_photo

        return dish_photo(None if callable(self.dish) else self.dish, self._picture_rng)

    def _field(self) -> Micrograph:
        from edge.sim.micrograph import micrograph

        return micrograph(None if callable(self.dish) else self.dish, self._picture_rng)
