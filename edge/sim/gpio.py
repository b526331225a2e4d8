"""The part of RPi.GPIO's API that its three implementations share, on simulated pins."""

import threading

_HEADER_GPIO = {3, 5, 7, 8, 10, 11, 12, 13, 15, 16, 18, 19, 21, 22, 23, 24, 26, 29, 31, 32, 33}
_HEADER_GPIO |= {35, 36, 37, 38, 40}


class SimulatedGpio:
    """Inputs rest high. `changes` lists each (pin, level) that an output moved to."""

    BOARD, OUT, IN, LOW, HIGH, PUD_UP = 10, 0, 1, 0, 1, 22

    def __init__(self) -> None:
        self.changes: list[tuple[int, int]] = []
        self._mode: int | None = None
        self._directions: dict[int, int] = {}
        self._levels: dict[int, int] = {}
        self._reads: dict[int, int] = {}
        self._was_read = threading.Condition()

    def level(self, pin: int) -> int:
        return self._levels.get(pin, self.LOW)

    def drive(self, pin: int, level: int, *, polls: int = 0) -> None:
        """Move an input, and hold it until it has been read `polls` times."""
        with self._was_read:
            self._levels[pin], self._reads[pin] = level, 0
            if not self._was_read.wait_for(lambda: self._reads[pin] >= polls, timeout=60):
                raise TimeoutError(f"nothing polls pin {pin}")

    def press(self, pin: int) -> None:
        self.drive(pin, self.LOW, polls=4)
        self.drive(pin, self.HIGH, polls=4)

    def setwarnings(self, wanted: bool) -> None:
        """There are no warnings to give."""

    def setmode(self, mode: int) -> None:
        self._mode = mode

    def setup(self, pin: int, direction: int, *, initial: int = 0, pull_up_down: int = 0) -> None:
        if self._mode != self.BOARD or pin not in _HEADER_GPIO:
            raise ValueError(f"channel {pin} is not a GPIO pin")
        self._directions[pin] = direction
        if direction == self.OUT:
            self.output(pin, initial)

    def output(self, pin: int, level: int) -> None:
        self._require(pin, self.OUT)
        if level != self.level(pin):
            self.changes.append((pin, level))
        self._levels[pin] = level

    def input(self, pin: int) -> int:
        self._require(pin, self.IN)
        with self._was_read:
            self._reads[pin] = self._reads.get(pin, 0) + 1
            self._was_read.notify_all()
            return self._levels.get(pin, self.HIGH)

    def cleanup(self, pin: int) -> None:
        del self._directions[pin]

    def _require(self, pin: int, direction: int) -> None:
        if self._directions.get(pin) != direction:
            raise RuntimeError(f"channel {pin} has not been set up for this")
