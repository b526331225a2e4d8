"""A record's raw readings for showing. Pictures stay PNG, as decoding them would take seconds."""

from typing import NamedTuple

import msgspec

from edge.core.errors import InputError
from edge.core.reading import Spectrum
from edge.store.raw import join_packed, unpack_readings


class Stored(NamedTuple):
    scans: list[Spectrum]
    pictures: list[bytes]


class _Part(msgspec.Struct):
    png: bytes | None = None


def leaf_through(raw: bytes) -> Stored:
    """Raise `InputError` unless `raw` is what `pack_readings` makes."""
    try:
        packed = msgspec.msgpack.decode(raw, type=list[msgspec.Raw])
        pngs = [msgspec.msgpack.decode(part, type=_Part).png for part in packed]
    except ValueError as error:
        raise InputError(f"the raw readings are damaged: {error}") from error
    others = (bytes(part) for part, png in zip(packed, pngs, strict=True) if png is None)
    scans = [scan for scan in unpack_readings(join_packed(others)) if isinstance(scan, Spectrum)]
    return Stored(scans, [png for png in pngs if png is not None])
