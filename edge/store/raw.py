"""Raw readings as bytes, without loss: MessagePack, with pictures as PNG."""

from collections.abc import Iterable
from typing import Any, cast

import msgspec
import numpy as np

from edge.core.errors import InputError
from edge.core.reading import Micrograph, Photo, Pixels, Reading, Signal, Spectrum


class _Source(msgspec.Struct, omit_defaults=True, kw_only=True):
    instrument: str | None = None
    serial: str | None = None
    simulated: bool = False
    settings: dict[str, str | float] = {}


class _Spectrum(_Source, tag="spectrum"):
    wavelength_nm: bytes
    values: bytes
    signal: Signal | None


class _Photo(_Source, tag="photo"):
    png: bytes


class _Micrograph(_Source, tag="micrograph"):
    png: bytes
    pixel_um: float | None


_Packed = _Spectrum | _Photo | _Micrograph
_FLOAT = "<f8"


def pack_reading(reading: Reading) -> bytes:
    """One reading, for `join_packed`. A picture takes long enough to be worth doing early."""
    source = _source(reading)
    source["settings"] = dict(reading.settings)
    packed: _Packed
    if isinstance(reading, Spectrum):
        axis, values = (a.astype(_FLOAT).tobytes() for a in (reading.wavelength_nm, reading.values))
        packed = _Spectrum(axis, values, reading.signal, **source)
    elif isinstance(reading, Photo):
        packed = _Photo(to_png(reading.pixels), **source)
    else:
        packed = _Micrograph(to_png(reading.pixels), reading.pixel_um, **source)
    return msgspec.msgpack.encode(packed)


def join_packed(parts: Iterable[bytes], earlier: bytes | None = None) -> bytes:
    """The readings as one blob, after those of an `earlier` blob."""
    before = msgspec.msgpack.decode(earlier, type=list[msgspec.Raw]) if earlier else []
    return msgspec.msgpack.encode([*before, *map(msgspec.Raw, parts)])


def pack_readings(readings: Iterable[Reading]) -> bytes:
    return join_packed(map(pack_reading, readings))


def unpack_readings(raw: bytes) -> list[Reading]:
    """Raise `InputError` unless `raw` is what `pack_readings` makes."""
    try:
        return [_unpack(packed) for packed in msgspec.msgpack.decode(raw, type=list[_Packed])]
    except ValueError as error:
        raise InputError(f"the raw readings are damaged: {error}") from error


def _unpack(packed: _Packed) -> Reading:
    source = _source(packed)
    if isinstance(packed, _Spectrum):
        axis, values = (np.frombuffer(b, _FLOAT) for b in (packed.wavelength_nm, packed.values))
        if len(axis) != len(values):
            raise ValueError("a spectrum does not fit its axis")
        return Spectrum(axis, values, packed.signal, **source)
    if isinstance(packed, _Photo):
        return Photo(_from_png(packed.png), **source)
    return Micrograph(_from_png(packed.png), packed.pixel_um, **source)


def _source(reading: Reading | _Source) -> dict[str, Any]:
    return {name: getattr(reading, name) for name in _Source.__struct_fields__}


def to_png(pixels: Pixels) -> bytes:
    import cv2

    # A sensor's noise leaves no runs to find, and looking for them takes a quarter of the time.
    quickest = [cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY]
    return cv2.imencode(".png", pixels, quickest)[1].tobytes()


def _from_png(png: bytes) -> Pixels:
    import cv2

    pixels = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED) if png else None
    if pixels is None:
        raise ValueError("a picture cannot be decoded")
    return cast(Pixels, pixels)
