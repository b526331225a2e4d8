"""RPi.GPIO on simulated pins. They start high as after a crash, and end up in the file $PINS."""

import atexit
import json
import os
from pathlib import Path

from edge.sim.gpio import SimulatedGpio

_gpio = SimulatedGpio()
for _pin in range(1, 41):
    _gpio.drive(_pin, str(_pin) != os.environ.get("LOW_PIN"))
atexit.register(lambda: Path(os.environ["PINS"]).write_text(json.dumps(_gpio.changes)))


def __getattr__(name):
    return getattr(_gpio, name)
