"""The people who deliver milk to a collection point."""

import threading
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from edge.core.atomic import write_atomically
from edge.core.errors import DeviceError, InputError
from edge.core.wording import _
from edge.files.tables import Table

MILKS = ("cow", "buffalo", "mixed")
MAX_SUPPLIERS = 20_000
MAX_LETTERS = 100

ID_COLUMNS = ("supplier", "supplier id", "id", "code", "supplier code", "number", "no")
_NAME_COLUMNS = ("name", "supplier name", "farmer", "farmer name")
_MILK_COLUMNS = ("milk", "milk type", "type")


class Supplier(msgspec.Struct, frozen=True):
    """`id` is text: 007 is not 7. Without a `milk` of their own, the unit's applies."""

    id: str
    name: str = ""
    milk: str | None = None


class Suppliers:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "suppliers.json"
        self._lock = threading.Lock()
        try:
            stored = self._path.read_bytes() if self._path.exists() else b"[]"
            self._by_id = _by_id(msgspec.json.decode(stored, type=list[Supplier]))
        except msgspec.DecodeError as error:
            raise DeviceError(
                f"{self._path} is damaged ({error}); remove it and import the suppliers again"
            ) from error

    def all(self) -> Collection[Supplier]:
        return self._by_id.values()

    def get(self, supplier_id: str | None) -> Supplier | None:
        return self._by_id.get((supplier_id or "").casefold())

    def identify(self, typed: str) -> Supplier:
        """The supplier with this id, or the only one of this name.

        With a list in use, anything else is more likely a slip of the finger than a newcomer.
        """
        if supplier := self.get(typed):
            return supplier
        if not self._by_id:
            return Supplier(typed)
        named = [s for s in self.all() if s.name.casefold() == typed.casefold()]
        if len(named) == 1:
            return named[0]
        if named:
            raise InputError(
                _("Several suppliers are called {name}. Give the number.").format(name=typed)
            )
        raise InputError(
            _("There is no supplier {name}. Check it, or add them under Suppliers.").format(
                name=typed
            )
        )

    def add(self, supplier: Supplier) -> None:
        if self.get(supplier.id):
            raise InputError(_("Number {id} is already taken.").format(id=supplier.id))
        self.save([supplier])

    def save(self, suppliers: Iterable[Supplier]) -> None:
        """Add these, or change those of the same id. The others stay."""
        with self._lock:
            merged = dict(self._by_id)
            for key, supplier in _by_id(suppliers).items():
                # The history is filed under the id as it was first spelt.
                merged[key] = msgspec.structs.replace(supplier, id=merged.get(key, supplier).id)
            self._keep(merged)

    def remove(self, supplier_id: str) -> None:
        with self._lock:
            self._keep({key: s for key, s in self._by_id.items() if s.id != supplier_id})

    def _keep(self, by_id: dict[str, Supplier]) -> None:
        if len(by_id) > MAX_SUPPLIERS:
            raise InputError(_("A unit holds up to {most} suppliers.").format(most=MAX_SUPPLIERS))
        write_atomically(self._path, msgspec.json.encode(list(by_id.values())))
        self._by_id = by_id


def suppliers_in(table: Table, milks: Collection[str], known: Suppliers) -> list[Supplier]:
    """A table's suppliers. A column that it lacks leaves that detail as it is in `known`."""
    id_column = table.find(*ID_COLUMNS)
    if id_column is None:
        raise InputError(
            _("{file} needs a column headed supplier, with each supplier's number.").format(
                file=table.source
            )
        )
    name_column, milk_column = table.find(*_NAME_COLUMNS), table.find(*_MILK_COLUMNS)
    names = table.text(name_column) if name_column else None
    types = table.text(milk_column) if milk_column else None
    found: dict[str, Supplier] = {}
    for row, supplier_id in enumerate(table.text(id_column)):
        before = known.get(supplier_id) or Supplier(supplier_id)
        name = " ".join(names[row].split()) if names else before.name
        supplier = Supplier(supplier_id, name, types[row].lower() or None if types else before.milk)
        if not supplier_id:
            fault = _("the supplier's number is empty")
        elif max(len(supplier_id), len(name)) > MAX_LETTERS:
            fault = _("a number or name is longer than {most} letters").format(most=MAX_LETTERS)
        elif types and supplier.milk and supplier.milk not in milks:
            fault = _("the milk must be one of: {milks}").format(milks=", ".join(milks))
        elif found.setdefault(supplier_id.casefold(), supplier) != supplier:
            fault = _("supplier {id} is listed twice, differently").format(id=supplier_id)
        else:
            continue
        raise InputError(f"{table.where(row)}: {fault}")
    return list(found.values())


def _by_id(suppliers: Iterable[Supplier]) -> dict[str, Supplier]:
    return {supplier.id.casefold(): supplier for supplier in suppliers}
