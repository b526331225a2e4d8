"""A supplier's recent deliveries, as the screening of the next one needs them."""

from edge.core.record import Cancellation, LabResult, Record
from edge.store.journal import Journal

_DELIVERIES = 100
_SEARCHED = 1000


def supplier_history(journal: Journal, today: Record) -> list[Record | LabResult]:
    """The newest valid record of each delivery before `today`'s, with their laboratory results.

    Cancelled deliveries, other milk types and the other side of simulation are left out.
    """
    if today.supplier is None:
        return []
    records: dict[str | None, tuple[int, Record]] = {}
    for stamped in journal.find(supplier=today.supplier, newest_first=True, limit=_SEARCHED):
        record = stamped.entry
        if (
            isinstance(record, Record)
            and record.purpose == "delivery"
            and record.verdict != "invalid"
            and record.delivery != today.delivery
            and (record.milk, record.simulated) == (today.milk, today.simulated)
        ):
            records.setdefault(record.delivery, (stamped.seq, record))
            if len(records) == _DELIVERIES:
                break
    if not records:
        return []

    oldest = min(seq for seq, _ in records.values())
    for stamped in journal.find(kind="cancel", after_seq=oldest):
        if isinstance(stamped.entry, Cancellation):
            records.pop(stamped.entry.delivery, None)
    found: dict[int, Record | LabResult] = dict(records.values())
    if journal.count(kind="lab", after_seq=oldest):
        for _, record in records.values():
            for stamped in journal.find(kind="lab", sample=record.sample):
                if isinstance(stamped.entry, LabResult):
                    found[stamped.seq] = stamped.entry
    return [found[seq] for seq in sorted(found)]
