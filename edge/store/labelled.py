"""Readings with what is known of them, as the tables and pictures that `train` reads."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from edge.core.reading import Micrograph, Reading, Spectrum
from edge.files.export import Cell, csv_text
from edge.store.raw import to_png

File = tuple[str, bytes]


class Labelled(NamedTuple):
    """`cells` begin with `sample`, and go in the row of each reading."""

    cells: Mapping[str, Cell]
    readings: Sequence[Reading]


def labelled_files(samples: Iterable[Labelled]) -> Iterator[File]:
    """spectra.csv, and labels.csv beside the pictures in photos/ and micrographs/.

    Readings that must not be trained on together, such as those of two axes, or simulated and
    measured ones, go in tables of their own: spectra-2.csv, simulated-spectra.csv.
    """
    names: dict[tuple[object, ...], str] = {}
    rows: defaultdict[str, list[dict[str, Cell]]] = defaultdict(list)
    scans: defaultdict[str, list[Spectrum]] = defaultdict(list)
    for cells, readings in samples:
        for reading in readings:
            name = _set_name(reading, names)
            row = {**cells, "instrument": reading.instrument}
            if isinstance(reading, Spectrum):
                row["signal"] = reading.signal
                scans[name].append(reading)
            else:
                row["file"] = f"{len(rows[name]) + 1:05d}.png"
                if isinstance(reading, Micrograph):
                    row["pixel_um"] = reading.pixel_um
                yield f"{name}/{row['file']}", to_png(reading.pixels)
            rows[name].append(row)
    for name, table in rows.items():
        header = list(dict.fromkeys(column for row in table for column in row))
        lines = [[row.get(column) for column in header] for row in table]
        if name in scans:
            header += [repr(nm) for nm in scans[name][0].wavelength_nm.tolist()]
            for line, scan in zip(lines, scans[name], strict=True):
                line += scan.values.tolist()
        path = f"{name}.csv" if name in scans else f"{name}/labels.csv"
        yield path, csv_text(header, lines).encode("utf-8-sig")


def zipped(files: Iterable[File], comment: bytes = b"") -> Iterator[bytes]:
    """A ZIP file in pieces, so that only one member is in memory. It carries no dates."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        archive.comment = comment
        for name, content in files:
            packed = name.endswith((".png", ".bundle"))
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            method = zipfile.ZIP_STORED if packed else zipfile.ZIP_DEFLATED
            archive.writestr(member, content, method, compresslevel=1)
            yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.BytesIO):
    """zipfile writes straight on, never back, to a file that cannot tell its position."""

    def tell(self) -> int:
        raise OSError

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def _set_name(reading: Reading, names: dict[tuple[object, ...], str]) -> str:
    form: tuple[object, ...]
    if isinstance(reading, Spectrum):
        stem, form = "spectra", (reading.signal, reading.wavelength_nm.tobytes())
    elif isinstance(reading, Micrograph):
        stem, form = "micrographs", (reading.pixel_um,)
    else:
        stem, form = "photos", ()
    if reading.simulated:
        stem = f"simulated-{stem}"
    key = (stem, reading.instrument, *form)
    if key not in names:
        others = sum(other[0] == stem for other in names)
        names[key] = f"{stem}-{others + 1}" if others else stem
    return names[key]
