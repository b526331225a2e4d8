"""A weighing scale that sends its weight again and again as lines of text."""

import re
from typing import NamedTuple

from edge.core.errors import UnusableReading
from edge.core.wording import _
from edge.instruments.config import ScaleConfig
from edge.instruments.device import Heartbeat, no_heartbeat
from edge.instruments.serial_line import SerialDevice

# The equal lines in a row that make a weight. One is not enough even with a stability flag,
# since a line has no checksum, and still looks like a number if it loses a digit.
_EQUAL_LINES = {True: 2, None: 5}
_BACKLOG_S = 0.1

_LINE = re.compile(
    rb"(?:(?P<status>ST|US),(?:(?:GS|NT),?)?)? *(?P<sign>[-+]?) *"
    rb"(?P<number>\d{1,9}(?:\.\d{1,6})?) *,? *(?P<unit>kg|g) *",
    re.IGNORECASE,
)
_LONGEST_LINE = 64


class Weight(NamedTuple):
    """`stable` is None where the scale does not say."""

    kg: float
    stable: bool | None


def parse_line(line: bytes) -> Weight | None:
    """The weight in a line without its ending. A tare, a piece count or an overload is none."""
    if not (found := _LINE.fullmatch(line)):
        return None
    kg = float(found["sign"] + found["number"]) / (1000 if found["unit"].lower() == b"g" else 1)
    return Weight(kg + 0.0, found["status"].upper() == b"ST" if found["status"] else None)


class Scale(SerialDevice):
    def __init__(self, config: ScaleConfig, heartbeat: Heartbeat = no_heartbeat) -> None:
        super().__init__("Scale", config, heartbeat)
        self._timeout_s = config.timeout_s

    def weigh(self) -> float:
        """A steady weight in kg, sent after this call."""
        with self._talking():
            # While nobody reads, a USB adapter keeps old lines, and sends them once there is room.
            self._line.discard()
            self._deadline(self._timeout_s).pause(_BACKLOG_S)
            self._line.discard()
            kg = self._steady_kg()
        if kg < 0:
            raise UnusableReading(_("The scale reads below zero. Empty it and set it to zero."))
        return kg

    def _steady_kg(self) -> float:
        deadline = self._deadline(self._timeout_s)
        rest = b"?"  # spoils the first line, which may be cut and still look like a number
        last, repeats, heard = None, 0, False
        while True:
            try:
                *lines, rest = (rest[:_LONGEST_LINE] + self._line.read(deadline)).split(b"\n")
            except TimeoutError as error:
                if last:
                    raise UnusableReading(_("The scale does not settle. Keep it still.")) from error
                if heard:
                    raise OSError(_("it sends no weight in kg or g")) from error
                raise
            heard = True
            for line in lines:
                if line.startswith(b"OL"):
                    raise UnusableReading(_("The scale is overloaded. Weigh the milk in parts."))
                if weight := parse_line(line.removesuffix(b"\r")):
                    last, repeats = weight, repeats + 1 if weight == last else 1
                    if repeats == _EQUAL_LINES.get(weight.stable):
                        return weight.kg
