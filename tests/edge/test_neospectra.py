import socket
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.errors import DeviceError, InputError, UnusableReading
from edge.instruments import neospectra_wire as wire
from edge.instruments.config import SpectrometerConfig
from edge.instruments.spectrometers import open_spectrometer
from edge.sim.neospectra import NeoSpectraEmulator
from tests.support.instruments import AXIS_NM, Window

SAMPLE_REQUEST = bytes.fromhex(
    "05000000 00000000 00000000 03000000 D0070000 03000000 00000000 00000000"
) + bytes(160)


def test_the_published_request():
    assert wire.request(wire.Operation.SAMPLE, 2000, 257) == SAMPLE_REQUEST
    assert wire.request(wire.Operation.SAMPLE, 2000, 4096)[20] == 7


def test_the_published_scalings_at_their_fixed_offsets():
    body = bytearray(b"\x77" * 65544)
    body[:24] = bytes.fromhex("00000000 02000000  00000000 01000000") + struct.pack("<q", -(2**31))
    body[32776:32792] = bytes.fromhex("00000000 E8030000") + struct.pack("<q", 5000 * 2**30)
    wavelength_nm, values = wire.parse_spectrum(bytes(body))
    assert wavelength_nm.tolist() == [2000, 2500]
    assert values.tolist() == [-0.25, 0.5]


@given(st.integers(0, 5000), st.binary(min_size=8, max_size=64), st.sampled_from([0, 0, 0, -1, 1]))
def test_any_body_gives_an_ascending_spectrum_or_a_fault(points, filler, spare):
    body = (struct.pack("<II", 0, points) + filler * 8200)[: 65544 + spare]
    with suppress(OSError):
        wavelength_nm, values = wire.parse_spectrum(body)
        assert len(values) == points and np.isfinite(values).all()
        assert (np.diff(wavelength_nm) >= 0).all() and wavelength_nm[0] > 0


def test_the_emulator_serves_a_client_that_connects_for_each_request():
    def ask(request):
        port = int(emulator.url.rpartition(":")[2])
        with (
            socket.create_connection(("127.0.0.1", port)) as requests,
            socket.create_connection(("127.0.0.1", port + 1)) as replies,
        ):
            requests.sendall(request)
            requests.close()
            return replies.makefile("rb").read()

    with NeoSpectraEmulator(Window()) as emulator:
        assert ask(b"\x04\0\0\0") == bytes.fromhex("04000000 00000000")
        reply = ask(SAMPLE_REQUEST)
    assert reply[:12] == bytes.fromhex("08000100 00000000 01010000")
    assert len(reply) == 65548


@pytest.mark.parametrize("terse", [False, True])
def test_a_kit_that_lost_its_background_needs_a_new_reference(terse):
    window = Window(0.9)
    with (
        NeoSpectraEmulator(window, terse=terse) as emulator,
        open_spectrometer(SpectrometerConfig(emulator.url), simulated=True) as kit,
    ):
        with pytest.raises(UnusableReading, match="no white reference"):
            kit.scan()
        kit.reference()
        emulator.restart()
        with pytest.raises(DeviceError, match="status 2"):
            kit.scan()
        assert not kit.referenced
        kit.reference()
        window.values = np.linspace(0.09, 0.45, 257)
        scan = kit.scan()
    assert scan.wavelength_nm == pytest.approx(AXIS_NM)
    assert scan.values == pytest.approx(np.linspace(0.1, 0.5, 257))
    assert (scan.instrument, scan.serial, scan.simulated) == ("neospectra", "SIM-NEO-1", True)


def test_another_kit_at_the_same_address_needs_its_own_reference():
    with (
        NeoSpectraEmulator(Window()) as emulator,
        open_spectrometer(SpectrometerConfig(emulator.url)) as kit,
    ):
        kit.reference()
        kit.close()
        emulator.serial = "another"
        with pytest.raises(UnusableReading, match="no white reference"):
            kit.scan()


@pytest.mark.parametrize("check", [0.0, 0.8, 100.0])
def test_a_white_that_does_not_read_one_is_refused(check):
    views = iter([Window(1.0), Window(check)])
    with (
        NeoSpectraEmulator(lambda: next(views)()) as emulator,
        open_spectrometer(SpectrometerConfig(emulator.url)) as kit,
    ):
        with pytest.raises(UnusableReading, match="white tile reads"):
            kit.reference()
        assert not kit.referenced


@pytest.mark.parametrize(
    "place", ["", ":5000", "localhost:x", "localhost:65535", "localhost:0", "[::1", "a..b"]
)
def test_a_bad_address_is_refused_before_anything_is_dialled(place):
    with pytest.raises(InputError, match="not an instrument URL"):
        open_spectrometer(SpectrometerConfig(f"neospectra://{place}"))


@pytest.mark.parametrize("size", [4, 8, 65544])
def test_a_scan_s_status_is_a_whole_word_in_a_body_of_any_size(size):
    assert wire.scan_status(bytes.fromhex("2C010000").ljust(size, b"\x77")) == 300
