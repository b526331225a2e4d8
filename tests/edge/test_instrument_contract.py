"""What every driver promises, checked against its emulator."""

import pytest

from edge.core.errors import DeviceError, UnusableReading
from edge.sim.emulator import FAULTS
from tests.support.instruments import STATIONS, TIMEOUT_S, Pulse

SKIP_S = 8


class Stop(Exception):
    pass


@pytest.fixture
def pulse(monkeypatch):
    pulse = Pulse()
    monkeypatch.setattr("edge.instruments.device.time", pulse)
    monkeypatch.setattr("edge.instruments.folder.time", pulse)
    return pulse


@pytest.fixture(params=STATIONS)
def station(request, pulse, tmp_path, monkeypatch):
    with STATIONS[request.param](pulse=pulse, folder=tmp_path, monkeypatch=monkeypatch) as station:
        yield station


def test_each_reading_is_new_and_survives_closing_and_pieces(station):
    assert station.measure(10) == pytest.approx(10)
    assert station.measure(20) == pytest.approx(20)
    station.device.close()
    station.device.close()
    station.emulator.inject("split")
    assert station.measure(30) == pytest.approx(30)


def test_a_fault_ends_in_the_true_reading_or_a_named_fault_and_the_next_works(station, pulse):
    def hurry():
        pulse.skipped_s += 0 if station.emulator.pending else SKIP_S

    station.measure(5)
    for level, fault in enumerate(FAULTS, 10):
        pulse.steps.append(hurry)
        station.emulator.inject(fault)
        began_s = pulse.skipped_s
        try:
            assert station.measure(level) == pytest.approx(level), fault
        except DeviceError as error:
            assert str(error).startswith(station.device.name), fault
        except UnusableReading as error:
            assert str(error), fault
        pulse.steps.remove(hurry)
        assert pulse.skipped_s - began_s <= TIMEOUT_S + 3 * SKIP_S, f"{fault} outlived its deadline"
        assert station.measure(level + 50) == pytest.approx(level + 50), fault


def test_the_heartbeat_can_abandon_a_reading_and_it_is_not_delivered_later(station, pulse):
    def stop():
        if not station.emulator.pending:
            pulse.steps.remove(stop)
            raise Stop

    station.measure(5)
    station.emulator.inject("hang")
    pulse.steps.append(stop)
    with pytest.raises(Stop):
        station.measure(10)
    assert station.measure(20) == pytest.approx(20)
