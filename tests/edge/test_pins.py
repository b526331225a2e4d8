import pytest

from edge.core.errors import DeviceError
from edge.core.finding import VERDICTS
from edge.instruments.config import PinsConfig
from edge.instruments.pins import Pins
from edge.sim.gpio import SimulatedGpio
from tests.support.broker import wait_until

WIRING = PinsConfig(button=11, low_battery=37, green=29, amber=31, red=33, buzzer=32, lamp=15)


@pytest.fixture
def gpio(monkeypatch):
    monkeypatch.setattr("edge.instruments.pins.TICK_S", 0.001)
    return SimulatedGpio()


def test_a_press_counts_once_and_a_stuck_button_never(gpio):
    presses = []
    gpio.drive(WIRING.button, gpio.LOW)
    with Pins(WIRING, on_press=lambda: presses.append(1), gpio=gpio) as pins:
        pins.connect()
        gpio.drive(WIRING.button, gpio.LOW, polls=6)
        gpio.drive(WIRING.button, gpio.HIGH, polls=4)
        assert not presses
        gpio.press(WIRING.button)
        gpio.press(WIRING.button)
    assert len(presses) == 2


def test_bounces_and_dips_are_ignored_but_a_flat_battery_is_not(gpio):
    levels = {WIRING.button: [1, 0, 1, 0, 1, 0, 1], WIRING.low_battery: [0] * 50 + [1] + [0] * 100}
    gpio.input = lambda pin: levels[pin].pop(0) if levels[pin] else 1
    events = []
    with Pins(
        WIRING,
        on_press=lambda: events.append("press"),
        on_low_battery=lambda: events.append(len(levels[WIRING.low_battery])),
        gpio=gpio,
    ) as pins:
        pins.connect()
        wait_until(lambda: events)
    assert events == [0]


def test_verdicts_have_their_own_lights_and_beeps(gpio):
    lights = {}
    with Pins(WIRING, gpio=gpio) as pins:
        pins.show("invalid")
        wait_until(lambda: gpio.changes.count((WIRING.buzzer, gpio.LOW)) == 3)
        for verdict in (*VERDICTS, "fault", None):
            pins.show(verdict)
            lights[verdict] = tuple(map(gpio.level, (WIRING.green, WIRING.amber, WIRING.red)))
    assert (lights["pass"], lights["fail"], lights[None]) == ((1, 0, 0), (0, 0, 1), (0, 0, 0))
    assert len(set(lights.values())) == len(lights) - 1  # measured looks like pass


def test_the_lamp_goes_off_at_the_start_and_after_an_exception(gpio):
    gpio.drive(WIRING.lamp, gpio.HIGH)
    with pytest.raises(ZeroDivisionError), Pins(WIRING, gpio=gpio) as pins:
        pins.connect()
        assert gpio.level(WIRING.lamp) == gpio.LOW
        pins.lamp(True)
        assert gpio.level(WIRING.lamp) == gpio.HIGH
        raise ZeroDivisionError
    assert gpio.level(WIRING.lamp) == gpio.LOW


def test_a_library_fault_is_named_and_the_next_call_recovers(gpio):
    with Pins(WIRING, gpio=gpio) as pins:
        pins.connect()
        gpio.cleanup(WIRING.lamp)
        with pytest.raises(DeviceError, match=r"has not been set up.*group gpio"):
            pins.lamp(True)
        pins.lamp(True)
        assert gpio.level(WIRING.lamp) == gpio.HIGH


def test_the_lamp_is_lit_again_after_another_pin_s_fault(gpio):
    with Pins(WIRING, gpio=gpio) as pins:
        pins.lamp(True)
        gpio.cleanup(WIRING.red)
        with pytest.raises(DeviceError):
            pins.show("fail")
        pins.show(None)
        assert gpio.level(WIRING.lamp) == gpio.HIGH


def test_no_pins_need_no_library_and_no_pin_has_two_jobs():
    with Pins(PinsConfig()) as pins:
        pins.lamp(True)
        assert pins.closed_inputs() == []
    with pytest.raises(ValueError, match="two jobs"):
        PinsConfig(button=11, lamp=11)
