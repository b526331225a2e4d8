"""A laboratory's table of results, as entries that name their samples."""

import math
import re
from collections.abc import Sequence

from edge.core.errors import InputError
from edge.core.record import LabResult
from edge.core.wording import _
from edge.files.tables import SAMPLE_NAMES, Table, fold

SAMPLE_COLUMNS = (*SAMPLE_NAMES, "seal")
MAX_ROWS = 20_000

_PERCENTAGES = {
    "fat": "fat_pct",
    "butterfat": "fat_pct",
    "milk_fat": "fat_pct",
    "protein": "protein_pct",
    "lactose": "lactose_pct",
    "snf": "snf_pct",
    "solids_not_fat": "snf_pct",
    "added_water": "added_water_pct",
    "fat_removed": "fat_removed_pct",
}
_AS_PERCENT = re.compile(r"^pct_|(_(pct|percent|content|m_m|w_w|g_100_?g))+$")
# These describe a sample, and the unit's own record of them stands.
_NOT_RESULTS = ("unit", "time", "date", "group", "milk", "supplier", "file", "signal", "instrument")


def lab_results(table: Table) -> list[LabResult]:
    """A result for each row, in order. Headings such as "Fat" and "Fat (%)" become fat_pct."""
    sample_column = table.find(*SAMPLE_COLUMNS)
    if sample_column is None:
        raise InputError(
            _("{file} needs a column headed sample, with each sample's id.").format(
                file=table.source
            )
        )
    if table.count > MAX_ROWS:
        raise InputError(
            _("{file} has more than {most} rows. Split it.").format(
                file=table.source, most=MAX_ROWS
            )
        )
    columns: dict[str, Sequence[str | float]] = {}
    for heading in table:
        name = _finding_name(heading)
        is_id = fold(heading) == fold(sample_column)
        if is_id or name in _NOT_RESULTS or not name[:1].isalpha():
            continue
        if name in columns:
            raise InputError(
                _("{file} has two columns for {name}.").format(file=table.source, name=name)
            )
        columns[name] = _cells(table, heading, name)
    if not columns:
        raise InputError(_("{file} has no column of results.").format(file=table.source))
    results = []
    for row, sample in enumerate(table.text(sample_column)):
        values = {name: cells[row] for name, cells in columns.items() if cells[row] != ""}
        if values and not sample:
            raise InputError(f"{table.where(row)}: {_('the sample id is empty')}")
        results.append(LabResult(sample, values))
    return results


def merged_results(table: Table) -> list[LabResult]:
    """A result for each sample that has one. Rows of one sample may not contradict each other."""
    merged: dict[str, LabResult] = {}
    for row, result in enumerate(lab_results(table)):
        known = merged.setdefault(result.sample.casefold(), result).values
        if any(known.setdefault(name, value) != value for name, value in result.values.items()):
            fault = _("sample {id} is listed twice, differently").format(id=result.sample)
            raise InputError(f"{table.where(row)}: {fault}")
    if results := [result for result in merged.values() if result.values]:
        return results
    raise InputError(_("{file} holds no results.").format(file=table.source))


def _finding_name(heading: str) -> str:
    name = re.sub(r"\W+", "_", heading.lower().replace("%", " pct ")).strip("_")
    return _PERCENTAGES.get(_AS_PERCENT.sub("", name), name)


def _cells(table: Table, heading: str, name: str) -> Sequence[str | float]:
    try:
        numbers: list[float] = table.numbers(heading).tolist()
    except InputError:
        if name.endswith("_pct"):
            raise
        return table.text(heading)
    for row, number in enumerate(numbers):
        if name.endswith("_pct") and (number < 0 or number > 100):
            raise InputError(f"{table.where(row)}: {heading} {_('must be from 0 to 100')}")
    return [number if math.isfinite(number) else "" for number in numbers]
