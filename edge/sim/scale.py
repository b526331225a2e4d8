"""An emulator of scales that send their weight without pause."""

from collections.abc import Callable

from edge.sim.serial_port import SerialEmulator

LAYOUTS: dict[str, Callable[[float], str]] = {
    "videocon": lambda kg: f"{kg:+010.3f} Kg",
    "indicator": lambda kg: f"ST,GS,{'-' if kg < 0 else ' '}{abs(kg):7.3f}kg",
    "a&d": lambda kg: f"ST,{kg * 1000:+09.1f}  g",
    "kern": lambda kg: f"{kg * 1000:12.3f} g  ",
}
_INTERVAL_S = 0.02


class ScaleEmulator(SerialEmulator):
    """`kg` says what lies on the pan. A fault spoils one line."""

    def __init__(self, kg: Callable[[], float], layout: str = "videocon") -> None:
        super().__init__()
        self.line: Callable[[], str] = lambda: LAYOUTS[layout](kg())

    def _serve(self) -> None:
        while not self._stopped.wait(_INTERVAL_S):
            self._write_reading(f"{self.line()}\r\n".encode())
