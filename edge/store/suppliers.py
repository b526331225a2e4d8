"""The people who deliver milk to a collection point."""

import threading
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from edge.core.atomic import write_atomically
from edge.core.errors import DeviceError, InputError
from edge.core.wording import _
from edge.store.names import key

MILKS = ("cow", "buffalo", "mixed")
MAX_SUPPLIERS = 20_000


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
            self._use(_by_id(msgspec.json.decode(stored, type=list[Supplier])))
        except msgspec.DecodeError as error:
            raise DeviceError(
                f"{self._path} is damaged ({error}); remove it and import the suppliers again"
            ) from error

    def all(self) -> Collection[Supplier]:
        return self._by_id.values()

    def get(self, supplier_id: str | None) -> Supplier | None:
        return self._by_id.get(key(supplier_id or ""))

    def search(self, typed: str) -> list[Supplier]:
        """Those whose id or name holds each word typed; first those whose id begins so."""
        sought, found = key(typed), self._index
        for word in sought.split():
            found = [row for row in found if word in row[0]]
        return [row[1] for row in sorted(found, key=lambda row: not row[0].startswith(sought))]

    def identify(self, typed: str) -> Supplier:
        """The supplier with this id, or the only one of this name.

        With a list in use, anything else is more likely a slip of the finger than a newcomer.
        """
        if supplier := self.get(typed):
            return supplier
        if not self._by_id:
            return Supplier(typed)
        named = [s for s in self.search(typed) if key(s.name) == key(typed)]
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
            for each, supplier in _by_id(suppliers).items():
                # The history is filed under the id as it was first spelt.
                merged[each] = msgspec.structs.replace(supplier, id=merged.get(each, supplier).id)
            self._keep(merged)

    def remove(self, supplier_id: str) -> None:
        with self._lock:
            self._keep({each: s for each, s in self._by_id.items() if s.id != supplier_id})

    def _keep(self, by_id: dict[str, Supplier]) -> None:
        if len(by_id) > MAX_SUPPLIERS:
            raise InputError(_("A unit holds up to {most} suppliers.").format(most=MAX_SUPPLIERS))
        write_atomically(self._path, msgspec.json.encode(list(by_id.values())))
        self._use(by_id)

    def _use(self, by_id: dict[str, Supplier]) -> None:
        self._index = [(f"{each} {key(s.name)}", s) for each, s in by_id.items()]
        self._by_id = by_id


def _by_id(suppliers: Iterable[Supplier]) -> dict[str, Supplier]:
    return {key(supplier.id): supplier for supplier in suppliers}
