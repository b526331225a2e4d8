import struct
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from edge.core.errors import DeviceError, UnusableReading
from edge.instruments import nirscan_wire as wire
from edge.instruments.config import SpectrometerConfig
from edge.instruments.nirscan_wire import Command, Frame
from edge.instruments.spectrometers import open_spectrometer
from edge.instruments.whites import MAX_AGE_S, Whites
from edge.sim.nirscan import NirscanEmulator
from tests.support.instruments import Window

TIMED_OUT = bytes.fromhex("41424344 10000000 10000000 44434241")
frames = st.builds(
    Frame,
    st.integers(0, 255),
    st.integers(0, 255),
    st.lists(st.sampled_from([b"ABCD", b"DCBA"]) | st.binary(max_size=50), max_size=8).map(
        b"".join
    ),
)


def framed(text):
    return b"ABCD" + bytes.fromhex(text) + b"DCBA"


@contextmanager
def nano(window, counts_at_one=2e5, **settings):
    with (
        NirscanEmulator(window, counts_at_one=counts_at_one) as emulator,
        open_spectrometer(SpectrometerConfig(emulator.url, **settings)) as device,
    ):
        yield emulator, device


@pytest.mark.parametrize(
    ("command", "data", "published"),
    [
        (Command.VERSIONS, b"", "DA000000 C0000200 1602"),
        (Command.ALLOW_HIBERNATION, b"\0", "54000000 40000300 0E0300"),
        (Command.FIX_GAIN, b"\x01\x10", "65000000 40000400 0C040110"),
        (Command.START_SCAN, b"\0", "5D000000 40000300 180200"),
        (Command.SCAN_STATE, b"", "DD000000 C0000200 1902"),
        (Command.ERROR_STATUS, b"", "CA000000 C0000200 0404"),
        (Command.INTERPRET, b"", "7D000000 40000200 3902"),
        (Command.INTERPRET_STATE, b"", "FE000000 C0000200 3A02"),
        (Command.FILE_SIZE, b"\x08", "F8000000 C0000300 2D0008"),
        (Command.NEXT_PIECE, b"", "F0000000 C0000200 2E00"),
    ],
)
def test_the_published_requests(command, data, published):
    assert command.request(0, data) == framed(published)


@pytest.mark.parametrize(
    ("published", "frame"),
    [
        ("C5000000 C0000200 0003", Frame(0xC0, 0, b"\x00\x03")),
        ("5C000000 40000200 1802", Frame(0x40, 0, b"\x18\x02")),
        ("DF000000 C0000300 190201", Frame(0xC0, 0, b"\x19\x02\x01")),
        ("B1010000 C0000600 2D00B40A0000", Frame(0xC0, 0, b"\x2d\x00" + struct.pack("<I", 2740))),
        ("D0000000 D0000000", Frame(0xD0, 0, b"")),
        ("10000000 10000000", Frame(0x10, 0, b"")),
        ("F0000000 C0000200 0003", None),
    ],
)
def test_the_published_frames(published, frame):
    assert wire.take_frame(bytearray(framed(published))) == frame


def test_no_command_can_erase_the_device_or_wedge_it():
    erasing = "0025 002A 002F 010E 0221 0227 0229 0230 0232 0236 040A 040B"
    assert not any(command.key[::-1].hex().upper() in erasing.split() for command in Command)
    with pytest.raises(ValueError, match="takes 0 bytes"):
        Command.INTERPRET.request(0, b"\0")


@given(st.lists(st.tuples(st.binary(max_size=9), frames), max_size=4), st.integers(1, 40))
def test_frames_survive_noise_and_any_cutting(parts, step):
    stream = b"".join(noise.replace(b"D", b"") + frame.encode() for noise, frame in parts)
    buffer, found = bytearray(), []
    for start in range(0, len(stream), step):
        buffer += stream[start : start + step]
        found += iter(lambda: wire.take_frame(buffer), None)  # noqa: B023
    assert found == [frame for _, frame in parts]


@given(frames, st.integers(0, 500), st.integers(1, 255))
def test_a_frame_with_a_changed_byte_is_never_taken(frame, place, change):
    damaged = bytearray(frame.encode())
    damaged[place % len(damaged)] ^= change
    assert wire.take_frame(damaged) is None


@given(st.lists(st.tuples(st.floats(), st.integers(-(2**31), 2**31 - 1))), st.binary(max_size=2))
def test_any_file_gives_a_finite_spectrum_or_a_fault(points, spare):
    file = struct.pack("<i", len(points)) + b"".join(struct.pack("<di", *p) for p in points)
    with suppress(OSError):
        wavelength_nm, counts = wire.parse_spectrum(file + spare)
        assert not spare and np.isfinite(wavelength_nm).all()
        assert list(zip(wavelength_nm, counts, strict=True)) == sorted(points)


def test_the_emulator_answers_as_the_captured_device_did():
    with NirscanEmulator(Window()) as emulator, serial.Serial(emulator.port, timeout=60) as port:
        port.write(framed("F0000000 C0000200 0003"))
        assert port.read(16) == framed("D0000000 D0000000")
        port.write(Command.VERSIONS.request(0)[:9])
        assert port.read(16) == TIMED_OUT
        port.write(Frame(0x40, 0, Command.CLEAR_ERRORS.key + b"spare").encode())
        port.read(18)
        port.write(Command.VERSIONS.request(0))
        assert port.read(16) == TIMED_OUT


