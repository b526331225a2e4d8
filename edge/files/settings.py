"""Reading TOML, such as a unit's configuration or a set of rules."""

from pathlib import Path
from typing import TypeVar

import msgspec

from edge.core.errors import InputError
from edge.files.source import decode, read_bytes

MAX_BYTES = 1_000_000

T = TypeVar("T")


def read_toml(path: Path, schema: type[T]) -> T:
    """Raise `InputError`, naming the file and the key or line, unless it fits `schema`."""
    return parse_toml(read_bytes(path, MAX_BYTES), path, schema)


def parse_toml(content: bytes, path: Path, schema: type[T]) -> T:
    """As `read_toml`, for the content of `path`. A `Path` in it is relative to that file."""

    def beside(kind: type, value: object) -> Path:
        if kind is not Path or not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        return path.absolute().parent / Path(value).expanduser()

    try:
        text = decode(content, str(path))
        return msgspec.toml.decode(text, type=schema, strict=False, dec_hook=beside)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
