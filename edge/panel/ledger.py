"""Deliveries as CSV, a row each, for whoever pays the suppliers."""

import math
from collections.abc import Iterable
from datetime import datetime

from edge.core.record import Stamped
from edge.files.export import Cell, csv_text
from edge.store.deliveries import Delivery, deliveries_in
from edge.store.journal import Journal
from edge.store.suppliers import Suppliers

_COLUMNS = (
    *("time", "sample", "supplier", "name", "milk", "quantity_kg", "temperature_c", "verdict"),
    *("outcome", "reasons", "tests", "operator", "decided_by", "decision_reason", "simulated"),
)


def deliveries_csv(
    journal: Journal,
    entries: Iterable[Stamped],
    suppliers: Suppliers,
    since: float = -math.inf,
    until: float = math.inf,
) -> bytes:
    """The deliveries among `entries` that began within these Unix times."""
    measures: dict[str, None] = {}  # further columns, in the order in which they turn up
    rows: dict[str, list[Cell] | None] = {}
    for delivery in deliveries_in(journal, entries, rows):
        if not since <= delivery.time < until:
            rows[delivery.id] = None
            continue
        record = delivery.record
        values: dict[str, Cell] = {name: found.value for name, found in record.findings.items()}
        values.update((f"analyser_{name}", value) for name, value in record.analyser.items())
        measures.update(dict.fromkeys(values))
        rows[delivery.id] = [*_cells(delivery, suppliers), *map(values.get, measures)]
    header = [*_COLUMNS, *measures]
    padded = (row + [None] * (len(header) - len(row)) for row in rows.values() if row)
    return csv_text(header, padded).encode("utf-8-sig")


def _cells(delivery: Delivery, suppliers: Suppliers) -> list[Cell]:
    record, change = delivery.record, delivery.decision
    supplier = suppliers.get(record.supplier)
    return [
        datetime.fromtimestamp(delivery.time).isoformat(" ", "seconds"),
        record.sample,
        record.supplier,
        supplier.name if supplier else None,
        record.milk,
        record.quantity_kg,
        record.temperature_c,
        delivery.verdict,
        delivery.standing,
        " ".join(record.reasons),
        delivery.tests,
        record.operator,
        change.operator if change else None,
        change.reason if change else None,
        "yes" if record.simulated else "no",
    ]
