"""Screenings on standard output: for people, for programs and for spreadsheets."""

import sys
from collections.abc import Sequence

import msgspec

from edge.core.finding import Finding, Screening, Verdict
from edge.files.export import Cell, csv_text
from edge.screening.terms import reading_of

COLOURS: dict[Verdict, str] = {
    "invalid": "magenta",
    "refer": "yellow",
    "fail": "red",
    "borderline": "cyan",
    "pass": "green",
    "measured": "green",
}
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def print_screenings(screenings: Sequence[Screening], form: str) -> None:
    if form == "json":
        content = msgspec.json.Encoder().encode_lines(screenings)
    elif form == "csv":
        content = _csv(screenings).encode()
    else:
        content = f"{_table(screenings)}\n".encode(sys.stdout.encoding, "replace")
    # Under PYTHONUNBUFFERED a write takes only what fits, and a full disk would go unnoticed.
    rest = memoryview(content)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.flush()


def printable(text: str) -> str:
    """A user's text without the characters that a terminal would obey."""
    return text if text.isprintable() else text.translate(_CONTROLS)


def _finding_names(screenings: Sequence[Screening]) -> list[str]:
    return list(dict.fromkeys(name for screening in screenings for name in screening.findings))


def _table(screenings: Sequence[Screening]) -> str:
    names = _finding_names(screenings)
    rows = [["sample", "verdict", *map(printable, names)]] + [
        [
            printable(one.sample),
            one.verdict,
            *(
                printable(reading_of(name, one.findings[name])) if name in one.findings else ""
                for name in names
            ),
        ]
        for one in screenings
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{width}}}" for width in widths)
    lines = [layout.format(*rows[0]).rstrip()]
    for one, row in zip(screenings, rows[1:], strict=True):
        lines.append(layout.format(*row).rstrip())
        lines += [f"    {printable(text)}" for text in (*one.reasons, *one.notes)]
    if any(one.simulated for one in screenings):
        lines.append("These readings are simulated.")
    return "\n".join(lines)


def _csv(screenings: Sequence[Screening]) -> str:
    is_class = {
        name: finding.low is None for one in screenings for name, finding in one.findings.items()
    }
    header = ["sample", "verdict", "action"]
    for name, classed in is_class.items():
        header += [
            name + end for end in (["", "_probability"] if classed else ["", "_low", "_high"])
        ]
    nothing = Finding("")

    def row(one: Screening) -> list[Cell]:
        cells: list[Cell] = [one.sample, one.verdict, one.action]
        for name, classed in is_class.items():
            f = one.findings.get(name, nothing)
            cells += (f.value, f.probability) if classed else (f.value, f.low, f.high)
        return [*cells, " ".join((*one.reasons, *one.notes)), "yes" if one.simulated else "no"]

    return csv_text([*header, "reasons", "simulated"], map(row, screenings))
