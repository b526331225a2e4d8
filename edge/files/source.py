"""A file's bytes and text, within the stated limits."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from edge.core.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 40_000
MAX_CELLS = 100_000_000


def refuse_past(name: str, amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"{name} has more than {limit:,} {what}, which is the limit")


def name_of(path: Path) -> str:
    """The file's name as text that can be printed, even if it was saved in another encoding."""
    return path.name.encode(errors="replace").decode()


def read_bytes(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    """The file's content. A pipe has no size to ask for, so the read is bounded too."""
    try:
        size = path.stat().st_size
        refuse_past(path.name, size, limit_bytes, "bytes")
        with path.open("rb") as file:
            content = file.read(size or limit_bytes + 1) if size or not path.is_file() else b""
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    refuse_past(path.name, len(content), limit_bytes, "bytes")
    return content


def decode(content: bytes, name: str) -> str:
    """Text from UTF-8, UTF-16 or Windows-1252, without a byte-order mark."""
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text[:20]:
        raise InputError(f"{name} is neither text nor in a format that can be read")
    return text
