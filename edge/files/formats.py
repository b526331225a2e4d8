"""JCAMP-DX, SPC and OPUS, through the libraries of the `formats` extra."""

import contextlib
import io
import logging
import re
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.files.source import MAX_CELLS, MAX_COLUMNS, decode, refuse_past
from edge.files.units import Stored, axis_unit, quantity

_SPC_WORDS = {
    "XARB": "",
    "XWAVEN": "cm-1",
    "XUMETR": "um",
    "XNMETR": "nm",
    "YABSRB": "absorbance",
    "YLOGDR": "absorbance",
    "YKMONK": "Kubelka-Munk",
    "YPERCNT": "percent",
    "YTRANS": "transmittance",
    "YREFLEC": "reflectance",
}
_OPUS_UNITS = {"WN": "cm-1", "MI": "um", "NM": "nm"}
_ASDF_TOKEN = re.compile(r"([@A-Ia-i%J-Rj-rS-Zs])([\d.]*)|([-+]?[\d.]+)")
_SQUEEZED, _DIFFERENCE, _REPEAT = "ihgfedcba@ABCDEFGHI", "rqponmlkj%JKLMNOPQR", " STUVWXYZs"


def format_of(start: bytes, name: str) -> str | None:
    """The format that a file's first bytes show, or None for a table."""
    if start.startswith(b"\n\n\xfe\xfe"):
        return "OPUS"
    if name.lower().endswith(".spc"):
        return "SPC"
    return "JCAMP-DX" if re.match(rb"\W*##\s*TITLE\s*=", start[:256], re.IGNORECASE) else None


def read_format(kind: str, path: Path, content: bytes) -> Stored:
    # The libraries print what they dislike, and raise whatever a damaged file trips over.
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            stored = _READERS[kind](path, content)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path.name} is {kind}, which needs the formats extra: pip install '.[formats]'"
        ) from error
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path.name} is damaged or cut off, so not read as {kind}") from error
    if stored.y.shape[1:] != stored.x.shape or "Y-Check failed" in printed.getvalue():
        raise InputError(f"{path.name} is damaged or cut off: its values do not fit its axis")
    refuse_past(path.name, len(stored.x), MAX_COLUMNS, "channels")
    return stored


def _jcamp(path: Path, content: bytes) -> Stored:
    import jcamp

    text = re.sub(r"\$\$.*", "", decode(content, path.name))
    labels = {
        re.sub(r"[\s_-]", "", label).upper(): value.strip()
        for label, value in re.findall(r"(?m)^\s{0,9}##([^=\n]*)=(.*)", text)
    }
    kind = labels.get("DATATYPE", "")
    if axis_unit(labels.get("XUNITS", "")) is None or re.search("(?i)raman|mass|nmr", kind):
        raise InputError(
            f"{path.name} holds a {kind.lower() or 'record'}, not an infrared spectrum"
        )
    if "BLOCKS" in labels:
        raise InputError(f"{path.name} links several blocks; export each spectrum to its own file")
    if "END" not in labels:
        raise InputError(f"{path.name} is cut off: it has no ##END")
    refuse_past(path.name, int(labels.get("NPOINTS", 0)), MAX_COLUMNS, "channels")
    text = re.sub(
        r"(?is)##XYDATA\s*=\s*\(X\+\+\(Y\.\.Y\)\)([^#]*)",
        lambda block: f"##XYDATA=(X++(Y..Y))\n{_uncompressed(block[1])}\n",
        text,
    )
    record = jcamp.read(text.splitlines())
    return Stored(record["x"], record["y"][None], labels["XUNITS"], labels.get("YUNITS", ""))


def _uncompressed(block: str) -> str:
    """ASDF lines as one line of plain numbers, after McDonald and Wilks (1988), section 5.

    jcamp 1.3 loses values at a repeat count of two digits or after a value that is no difference.
    """
    if not re.search(r"[@A-DF-Za-df-s%]", block):
        return block.strip()
    values: list[float] = []
    step: float | None = None
    for line in filter(str.strip, block.splitlines()):
        is_check = step is not None
        for letter, digits, plain in _ASDF_TOKEN.findall(line)[1:]:
            if letter and letter in _REPEAT:
                count = min(int(f"{_REPEAT.index(letter)}{digits}"), MAX_COLUMNS)
                last = values[-1]
                values += [last + (step or 0) * n for n in range(1, count)]
            elif letter and letter in _DIFFERENCE:
                step = float(f"{_DIFFERENCE.index(letter) - 9}{digits}")
                values.append(values[-1] + step)
            else:
                value, step = float(plain or f"{_SQUEEZED.index(letter) - 9}{digits}"), None
                if is_check and abs(values.pop() - value) > 1e-6:
                    raise ValueError("a line's check value differs")
                values.append(value)
            is_check = False
            if len(values) > MAX_COLUMNS:
                raise ValueError("more values than the header states")
    return "0 " + " ".join(f"{value:f}" for value in values)


def _spc(path: Path, content: bytes) -> Stored:
    import spc_io

    logging.getLogger("spc_io").setLevel(logging.CRITICAL)
    points, scans = struct.unpack_from("<I16xI", content, 4)
    refuse_past(path.name, points, MAX_COLUMNS, "channels")
    refuse_past(path.name, points * scans, MAX_CELLS, "cells")
    spc = spc_io.SPC.from_bytes_io(io.BytesIO(content))
    x = np.array(spc[0].xarray, float)
    if str(spc.xtype) not in _SPC_WORDS or any(not np.array_equal(s.xarray, x) for s in spc):
        raise InputError(f"{path.name} does not hold infrared spectra on one axis")
    y = np.array([scan.yarray for scan in spc], float)
    return Stored(x, y, _SPC_WORDS[str(spc.xtype)], _SPC_WORDS.get(str(spc.ytype), ""))


def _opus(path: Path, content: bytes) -> Stored:
    from brukeropus import read_opus

    opus = read_opus(path)
    for key in ("a", "r", "t", "km"):
        if key in opus.data_keys and quantity((block := getattr(opus, key)).label):
            x, y = np.array(block.x, float), np.array(block.y, float, ndmin=2)
            return Stored(x, y, _OPUS_UNITS[block.dxu], block.label)
    raise InputError(f"{path.name} holds no absorbance, reflectance or transmittance spectrum")


_READERS: dict[str, Callable[[Path, bytes], Stored]] = {
    "JCAMP-DX": _jcamp,
    "SPC": _spc,
    "OPUS": _opus,
}
