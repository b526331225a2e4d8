"""Joining a table of laboratory values to scans, by sample id."""

import re
from collections.abc import Container
from dataclasses import replace

from edge.core.errors import InputError
from edge.files.grid import Grid
from edge.files.layout import sample_column
from edge.files.spectra import Scans
from edge.files.tables import SAMPLE_NAMES, Table, fold


def with_laboratory(scans: Scans, laboratory: Table) -> Scans:
    """The scans with the laboratory's columns, which are empty where it has no such sample.

    A scan matches the id that equals its name, or else the longest id that its name starts with
    before a separator, as exports are named: `M 25_Perc_1` is a repeat of sample `M 25`.
    """
    ids = sample_column(laboratory) or laboratory.text("file" if "file" in laboratory else "sample")
    cells = [laboratory.grid.cells(row) for row in laboratory.grid.rows]
    rows: dict[str, int] = {}
    for index, name in enumerate(ids):
        if not laboratory.find(*SAMPLE_NAMES):
            name = ids[index] = re.sub(r"\.[A-Za-z]\w*$", "", name)
        earlier = rows.setdefault(name.casefold(), index)
        if name and cells[earlier] != cells[index]:
            raise InputError(
                f"{laboratory.where(index)}: sample {name!r} has other values in row "
                f"{laboratory.grid.row_numbers[earlier]}; keep one row for each sample"
            )
    rows.pop("", None)
    matches = [rows.get(_id_in(sample.casefold(), rows)) for sample in scans.samples]
    if all(index is None for index in matches):
        raise InputError(
            f"no sample in {laboratory.source} (such as {', '.join(ids[:3])}) is among the scans "
            f"(such as {', '.join(scans.samples[:3])}); give them the same ids"
        )
    samples = [
        sample if index is None else ids[index]
        for sample, index in zip(scans.samples, matches, strict=True)
    ]
    taken = [n for n in laboratory.places if fold(laboratory.header[n]) not in ("", "sample")]
    kept = [name for name in scans.columns if name not in laboratory and fold(name) != "sample"]
    columns = [
        samples,
        *(scans.columns.text(name) for name in kept),
        *(
            ["" if index is None else column[index] for index in matches]
            for column in map(laboratory.text_at, taken)
        ),
    ]
    grid = Grid(
        [list(row) for row in zip(*columns, strict=True)],
        [0 if index is None else laboratory.grid.row_numbers[index] for index in matches],
        laboratory.grid.delimiter,
    )
    header = ["sample", *kept, *(laboratory.header[place] for place in taken)]
    return replace(scans, samples=samples, columns=Table(laboratory.source, header, grid))


def _id_in(name: str, ids: Container[str]) -> str:
    ends = [len(name), *reversed([match.start() for match in re.finditer(r"[_ ]", name)])]
    return next((name[:end] for end in ends if name[:end] in ids), "")
