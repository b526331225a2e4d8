"""The bytes of the TI DLP NIRscan Nano's UART protocol, as in firmware 2.1.0."""

import struct
from enum import Enum
from typing import NamedTuple

import numpy as np

from edge.core.reading import Floats

START, END = b"ABCD", b"DCBA"
READ, REPLY_WANTED, ERROR, BUSY = 0x80, 0x40, 0x10, 0x20
MAX_LENGTH = 512
INTERPRETED_FILE = b"\x08"
POINT = np.dtype([("wavelength_nm", "<f8"), ("counts", "<i4")])
MAX_POINTS = 575
SCANNING, INTERPRETING = 0x02, 0x40

_HEAD = struct.Struct("<4sIBBH")
_SUMMED_FROM = 8
_ERRORS = (
    "scan",
    "ADC",
    "SD card",
    "EEPROM",
    "Bluetooth",
    "spectrum library",
    "hardware",
    "temperature sensor",
    "humidity sensor",
    "battery empty",
    "memory",
    "UART",
)
_SCAN_ERRORS = (
    "mirror controller start-up",
    "mirror controller start-up",
    "lamp driver",
    "image crop",
    "ADC data",
    "bad configuration",
    "pattern streaming",
    "mirror controller read",
)
# The SD card, Bluetooth and the two climate sensors play no part in a spectrum.
_HARMLESS = 0x004 | 0x010 | 0x080 | 0x100


class Command(Enum):
    """Group, command, whether it is a read, and the data bytes that it takes.

    Those that erase or overwrite calibration or firmware are left out, so none can be sent.
    """

    VERSIONS = (0x02, 0x16, True, 0)
    SERIAL = (0x02, 0x33, True, 0)
    ACTIVE_CONFIGURATION = (0x02, 0x23, True, 0)
    SELECT_CONFIGURATION = (0x02, 0x24, False, 1)
    REPEATS = (0x02, 0x2E, False, 2)
    FIX_GAIN = (0x04, 0x0C, False, 2)
    GAIN = (0x02, 0x28, True, 0)
    SCAN_TIME = (0x02, 0x37, True, 0)
    START_SCAN = (0x02, 0x18, False, 1)
    SCAN_STATE = (0x02, 0x19, True, 0)
    INTERPRET = (0x02, 0x39, False, 0)
    INTERPRET_STATE = (0x02, 0x3A, True, 0)
    FILE_SIZE = (0x00, 0x2D, True, 1)
    NEXT_PIECE = (0x00, 0x2E, True, 0)
    ALLOW_HIBERNATION = (0x03, 0x0E, False, 1)
    DEVICE_STATUS = (0x04, 0x03, True, 0)
    ERROR_STATUS = (0x04, 0x04, True, 0)
    CLEAR_ERRORS = (0x04, 0x05, False, 0)

    def __init__(self, group: int, code: int, reads: bool, takes: int) -> None:
        self.key = bytes([code, group])
        self.flags = REPLY_WANTED | (READ if reads else 0)
        self.takes = takes

    def request(self, sequence: int, data: bytes = b"") -> bytes:
        # A byte too many wedges the device's receiver until it is reset.
        if len(data) != self.takes:
            raise ValueError(f"{self.name} takes {self.takes} bytes, not {len(data)}")
        return Frame(self.flags, sequence, self.key + data).encode()


class Frame(NamedTuple):
    """`payload` is the command byte, the group byte, then data. An error frame may have none."""

    flags: int
    sequence: int
    payload: bytes

    def encode(self) -> bytes:
        summed = struct.pack("<BBH", self.flags, self.sequence, len(self.payload)) + self.payload
        return START + struct.pack("<I", sum(summed)) + summed + END


def take_frame(buffer: bytearray) -> Frame | None:
    """Remove and return the first sound frame, dropping any noise before it; or wait for more.

    Nothing is escaped, so data may hold the markers: only the length says where a frame ends.
    """
    while (start := buffer.find(START)) >= 0:
        del buffer[:start]
        if len(buffer) < _HEAD.size:
            return None
        _, checksum, flags, sequence, length = _HEAD.unpack_from(buffer)
        end = _HEAD.size + length
        if length <= MAX_LENGTH:
            if len(buffer) < end + len(END):
                return None
            if buffer.startswith(END, end) and sum(buffer[_SUMMED_FROM:end]) == checksum:
                frame = Frame(flags, sequence, bytes(buffer[_HEAD.size : end]))
                del buffer[: end + len(END)]
                return frame
        del buffer[:1]
    del buffer[: 1 - len(START)]
    return None


def parse_spectrum(file: bytes) -> tuple[Floats, Floats]:
    """Ascending wavelengths in nm, and detector counts. Raises `OSError` for another layout."""
    count = int.from_bytes(file[:4], "little")
    if count < 2 or len(file) != 4 + POINT.itemsize * count:
        raise OSError("the spectrum is not laid out as TI's firmware lays it out")
    points = np.sort(np.frombuffer(file, POINT, offset=4), order="wavelength_nm")
    wavelength_nm = points["wavelength_nm"].copy()
    if not (wavelength_nm[0] > 0 and wavelength_nm[-1] < np.inf):
        raise OSError("the spectrum came with a garbled axis")
    return wavelength_nm, points["counts"].astype(float)


def errors(status: bytes) -> list[str]:
    """The names of the errors in an error status that spoil a scan."""
    bits = int.from_bytes(status[:4], "little") & ~_HARMLESS
    detail = int.from_bytes(status[4:5], "little") if bits & 1 else 0
    named = [name for bit, name in enumerate(_ERRORS) if bits >> bit & 1]
    return named + [name for bit, name in enumerate(_SCAN_ERRORS) if detail >> bit & 1]
