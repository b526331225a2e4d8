"""Reading a TOML file, such as a unit's configuration or a set of rules."""

from pathlib import Path
from typing import TypeVar

import msgspec

from edge.core.errors import InputError

T = TypeVar("T")


def read_toml(path: Path, schema: type[T]) -> T:
    """Raise `InputError`, naming the file and the key or line, unless it fits `schema`."""
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=schema, strict=False)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from error
