import json
import os
import socket

import pytest

from edge.core.bundle import load_bundle
from edge.sim.ekomilk import EkomilkEmulator
from edge.sim.neospectra import NeoSpectraEmulator
from edge.sim.scale import ScaleEmulator
from edge.store.installed import FOLDER, Installed
from edge.store.journal import FILE, Journal
from edge.store.lock import locked
from tests.support.broker import Broker
from tests.support.command import lactoscreen, objects
from tests.support.instruments import STANDINS, Scene, Window, camera_settings

PINS = {"button": 11, "lamp": 15}


def toml_pairs(table):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from (f"{key}.{pair}" for pair in toml_pairs(value))
        else:
            yield f"{key} = {json.dumps(value)}"


@pytest.fixture
def unit(tmp_path, monkeypatch):
    """Writes a configuration, and gives the arguments of a doctor for it."""
    monkeypatch.setenv("PYTHONPATH", str(STANDINS), prepend=os.pathsep)
    monkeypatch.setenv("PINS", str(tmp_path / "pins.json"))

    def configure(**tables):
        config = {"unit": "u1", "data_dir": "data", "panel": {"port": 0}, **tables}
        (tmp_path / "unit.toml").write_text("\n".join(toml_pairs(config)))
        return "doctor", "--config", tmp_path / "unit.toml"

    return configure


def test_a_sound_unit_passes(unit, tmp_path, monkeypatch):
    Scene(tmp_path, monkeypatch)
    Installed(tmp_path / "data" / FOLDER).add_bundle(load_bundle("demo-spectra"))
    Journal(tmp_path / "data" / FILE).close()
    with (
        NeoSpectraEmulator(Window()) as kit,
        ScaleEmulator(lambda: 12.5) as scale,
        EkomilkEmulator() as analyser,
        Broker(tmp_path) as broker,
    ):
        doctor = unit(
            simulated=True,
            spectrometer={"url": kit.url},
            dish_camera=camera_settings("picamera2"),
            scale={"port": scale.port, "baud": 2400, "timeout_s": 60},
            analyser={"port": analyser.port, "baud": 2400},
            pins=PINS,
            uplink={"broker": broker.url},
        )
        checks = objects(*doctor, "--white")
    sound = {check["part"]: check["message"] for check in checks if check["state"] == "ok"}
    assert {"storage", "journal", "pins", "analyser", "panel", "broker"} <= set(sound)
    assert "SIM-NEO-1; the white tile reads 1.0000" in sound["spectrometer"]
    assert "12.5 kg" in sound["scale"] and "320 x 240" in sound["dish_camera"]
    assert "demo-spectra runs on onnxruntime float32" in sound["bundle"]
    assert json.loads((tmp_path / "pins.json").read_text()) == [[15, 0], [15, 1], [15, 0]]


def test_every_fault_is_named_with_its_remedy(unit, tmp_path, monkeypatch):
    monkeypatch.setenv("LOW_PIN", "11")
    Scene(tmp_path, monkeypatch, "clamps")
    Installed(tmp_path / "data" / FOLDER).add_bundle(load_bundle("demo-spectra"))
    (tmp_path / "data" / FILE).write_bytes(b"not a journal" * 100)
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        doctor = unit(
            spectrometer={"url": f"nirscan://{tmp_path}/tty"},
            dish_camera=camera_settings("picamera2"),
            scale={"port": f"{tmp_path}/tty", "baud": 2400},
            pins=PINS,
            routine={"disk_reserve_mb": 10**9},
            panel={"port": taken.getsockname()[1], "printer": f"{tmp_path}/lp0"},
            uplink={"broker": f"mqtt://127.0.0.1:{deaf.getsockname()[1]}"},
        )
        checks = objects(*doctor, status=1)
    faults = {check["part"]: check["message"] for check in checks if check["state"] == "fault"}
    remedies = {
        "storage": "Free some space",
        "journal": "restore",
        "pins": "pull-up",
        "spectrometer": "Check the wires",
        "dish_camera": "Check its cable and its settings",
        "scale": "baud",
        "panel": "another port",
        "bundle": "simulated milk",
        "printer": "group lp",
        "broker": "Check the network",
    }
    assert faults.keys() == remedies.keys()
    assert [faults[part] for part, remedy in remedies.items() if remedy not in faults[part]] == []


def test_a_running_units_instruments_are_left_alone(unit, tmp_path):
    window = Window()
    with NeoSpectraEmulator(window) as kit, locked(tmp_path / "data", wait=False):
        done = lactoscreen(*unit(spectrometer={"url": kit.url}), "--white")
    assert "The unit is running" in done.stdout and "None is installed" in done.stdout
    assert window.views == 0


def test_the_lamp_is_put_out_after_a_crash(unit, tmp_path):
    lactoscreen(*unit(pins=PINS), "--lamp-off")
    assert json.loads((tmp_path / "pins.json").read_text()) == [[15, 0]]
