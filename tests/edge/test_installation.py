"""The service, the udev rules and what the installer lays out."""

import configparser
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from edge.cli.run import LOW_BATTERY_STATUS
from edge.unit.config import load_config
from tests.support.command import lactoscreen
from tests.support.needs import need_program

CHECKOUT = Path(__file__).parents[2]
SERVICE = CHECKOUT / "systemd/lactoscreen.service"
PROGRAM = "/opt/lactoscreen/bin/lactoscreen"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def install(root, *options):
    done = run(CHECKOUT / "scripts/install", "--root", root, *options)
    assert (done.returncode, done.stderr) == (0, "")
    return {path.name: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_systemd_verifies_the_service(tmp_path):
    program = tmp_path / "lactoscreen"
    program.touch(0o755)
    service = tmp_path / SERVICE.name
    service.write_text(SERVICE.read_text().replace(PROGRAM, str(program)))
    done = run(need_program("systemd-analyze"), "verify", service)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_systemd_rates_its_exposure_at_3_or_lower():
    done = run(need_program("systemd-analyze"), "security", "--offline=true", SERVICE)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", done.stdout)[1]) <= 3.0


def test_the_service_calls_commands_that_exist():
    commands = re.findall(rf"{PROGRAM} (.*)", SERVICE.read_text())
    assert len(commands) == 2
    for command in commands:
        assert "Example" in lactoscreen(*command.split(), "--help").stdout


@pytest.mark.parametrize("status", [LOW_BATTERY_STATUS, 0, 1, "ABRT"])
def test_only_a_flat_battery_switches_the_machine_off(status, tmp_path):
    (tmp_path / "systemctl").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "systemctl").chmod(0o755)
    line = re.search(r"ExecStopPost=\+(.*)", SERVICE.read_text())[1].replace("$$", "$")
    done = run(*shlex.split(line), env={"PATH": str(tmp_path), "EXIT_STATUS": str(status)})
    assert (done.returncode, "poweroff" in done.stdout) == (0, status == LOW_BATTERY_STATUS)


def test_installing_again_changes_nothing_and_keeps_the_users_settings(tmp_path):
    config = tmp_path / "etc/lactoscreen/unit.toml"
    assert set(install(tmp_path)) == {SERVICE.name, "60-lactoscreen.rules", config.name}
    assert load_config(config).panel.host == "127.0.0.1"
    config.write_text(config.read_text() + "\n# the user's own line\n")
    first = install(tmp_path, "--hotspot", "--kiosk")
    assert install(tmp_path, "--hotspot", "--kiosk") == first == install(tmp_path)
    assert b"the user's own line" in first[config.name]
    assert load_config(config).panel.host == "0.0.0.0"


@pytest.mark.parametrize("panel", ["", '[panel]\nhost = "127.0.0.1"\nport = 8080\n[routine]\n'])
def test_each_hotspot_has_its_own_secret_password(panel, tmp_path):
    passwords = set()
    for root in (tmp_path / "one", tmp_path / "two"):
        config = root / "etc/lactoscreen/unit.toml"
        config.parent.mkdir(parents=True)
        config.write_text(f'unit = "u1"\ndata_dir = "data"\n{panel}')
        install(root, "--hotspot")
        (keyfile,) = root.rglob("*.nmconnection")
        connection = configparser.ConfigParser()
        connection.read(keyfile)
        assert (connection["wifi"]["mode"], keyfile.stat().st_mode & 0o777) == ("ap", 0o600)
        assert load_config(config).panel.host == "0.0.0.0"
        passwords.add(connection["wifi-security"]["psk"])
    assert len(passwords) == 2 and min(map(len, passwords)) == 16


def test_an_unknown_option_is_refused(tmp_path):
    done = run(CHECKOUT / "scripts/install", "--root", tmp_path, "--hotpot")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
