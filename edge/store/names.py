"""Ids and names as people type them, in any script."""

import re
import unicodedata

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_DIGIT = re.compile(r"\d")


def one_line(text: str) -> str:
    """Without padding, line breaks, or codes that could steer a terminal or reverse a line."""
    return _BREAKS.sub(" ", text).strip()


def key(text: str) -> str:
    """What ids and names are compared by. Keyboards differ in their accents and digits."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = _DIGIT.sub(lambda digit: str(int(digit[0])), text)
    return text.casefold()
