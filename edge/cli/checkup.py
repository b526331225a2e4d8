"""The checks behind `doctor`. Each tells what it found, or raises the fault with its remedy."""

import errno
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Literal

import msgspec

from edge.core.clock import Clock
from edge.core.errors import DeviceError, LactoscreenError
from edge.core.finding import VERDICTS
from edge.instruments.camera import Camera
from edge.instruments.device import no_heartbeat
from edge.instruments.ekomilk import Ekomilk
from edge.instruments.pins import Pins
from edge.instruments.scale import Scale
from edge.instruments.spectrometer import Spectrometer
from edge.panel.language import choose_language
from edge.runtimes.trial import graph_name
from edge.store.installed import FOLDER, Installed
from edge.store.journal import FILE, Journal
from edge.store.lock import locked
from edge.store.schema import connect, named_faults
from edge.unit.chart import Chart
from edge.unit.config import UnitConfig
from edge.unit.devices import Devices, Hooks, open_devices
from edge.unit.fitting import Seen, misfit, runner_for
from edge.unit.uplink_config import UplinkConfig
from edge.uplink.link import Link

_SIGNAL_S = 1.5
_DARK, _BRIGHT = 10, 250  # a frame's mean level, of 255


class Check(msgspec.Struct):
    part: str
    state: Literal["ok", "note", "fault"]
    message: str


class _Note(str):
    """Worth knowing, but the unit works."""


def check_unit(config: UnitConfig, *, white: bool, signals: bool) -> Iterator[Check]:
    """A fault in one part never hides the others."""
    yield _check("storage", partial(_storage, config))
    yield _check("journal", partial(_journal, config))
    yield _check("clock", _clock)
    devices = open_devices(config, Hooks(no_heartbeat, no_heartbeat, no_heartbeat))
    with ExitStack() as held:
        try:
            held.enter_context(locked(config.data_dir, wait=False))
        except OSError as error:
            running = isinstance(error, DeviceError)
        else:
            running = False
        if running:
            text = "The unit is running, so these were left alone. To check them, stop it first: "
            yield Check("instruments", "note", text + "sudo systemctl stop lactoscreen")
        else:
            for device in devices.attached().values():
                held.enter_context(device)
            for part, probe in _instruments(config, devices, white, signals):
                yield _check(part, probe)
        if config.panel.enabled:
            yield _check("panel", partial(_panel, config, running))
    yield from _installed(config, devices)
    if config.panel.printer:
        yield _check("printer", partial(_printer, config.panel.printer))
    if config.uplink:
        yield _check("broker", partial(_broker, config.uplink, config.unit))


def _check(part: str, probe: Callable[[], str]) -> Check:
    try:
        found = probe()
    except (LactoscreenError, OSError) as error:
        return Check(part, "fault", str(error))
    return Check(part, "note" if isinstance(found, _Note) else "ok", str(found))


def _storage(config: UnitConfig) -> str:
    folder = config.data_dir
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"?")
            os.fsync(file.fileno())
    except OSError as error:
        raise DeviceError(
            f"{folder} cannot be written ({error.strerror}). Run this with sudo; if that does not "
            "help, check who owns the folder, or replace the card."
        ) from error
    free_mb = shutil.disk_usage(folder).free // 10**6
    if free_mb < config.routine.disk_reserve_mb:
        raise DeviceError(f"Only {free_mb} MB are free in {folder}. Free some space.")
    return f"{free_mb} MB free in {folder}"


