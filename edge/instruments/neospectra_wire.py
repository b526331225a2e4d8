"""The bytes of the Si-Ware NeoSpectra Micro development kit's TCP service."""

import struct
from enum import IntEnum

import numpy as np

from edge.core.reading import Floats

REQUEST = struct.Struct("<8I160x")
LENGTH = struct.Struct("<I")
POINTS = (65, 129, 257, 513, 1024, 2048, 4096)  # by code, from 1
MAX_POINTS = 4096
VALUE_SCALE = 2.0**33
WAVENUMBER_SCALE = 2.0**30
# Both arrays have room for every point, however few were asked for.
SPECTRUM = np.dtype(
    [
        ("status", "<u4"),
        ("points", "<u4"),
        ("values", "<i8", MAX_POINTS),
        ("wavenumbers", "<i8", MAX_POINTS),
    ]
)

_PADDING_32K = 3


class Operation(IntEnum):
    MODULE_ID = 1
    CHECK_BOARD = 2
    BACKGROUND = 4
    SAMPLE = 5


def request(operation: Operation, scan_time_ms: int, points: int) -> bytes:
    """A single scan with the kit's stored gain and boxcar apodization."""
    return REQUEST.pack(operation, 0, 0, _PADDING_32K, scan_time_ms, POINTS.index(points) + 1, 0, 0)


def scan_status(body: bytes) -> int:
    """A word, even in a body cut short by an error. Other replies have theirs in the first byte."""
    return int.from_bytes(body[:4], "little")


def parse_spectrum(body: bytes) -> tuple[Floats, Floats]:
    """Ascending wavelengths in nm, and reflectance. Raises `OSError` for a garbled body."""
    if len(body) != SPECTRUM.itemsize:
        raise OSError(f"a spectrum came as {len(body)} bytes, not {SPECTRUM.itemsize}")
    reply = np.frombuffer(body, SPECTRUM)[0]
    points = int(reply["points"])
    if not 2 <= points <= MAX_POINTS:
        raise OSError(f"a spectrum claims {points} points")
    wavenumbers = reply["wavenumbers"][:points] / WAVENUMBER_SCALE
    if wavenumbers[0] <= 0 or (np.diff(wavenumbers) <= 0).any():
        raise OSError("a spectrum came with a garbled axis")
    return 1e7 / wavenumbers[::-1], reply["values"][:points][::-1] / VALUE_SCALE
