"""An emulator of the Ekomilk analyser's serial output."""

from collections.abc import Mapping

from edge.instruments.ekomilk import FIELDS
from edge.sim.serial_port import SerialEmulator


class EkomilkEmulator(SerialEmulator):
    def send(self, values: Mapping[str, float]) -> None:
        """Finish a test. Fields that are left out are zero."""
        numbers = [round(100 * values.get(name or "", 0)) for name in FIELDS]
        digits = "".join(f"{number:04}" for number in numbers)
        self._write_reading(f"({digits}{sum(numbers):05})".encode())

    def _serve(self) -> None:
        self._stopped.wait()  # it takes no commands
