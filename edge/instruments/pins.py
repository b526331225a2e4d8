"""Button, lights, buzzer, lamp and low-battery signal, through RPi.GPIO's API."""

import importlib
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from edge.core.wording import _
from edge.instruments.config import PinsConfig
from edge.instruments.device import Device

# Edge detection and its debouncing differ between the three libraries, so the pins are polled.
TICK_S = 0.02
_PRESS_TICKS = 2
_LOW_BATTERY_TICKS = 100  # the lamp's inrush makes a sound battery dip
_SHORT, _LONG = 5, 40

# The lights, and the beeps in ticks. Each verdict has its own sound, for those who see no colour.
_SIGNALS: dict[str | None, tuple[set[str], tuple[int, ...]]] = {
    None: (set(), ()),
    "pass": ({"green"}, (_SHORT,)),
    "measured": ({"green"}, (_SHORT,)),
    "borderline": ({"green", "amber"}, (_SHORT, _SHORT)),
    "refer": ({"amber"}, (_SHORT, _LONG)),
    "fail": ({"red"}, (_LONG,)),
    "invalid": ({"amber", "red"}, (_SHORT, _SHORT, _SHORT)),
    "fault": ({"green", "amber", "red"}, (_LONG, _LONG)),
}


class _Contact:
    """An input that is closed when low. A change counts once it has held for `ticks` polls."""

    def __init__(self, ticks: int, on_close: Callable[[], object], *, closed: bool) -> None:
        self._ticks, self._on_close, self._closed = ticks, on_close, closed
        self._held = 0

    def see(self, low: bool) -> None:
        self._held = self._held + 1 if low != self._closed else 0
        if self._held >= self._ticks:
            self._closed, self._held = low, 0
            if low:
                self._on_close()


class Pins(Device):
    """The callbacks run on the polling thread. What is not configured does nothing."""

    def __init__(
        self,
        config: PinsConfig,
        *,
        on_press: Callable[[], object] = lambda: None,
        on_low_battery: Callable[[], object] = lambda: None,
        gpio: Any = None,
    ) -> None:
        super().__init__(config.library)
        self._config, self._gpio = config, gpio
        self._on_press, self._on_low_battery = on_press, on_low_battery
        self._claimed: list[int] = []
        self._lit = False
        self._sound: deque[bool] = deque()
        self._stopped = threading.Event()
        self._poller: threading.Thread | None = None

    def lamp(self, on: bool) -> None:
        """It stays so if the pins are set up again after a fault."""
        self._lit = on
        with self._talking(), _plain_errors():
            self._set(self._config.lamp, on)

    def show(self, verdict: str | None) -> None:
        """Light and sound a verdict, or "fault", without blocking. None puts the lights out."""
        lights, beeps = _SIGNALS[verdict]
        with self._talking(), _plain_errors():
            for colour in ("green", "amber", "red"):
                self._set(getattr(self._config, colour), colour in lights)
            sound = ([True] * ticks + [False] * _SHORT for ticks in beeps)
            self._sound = deque([False, *itertools.chain.from_iterable(sound)])

    def closed_inputs(self) -> list[int]:
        """The inputs that are low just now."""
        with self._talking(), _plain_errors():
            return [pin for pin in self._config.inputs if not self._gpio.input(pin)]

    def _set(self, pin: int | None, on: bool) -> None:
        if pin:
            self._gpio.output(pin, self._gpio.HIGH if on else self._gpio.LOW)

    def _open(self) -> None:
        config = self._config
        if not config.inputs + config.outputs:
            return
        with _plain_errors():
            gpio = self._gpio = self._gpio or importlib.import_module(config.library)
            gpio.setwarnings(False)
            gpio.setmode(gpio.BOARD)
            for pin in config.outputs:
                gpio.setup(pin, gpio.OUT, initial=gpio.LOW)
                self._claimed.append(pin)
            for pin in config.inputs:
                gpio.setup(pin, gpio.IN, pull_up_down=gpio.PUD_UP)
                self._claimed.append(pin)
            self._set(config.lamp, self._lit)
            # A button that is stuck down at the start is not a press; a flat battery is flat.
            stuck = bool(config.button) and not gpio.input(config.button)
        contacts = {
            config.button: _Contact(_PRESS_TICKS, self._on_press, closed=stuck),
            config.low_battery: _Contact(_LOW_BATTERY_TICKS, self._on_low_battery, closed=False),
        }
        self._stopped.clear()
        self._poller = threading.Thread(target=self._poll, args=[contacts], daemon=True)
        self._poller.start()

    def _poll(self, contacts: dict[int | None, _Contact]) -> None:
        inputs = self._config.inputs
        while not self._stopped.wait(TICK_S):
            for pin in inputs:
                contacts[pin].see(not self._gpio.input(pin))
            if sound := self._sound:
                self._set(self._config.buzzer, sound.popleft())

    def _alive(self) -> bool:
        return self._poller is None or self._poller.is_alive()

    def _release(self) -> None:
        self._stopped.set()
        if self._poller:
            self._poller.join()
        claimed, self._claimed, self._poller, self._sound = self._claimed, [], None, deque()
        for pin in claimed:
            with suppress(Exception):  # one pin's fault must not leave the others on
                if pin in self._config.outputs:
                    self._set(pin, False)
                self._gpio.cleanup(pin)

    def _remedy(self) -> str:
        return _(
            "It needs rpi-lgpio on a Pi or Jetson.GPIO on a Jetson, a user in group gpio, "
            "and pins that no other program holds."
        )


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries raise RuntimeError, their own or a bare Exception
        raise OSError(str(error).rstrip(".")) from error
