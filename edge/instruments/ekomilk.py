"""An Ekomilk (Milkana KAM98-2A) ultrasonic analyser, which sends a record after each test."""

import re

from edge.instruments.config import AnalyserConfig
from edge.instruments.device import Heartbeat, no_heartbeat
from edge.instruments.serial_line import SerialDevice

# What the fifth number means is not known. The record ends with the sum of all six.
FIELDS = ("fat_pct", "snf_pct", "clr", "added_water_pct", None, "protein_pct")

_RECORD = re.compile(rb"\(" + rb"(\d{4})" * len(FIELDS) + rb"(\d{5})\)")
_RECORD_BYTES = 31


def take_records(buffer: bytearray) -> list[dict[str, float]]:
    """Remove and return the records that add up, keeping what may be the start of another."""
    records, end = [], 0
    for found in _RECORD.finditer(bytes(buffer)):
        *numbers, total = map(int, found.groups())
        if sum(numbers) == total:
            records.append({name: n / 100 for name, n in zip(FIELDS, numbers, strict=True) if name})
        end = found.end()
    del buffer[: max(end, len(buffer) - _RECORD_BYTES)]
    return records


class Ekomilk(SerialDevice):
    def __init__(self, config: AnalyserConfig, heartbeat: Heartbeat = no_heartbeat) -> None:
        super().__init__("Ekomilk", config, heartbeat)
        self._timeout_s = config.timeout_s
        self._buffer = bytearray()

    def clear(self) -> None:
        """Forget all that it has sent so far, which is about other milk."""
        with self._talking():
            self._line.discard()
            self._buffer.clear()

    def poll(self) -> dict[str, float] | None:
        """The newest record that has not been returned or cleared. It never blocks."""
        with self._talking():
            self._buffer += self._line.waiting()
        records = take_records(self._buffer)
        return records[-1] if records else None

    def read(self) -> dict[str, float]:
        """As `poll`, but wait for a record."""
        deadline = self._deadline(self._timeout_s)
        with self._talking():
            while not (records := take_records(self._buffer)):
                self._buffer += self._line.read(deadline)
        return self.poll() or records[-1]

    def _release(self) -> None:
        self._buffer.clear()
        super()._release()
