"""A collection point's own table of suppliers, under the headings that it happens to use."""

import re
from collections.abc import Collection, Sequence

from edge.core.errors import InputError
from edge.core.wording import _
from edge.files.tables import Table
from edge.store.names import key, one_line
from edge.store.suppliers import Supplier, Suppliers

MAX_LETTERS = 100

_PEOPLE = ("supplier", "member", "farmer", "producer")
_IDS = [f"{who} {what}" for who in _PEOPLE for what in ("id", "code", "number", "no")]
_NAMES = [*(f"{who} name" for who in _PEOPLE), "name", "full name"]
_MILKS = ["milk type", "type of milk", "milk", "animal", "species", "type"]
HEADINGS = (*_IDS, *_PEOPLE, "id", "code", "name")


def suppliers_in(table: Table, milks: Collection[str], known: Suppliers) -> list[Supplier]:
    """A table's suppliers. A column that it lacks leaves that detail as it is in `known`."""
    ids, names = _ids_and_names(table)
    types = _column(table, _MILKS)
    found: dict[str, Supplier] = {}
    for row, supplier_id in enumerate(ids):
        before = known.get(supplier_id) or Supplier(supplier_id)
        name = names[row] if names else before.name
        supplier = Supplier(supplier_id, name, _milk(types[row], milks) if types else before.milk)
        if not supplier_id:
            fault = _("the supplier's number is empty")
        elif max(len(supplier_id), len(name)) > MAX_LETTERS:
            fault = _("a number or name is longer than {most} letters").format(most=MAX_LETTERS)
        elif types and supplier.milk and supplier.milk not in milks:
            fault = _("the milk must be one of: {milks}").format(milks=", ".join(milks))
        elif found.setdefault(key(supplier_id), supplier) != supplier:
            fault = _("supplier {id} is listed twice, differently").format(id=supplier_id)
        else:
            continue
        raise InputError(f"{table.where(row)}: {fault}")
    return list(found.values())


def _ids_and_names(table: Table) -> tuple[list[str], list[str]]:
    """A column headed Supplier may hold either. No., beside a better one, only counts rows."""
    ids, names = _column(table, [*_IDS, "code", "id"]), _column(table, _NAMES)
    if either := _column(table, _PEOPLE):
        if names or 2 * sum(any(map(str.isdigit, cell)) for cell in either) > len(either):
            ids = ids or either
        else:
            names = either
    if ids := ids or _column(table, ["number", "no"]) or either:
        return ids, [] if names is ids else names
    if not table.count:
        raise InputError(_("{file} lists no suppliers.").format(file=table.source))
    raise InputError(
        _("{file} needs a column headed supplier, with each supplier's number.").format(
            file=table.source
        )
    )


def _column(table: Table, wanted: Sequence[str]) -> list[str]:
    """The cells under the first of these headings that the table has, however punctuated."""
    headings = {_letters(heading): heading for heading in table}
    heading = next(filter(None, map(headings.get, map(_letters, wanted))), None)
    return list(map(one_line, table.text(heading))) if heading else []


def _letters(heading: str) -> str:
    return re.sub(r"\(.*\)|['’]s\b|[\W_]", "", heading.casefold())


def _milk(cell: str, milks: Collection[str]) -> str | None:
    """Registers also write "Cow milk", "Buff." or just "C"."""
    word = key(cell).removesuffix(" milk").rstrip(".")
    if word in ("", "-", "n/a"):
        return None
    meant = [milk for milk in milks if milk.startswith(word)]
    return meant[0] if len(meant) == 1 else word