def test_a_restart_between_scans_does_not_change_the_scale():
    window = Window()
    with nano(window, configuration=1) as (emulator, device):
        device.reference()
        emulator.restart()
        window.values = 0.25
        assert device.scan().values == pytest.approx(0.25)
        assert (emulator.may_hibernate, emulator.eeprom_writes) == (False, 1)


def test_a_failed_scan_that_reports_finished_is_a_named_fault():
    with nano(Window()) as (emulator, device):
        device.reference()
        emulator.failure = (0x001, 0x04)
        with pytest.raises(DeviceError, match="scan, lamp driver"):
            device.scan()
    assert wire.errors(struct.pack("<I16x", 0x004 | 0x100)) == []


def test_a_lost_piece_is_fetched_again_without_another_scan():
    window = Window()
    with nano(window) as (emulator, device):
        device.reference()
        emulator.inject("silence")
        window.values = np.linspace(0.1, 0.9, 257)
        assert device.scan().values == pytest.approx(window.values, abs=1e-5)
    assert window.views == 3


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        (Command.VERSIONS, TIMED_OUT),
        (Command.START_SCAN, framed("60000000 60000000")),  # busy
        (Command.SCAN_STATE, b""),
        (Command.NEXT_PIECE, framed("D0000000 D0000000")),
    ],
)
def test_one_spoilt_request_does_not_cost_the_reading(command, answer):
    window, due = Window(), [answer]
    with nano(window) as (emulator, device):
        obey = emulator._answer

        def spoil(request):
            if due and request[12:14] == command.key:
                emulator._write(due.pop())
            else:
                obey(request)

        emulator._answer = spoil
        device.reference()
        window.values = np.linspace(0.1, 0.9, 257)
        assert device.scan().values == pytest.approx(window.values, abs=1e-5)
    assert (due, window.views) == ([], 3)


def test_a_lasting_refusal_is_a_named_fault():
    with (
        nano(Window(), configuration=9) as (_, device),
        pytest.raises(DeviceError, match="refused SELECT_CONFIGURATION"),
    ):
        device.connect()


def test_a_dark_white_and_a_changed_axis_leave_no_reference():
    window = Window(0.0)
    with nano(window) as (_, device):
        with pytest.raises(UnusableReading, match="dark"):
            device.reference()
        window.values = 1.0
        device.reference()
        window.wavelength_nm = window.wavelength_nm[:228]
        with pytest.raises(UnusableReading, match="no white reference"):
            device.scan()
        assert device.reference().settings["references"] == 1


def test_a_busy_or_missing_port_is_named(tmp_path):
    with nano(Window()) as (emulator, device):
        device.connect()
        with pytest.raises(DeviceError, match="another program"):
            open_spectrometer(SpectrometerConfig(emulator.url)).connect()
    with pytest.raises(DeviceError, match="No such file"):
        open_spectrometer(SpectrometerConfig(f"nirscan://{tmp_path}/tty")).connect()


def test_samples_are_divided_by_the_mean_of_the_last_whites():
    window = Window()
    with nano(window, reference_mean=2) as (_, device):
        for window.values in (0.90, 0.92, 0.96):
            device.reference()
        window.values = 0.47
        assert device.scan().values == pytest.approx(0.5)
        device.reference(afresh=True)
        assert device.scan().values == pytest.approx(1)


def test_a_stray_white_is_kept_out_of_the_mean_but_a_lasting_change_restarts_it():
    now = [0]
    whites = Whites(64, lambda: now[0])
    whites.add(np.full(3, 100.0))
    for _ in range(2):
        with pytest.raises(UnusableReading, match="50% off"):
            whites.add(np.full(3, 50.0))
        whites.add(np.full(3, 100.0))
    assert (len(whites), whites.mean()[0]) == (3, 100)
    with pytest.raises(UnusableReading):
        whites.add(np.full(3, 130.0))
    whites.add(np.full(3, 131.0))
    assert (len(whites), whites.mean()[0]) == (1, 131)
    now[0] = MAX_AGE_S + 1
    whites.add(np.full(3, 80.0))
    assert (len(whites), whites.mean()[0]) == (1, 80)


def test_real_counts_give_the_published_spectra(data):
    from edge.files.spectra import read_spectra

    table = read_spectra(data / "raw-milk/weeks1-4.csv", "transmittance")
    with np.load(data / "raw-milk/counts.npz") as file:
        sample, white, dark = (file[name].astype(float) for name in ("sample", "white", "dark"))
    window = Window(wavelength_nm=table.wavelength_nm)
    with nano(window, counts_at_one=1000, signal="transmittance") as (_, device):
        for row in range(6):
            window.values = white[row] - dark[row]
            device.reference()
            window.values = sample[row] - dark[: row + 1].mean(axis=0)
            assert device.scan().values == pytest.approx(table.values[row], abs=1e-5)