def _journal(config: UnitConfig) -> str:
    path = config.data_dir / FILE
    if not path.exists():
        return "none yet; the first start makes it"
    try:
        with named_faults(path), closing(connect(path, read_only=True)) as db:
            if (found := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise DeviceError(f"{path} is damaged ({found})")
        with Journal(path, read_only=True) as journal:
            failure, count = Chart.read(journal).failure, journal.last_seq
    except DeviceError as error:
        raise DeviceError(f"{error} Keep a copy of it, then restore the last backup.") from error
    if failure:
        raise DeviceError(f"The last check sample failed, so there are no verdicts. {failure}")
    return f"{count} entries"


def _clock() -> str:
    now = time.strftime("%Y-%m-%d %H:%M %Z")
    if Clock().synced():
        return f"{now}, set from the network"
    return _Note(
        f"It reads {now} and was not set from the network. If that is wrong, join a network or "
        "set it with timedatectl; without a clock battery it falls behind while the unit is off."
    )


def _instruments(
    config: UnitConfig, devices: Devices, white: bool, signals: bool
) -> Iterator[tuple[str, Callable[[], str]]]:
    for part, device in devices.attached().items():
        match device:
            case Pins() if config.pins.inputs or config.pins.outputs:
                yield part, partial(_pins, device, config, signals)
            case Spectrometer():
                yield part, partial(_spectrometer, device, white)
            case Camera():
                yield part, partial(_camera, device, devices.pins)
            case Scale():
                yield part, partial(_scale, device)
            case Ekomilk():
                yield part, partial(_analyser, device)


def _pins(pins: Pins, config: UnitConfig, signals: bool) -> str:
    closed = pins.closed_inputs()
    for verdict in VERDICTS if signals else ():
        pins.show(verdict)
        time.sleep(_SIGNAL_S)
    pins.show(None)
    if config.pins.button in closed:
        raise DeviceError("The button reads pressed. Free it; on a Jetson, fit its pull-up.")
    if config.pins.low_battery in closed:
        raise DeviceError("The battery reads low, so the unit would switch off. Charge it.")
    return f"showed {', '.join(VERDICTS)}" if signals else f"set up with {config.pins.library}"


def _spectrometer(spectrometer: Spectrometer, white: bool) -> str:
    spectrometer.connect()
    if not spectrometer.takes_reference:
        return f"{spectrometer.name} can be read"
    found = f"{spectrometer.name}, serial {spectrometer.serial}"
    if not white:
        return f"{found}; to try its lamp, put the white tile in place and add --white"
    values = spectrometer.reference().values
    return f"{found}; the white tile reads {values.mean():.4f}, noise {values.std():.4f}"


def _camera(camera: Camera, pins: Pins) -> str:
    with suppress(DeviceError):  # the pins' own check names their fault
        pins.lamp(True)
    picture = camera.capture()
    height, width = picture.pixels.shape[:2]
    level = picture.pixels.mean()
    if not _DARK < level < _BRIGHT:
        raise DeviceError(
            f"{camera.name} sees only {'black' if level <= _DARK else 'white'}. "
            "Check its lamp and lens, and exposure_us."
        )
    settings = ", ".join(f"{name} {value}" for name, value in picture.settings.items())
    return f"{width} x {height}, mean level {level:.0f}; {settings}"


def _scale(scale: Scale) -> str:
    return f"{scale.name} reads {scale.weigh():g} kg"


def _analyser(analyser: Ekomilk) -> str:
    analyser.connect()
    return f"{analyser.name}: the port opens; it sends nothing until it has run a test"


def _panel(config: UnitConfig, running: bool) -> str:
    panel = config.panel
    choose_language(panel.language)
    if not running:
        family = socket.AF_INET6 if ":" in panel.host else socket.AF_INET
        try:
            socket.create_server((panel.host, panel.port), family=family).close()
        except OSError as error:
            key = "port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "host"
            raise DeviceError(f"{error.strerror}. Choose another {key} under [panel].") from error
    return f"on {panel.host}, port {panel.port}"


def _installed(config: UnitConfig, devices: Devices) -> Iterator[Check]:
    installed = Installed(config.data_dir / FOLDER)
    try:
        selection = installed.index().current
    except OSError as error:
        yield Check("bundle", "fault", str(error))
        return
    if not selection.bundles:
        text = (
            "None is installed. Collect samples on the panel, train, and run lactoscreen install."
        )
        yield Check("bundle", "note", text)
    for slot in selection.bundles:
        yield _check("bundle", partial(_bundle, installed, slot.sha256, config, devices))
    if not selection.rules:
        text = "None are installed, so milk is measured but not judged. Run install --rules."
        yield Check("rules", "note", text)
    for version in dict.fromkeys(selection.rules.values()):
        yield _check("rules", partial(_rules, installed, version))


def _bundle(installed: Installed, sha256: str, config: UnitConfig, devices: Devices) -> str:
    spectrometer = devices.spectrometer
    seen = Seen(spectrometer.instrument, spectrometer.serial) if spectrometer else Seen()
    try:
        bundle = installed.bundle(sha256)
        if why := misfit(bundle, config, seen, frozenset(devices.attached())):
            raise DeviceError(f"{bundle.manifest.name} does not suit this unit: {why}")
        runner = runner_for(bundle, config.data_dir)
    except LactoscreenError as error:
        raise DeviceError(f"{error}. Install a sound one, or run install --roll-back.") from error
    return f"{bundle.manifest.name} runs on {graph_name(runner.graph)}, {runner.why}"


def _rules(installed: Installed, version: str) -> str:
    return f"{version}: {installed.rules(version).title}"


def _printer(printer: str) -> str:
    if printer.startswith("tcp://"):
        return _Note(f"{printer} was not tried. Print a slip from the panel.")
    if not os.access(printer, os.W_OK, effective_ids=True):
        raise DeviceError(f"{printer} cannot be written. Check its power, cable and group lp.")
    return f"{printer} can be written"


def _broker(uplink: UplinkConfig, unit: str) -> str:
    try:
        # Under the unit's own client id, the broker would drop a running unit.
        with Link(uplink, f"{unit}-doctor") as link:
            link.leave(1)
    except DeviceError as error:
        raise DeviceError(
            f"{error}. Check the network, the clock and the credentials. No result is lost."
        ) from error
    return f"{uplink.broker} lets this unit in"
