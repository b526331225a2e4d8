"""Messages in a file, for a unit with no network: gzipped lines of a topic and its message."""

import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edge.core.errors import InputError
from edge.core.messages import MAX_MESSAGE_BYTES, entry_message, topic
from edge.store.journal import Journal
from edge.unit.uplink_config import Policy
from edge.uplink.readings import is_wanted, pieces_of


class _Line(msgspec.Struct):
    topic: str
    message: msgspec.Raw


def write_carried(path: Path, unit: str, journal: Journal, after: int, policy: Policy) -> int:
    """Return the number of entries."""
    count = 0
    with path.open("xb") as file:
        with gzip.open(file, "wb", compresslevel=5) as packed:
            for stamped in journal.find(after_seq=after):
                count += 1
                lines = [entry_message(unit, stamped)]
                if is_wanted(stamped, policy) and (raw := journal.raw(stamped.seq)):
                    pieces = map(msgspec.json.encode, pieces_of(stamped, raw, 0))
                    lines += [(topic(unit, "reading"), piece) for piece in pieces]
                for where, payload in lines:
                    packed.write(msgspec.json.encode(_Line(where, msgspec.Raw(payload))) + b"\n")
        file.flush()
        os.fsync(file.fileno())  # the stick is pulled out next
    return count


def read_carried(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each topic and payload. Raises `InputError` on reaching damage."""
    decode = msgspec.json.Decoder(_Line).decode
    try:
        if not path.stat().st_size:  # gzip reads that as a whole file with nothing in it
            raise EOFError("it is empty")
        with gzip.open(path) as packed:
            while text := packed.readline(MAX_MESSAGE_BYTES + 1024):
                line = decode(text)
                yield line.topic, bytes(line.message)
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or was not made by lactoscreen outbox: {error}"
        ) from error
