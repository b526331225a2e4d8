"""run, install, backup, restore and bench, as a user runs them."""

import re
import select
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.history import supplier_history
from edge.store.suppliers import Supplier, Suppliers
from edge.unit.config import Routine, load_config
from edge.unit.watchdog import Watchdog
from tests.support.command import COMMAND, lactoscreen, objects
from tests.support.unit import variant, when_prompted

EXAMPLE = Path(__file__).parents[2] / "systemd/unit.toml"


def configure(folder, more=""):
    folder.mkdir(exist_ok=True)
    path = folder / "unit.toml"
    path.write_text(f'unit = "sim-1"\ndata_dir = "data"\nsimulated = true\n{more}')
    return path


@pytest.fixture
def systemd():
    """A notify socket, and the environment that names it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")
        listener.settimeout(120)
        yield listener, {"NOTIFY_SOCKET": "@" + listener.getsockname()[1:].decode()}


def hear(listener, message):
    while listener.recv(999) != message:
        pass


def test_the_example_holds_real_settings_and_shows_the_real_defaults(tmp_path):
    assert load_config(EXAMPLE).spectrometer is None
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^#(?=\S)", "", EXAMPLE.read_text()))
    config = load_config(tmp_path / "all.toml")
    assert config.routine == Routine() and config.microscope.pixel_um == 0.27
    assert config.panel.language == tmp_path / "hi.po"
    assert all(f"#{key} = " in EXAMPLE.read_text() for key in Routine.__struct_fields__)


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("[routine]\npostions = 3", "postions"),
        ("[routine]\npositions = 1", "positions"),
        ("[routine]\nreference_min = nan", "reference_min"),
        ("[spectrometer]", "url"),
        ("[pins]\nbutton = 17", "pin 17 .* not its GPIO number"),
        ('milk = " "', "milk"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, more, named):
    with pytest.raises(InputError, match=named):
        load_config(configure(tmp_path, more))


def test_a_watched_folder_is_beside_the_file_and_a_quoted_number_is_a_number(tmp_path):
    camera = 'driver = "jetson"\ndevice = "0"\nwidth = 64\nheight = 64\nexposure_us = 9\ngain = 1'
    more = f'[spectrometer]\nurl = "folder://inbox"\n[dish_camera]\n{camera}'
    config = load_config(configure(tmp_path, more))
    assert (config.spectrometer.url, config.dish_camera.device) == (f"folder://{tmp_path}/inbox", 0)


def test_run_tells_systemd_refuses_a_second_copy_and_stops_cleanly(tmp_path, systemd, monkeypatch):
    listener, environment = systemd
    inbox = f'[spectrometer]\nurl = "folder://{tmp_path}"\n[panel]\nport = 0'
    config = configure(tmp_path, inbox)
    for name, value in {**environment, "WATCHDOG_USEC": "200000"}.items():
        monkeypatch.setenv(name, value)
    command = [*COMMAND, "run", "--config", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as unit:
        try:
            for message in (b"READY=1", b"STATUS=ready", b"WATCHDOG=1"):
                hear(listener, message)
            listener.close()
            assert "already running" in lactoscreen("run", "--config", config, status=1).stderr
            listed = lactoscreen("install", "demo-spectra", "--rules", "demo", "--config", config)
            assert "bundle demo-spectra" in listed.stdout and "rules demo@1" in listed.stdout
            log = []
            while log[-1:] != ["ready\n"]:
                log.append(unit.stderr.readline())
                assert log[-1], log
        finally:
            unit.terminate()
    assert unit.returncode == 0
    assert log[0].startswith("panel: http://127.0.0.1:") and "no bundle" in log[1]


def test_the_watchdog_is_fed_during_a_scan_and_starves_when_the_loop_hangs(tmp_path, systemd):
    listener, environment = systemd

    def drain():
        listener.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                yield listener.recv(999)
        listener.settimeout(120)

    with Rig(tmp_path, watchdog=Watchdog({**environment, "WATCHDOG_USEC": "4000"})) as rig:

        def slow_scan():
            list(drain())
            hear(listener, b"WATCHDOG=1")
            hear(listener, b"WATCHDOG=1")
            return rig.optics.scan(Milk(), np.random.default_rng(0))

        assert rig.deliver(slow_scan).entry.verdict == "measured"

        def hang():
            list(drain())
            heard.append(select.select([listener], [], [], 0.2)[0])

        heard = []
        when_prompted(rig, "turn", hang)
        rig.deliver(Milk())
        assert heard == [[]]
        list(drain())
    assert b"STOPPING=1" in drain()


def test_install_checks_everything_before_it_changes_anything(tmp_path):
    config = configure(tmp_path, '[spectrometer]\nurl = "nirscan:///nowhere"')
    variant(instrument="nirscan").save(tmp_path / "good.bundle")
    both = ["install", tmp_path / "good.bundle", "demo-spectra", "--config", config]
    assert "this unit has nirscan" in lactoscreen(*both, status=2).stderr
    assert not (tmp_path / "data/installed").exists()
    lactoscreen("install", tmp_path / "good.bundle", "--milk", "Buffalo", "--config", config)
    removed = lactoscreen("install", "--remove", "demo-spectra", "--config", config)
    assert "no bundle" in removed.stdout
    assert "for buffalo milk" in lactoscreen("install", "--roll-back", "--config", config).stdout

    rows = objects("bench", "--config", config)
    assert any("stored verdict" in row["work"] and row["median_ms"] > 0 for row in rows)


def test_a_new_card_keeps_suppliers_baselines_and_keys_but_no_sequence_number(tmp_path):
    old, new, saved = tmp_path / "old", tmp_path / "new", tmp_path / "unit.zip"
    config = configure(old, '[uplink]\nbroker = "mqtt://127.0.0.1:1"\ncredentials = "keys"')
    (old / "keys").mkdir()
    (old / "keys/password").write_text("secret")
    with Rig(old / "data", rules="demo") as rig:
        Suppliers(old / "data").save([Supplier("007", "आशा", "cow")])
        before = [rig.deliver(Milk(), supplier="007") for _ in range(3)]
        lactoscreen("backup", saved, "--config", config)
        lost = rig.deliver(Milk())
        assert (
            "already running" in lactoscreen("restore", saved, "--config", config, status=1).stderr
        )
    assert saved.stat().st_mode & 0o077 == 0

    with Rig(configure(new).parent / "data", bundles=[]):
        pass
    lactoscreen("restore", saved, "--config", new / "unit.toml")
    assert (new / "unit.toml").read_text() == config.read_text()
    assert (new / "keys/password").read_text() == "secret"
    assert (new / "data/before-restore-1/journal.sqlite").exists()
    assert Suppliers(new / "data").get("007").name == "आशा"
    with Rig(new / "data", bundles=[]) as rig:
        after = rig.deliver(Milk(), supplier="007")
        assert (after.seq, after.entry.verdict) == (lost.seq, "pass")
        assert after.journal != lost.journal and after.entry.sample != lost.entry.sample
        assert supplier_history(rig.unit.journal, after.entry) == [s.entry for s in before]


@pytest.mark.parametrize("content", [b"", b"PK\x05\x06" + bytes(18)])
def test_what_is_no_backup_restores_nothing(tmp_path, content):
    config = configure(tmp_path)
    (tmp_path / "bad.zip").write_bytes(content)
    refusal = lactoscreen("restore", tmp_path / "bad.zip", "--config", config, status=2)
    assert "not a whole backup" in refusal.stderr and not (tmp_path / "data").exists()
