"""Printing a slip on an ESC/POS printer.

The slip goes as a picture: a printer's own code pages hold few scripts, and a picture leaves
no way for a name to be taken as a printer command.
"""

import functools
import os
import re
import select
import socket
import subprocess
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from PIL import Image, ImageDraw, ImageFont

from edge.core.errors import DeviceError
from edge.core.wording import _
from edge.panel.slip import Line

TIMEOUT_S = 5

_RESET = b"\x1b@"
_RASTER = b"\x1dv0\x00"
_FEED_AND_CUT = b"\x1bd\x04\x1dV\x01"
_BAND_ROWS = 128  # small printers drop a picture that overflows their buffer
_SIZES = {"plain": 22, "strong": 24, "large": 40}
# Stretches of other scripts, with the spaces inside them, so that their words keep their order.
_OTHER_SCRIPT = re.compile(r"([^\x00-\u024f]+(?: +[^\x00-\u024f]+)*)")


def print_slip(lines: Sequence[Line], printer: str, dots: int) -> None:
    """Print on a device file or "tcp://HOST:PORT". Raises `DeviceError`."""
    try:
        _send(_encode(draw(lines, dots)), printer)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise DeviceError(
            _("The slip was not printed. Check the printer's paper and cable. ({error})").format(
                error=error
            )
        ) from error


def draw(lines: Sequence[Line], dots: int) -> Image.Image:
    """A one-bit picture in which ink is 1."""
    rows = [row for line in lines for row in _rows(line, dots)]
    paper = Image.new("1", (dots, sum(row.height for row in rows)))
    top = 0
    for row in rows:
        paper.paste(row, (0, top))
        top += row.height
    return paper


def _rows(line: Line, dots: int) -> Iterator[Image.Image]:
    height = _SIZES[line.style] * 3 // 2
    if not line.text:
        rule = Image.new("1", (dots, 13))
        ImageDraw.Draw(rule).line((0, 6, dots, 6), fill=1)
        yield rule
        return
    value_width = _width(line.value, line.style)
    if line.value and _width(f"{line.text}  ", line.style) + value_width > dots:
        yield from _rows(Line(line.text, style=line.style), dots)
        yield from _rows(Line(line.value, style=line.style), dots)
        return
    for text in _wrap(line.text, line.style, dots):
        row = Image.new("1", (dots, height))
        _write(row, 0, text, line.style)
        _write(row, dots - value_width, line.value, line.style)
        yield row


def _wrap(text: str, style: str, dots: int) -> Iterator[str]:
    row = ""
    for word in re.findall(r"[\S\xa0]+", text):
        if row and _width(f"{row} {word}", style) > dots:
            yield row
            row = ""
        row = f"{row} {word}" if row else word
        while _width(row, style) > dots:  # scripts that use no spaces
            fits = next(n for n in range(len(row), 0, -1) if _width(row[:n], style) <= dots)
            yield row[:fits]
            row = row[fits:]
    yield row


def _write(row: Image.Image, left: float, text: str, style: str) -> None:
    for run, font in _runs(text, style):
        ImageDraw.Draw(row).text((left, row.height * 0.72), run, fill=1, font=font, anchor="ls")
        left += font.getlength(run, mode="1")


def _width(text: str, style: str) -> float:
    return sum(font.getlength(run, mode="1") for run, font in _runs(text, style))


def _runs(text: str, style: str) -> Iterator[tuple[str, ImageFont.FreeTypeFont]]:
    for run in filter(None, _OTHER_SCRIPT.split(text)):
        yield run, _font(run[0] if _OTHER_SCRIPT.match(run) else "a", style)


@functools.lru_cache(maxsize=256)
def _font(letter: str, style: str) -> ImageFont.FreeTypeFont:
    weight = "regular" if style == "plain" else "bold"
    pattern = f"sans-serif:{weight}:charset={ord(letter):x}"
    path = subprocess.check_output(["fc-match", "-f", "%{file}", pattern], text=True, timeout=30)
    return ImageFont.truetype(path, _SIZES[style])


def _encode(paper: Image.Image) -> bytes:
    bands = []
    for top in range(0, paper.height, _BAND_ROWS):
        band = paper.crop((0, top, paper.width, min(top + _BAND_ROWS, paper.height)))
        size = (band.width // 8).to_bytes(2, "little") + band.height.to_bytes(2, "little")
        bands.append(_RASTER + size + band.tobytes())
    return b"".join([_RESET, *bands, _FEED_AND_CUT])


def _send(job: bytes, printer: str) -> None:
    if printer.startswith("tcp://"):
        address = urlsplit(printer)
        with socket.create_connection((address.hostname, address.port or 9100), TIMEOUT_S) as link:
            link.sendall(job)
        return
    # A printer out of paper stops reading, and a blocking write would then never return.
    device = os.open(printer, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        while select.select([], [device], [], TIMEOUT_S)[1]:
            if not job:
                return
            job = job[os.write(device, job) :]
        raise TimeoutError("it takes no data")
    finally:
        os.close(device)
