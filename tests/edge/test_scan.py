import os
import shutil
import subprocess

import numpy as np
import pytest

from edge.core.errors import DeviceError
from edge.instruments.config import SpectrometerConfig
from edge.instruments.spectrometers import open_spectrometer
from edge.sim.neospectra import NeoSpectraEmulator
from edge.sim.nirscan import NirscanEmulator
from tests.support.command import COMMAND, lactoscreen, objects
from tests.support.instruments import AXIS_NM, Window


@pytest.mark.parametrize("emulate", [NeoSpectraEmulator, NirscanEmulator])
def test_scan_takes_a_white_a_check_and_a_sample(emulate):
    milk = np.linspace(0.6, 0.1, 257)
    views = [Window(0.9), Window(0.9), Window(0.9 * milk)]
    with emulate(lambda: views.pop(0)()) as emulator:
        (scan,) = objects("scan", emulator.url)
    assert (scan["sample"], scan["signal"], views) == ("scan", "reflectance", [])
    assert scan["wavelength_nm"] == pytest.approx(AXIS_NM)
    assert scan["values"] == pytest.approx(milk, abs=1e-5)


def test_scan_prompts_on_a_terminal():
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\n\n")
    with NeoSpectraEmulator(Window()) as emulator:
        done = lactoscreen("scan", emulator.url, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert done.stderr.count("press Enter") == 2
    assert "SIM-NEO-1" in done.stdout and "2550.0  1.0000" in done.stdout


def test_a_failed_check_and_a_device_fault_exit_1():
    views = iter([Window(1.0), Window(0.5)])
    with NeoSpectraEmulator(lambda: next(views)()) as emulator:
        assert "white tile reads 0.50" in lactoscreen("scan", emulator.url, status=1).stderr
        emulator.inject("hang")
        views = iter([Window()] * 2)
        done = lactoscreen("scan", emulator.url, "--timeout", 1, "--scan-time-ms", 10, status=1)
    assert "no answer within" in done.stderr and not done.stdout


@pytest.mark.parametrize("arguments", [["spi://0"], ["nirscan://tty", "--gain", "3"]])
def test_a_bad_url_or_setting_exits_2(arguments):
    assert len(lactoscreen("scan", *arguments, status=2).stderr.splitlines()) == 1


def test_scan_reads_a_real_export_from_a_watched_folder(data, tmp_path):
    command = [*COMMAND, "scan", f"folder://{tmp_path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as scan:
        while scan.poll() is None:
            shutil.copy(data / "exports/M 25_Perc_1.Spectrum", tmp_path)
            try:
                scan.wait(2)
            except subprocess.TimeoutExpired:
                continue
        assert "2557.8  0.2240" in scan.stdout.read()


def test_an_old_file_is_not_a_new_scan_even_under_a_new_name(tmp_path):
    old = [tmp_path / "old.csv"]
    old[0].write_text("sample,1000,1100,1200\nm,0.5,0.4,0.3\n")
    config = SpectrometerConfig(f"folder://{tmp_path}", timeout_s=1)
    folder = open_spectrometer(config, lambda: old and old.pop().rename(tmp_path / "new.csv"))
    with pytest.raises(DeviceError, match="saves each scan in this folder"):
        folder.scan()
