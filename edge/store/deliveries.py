"""Deliveries and shifts, as the journal's tests and corrections add up to them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edge.core.record import Cancellation, Event, Override, Record, Stamped
from edge.store.journal import Journal

STANDINGS = ("accept", "measured", "hold", "reject", "untested")
COMPOSITION = ("fat_pct", "snf_pct", "protein_pct")


@dataclass
class Delivery:
    """`record` is the test that stands, and `seq` its place in the journal.

    That is the newest sound test, which was judged together with those before it. An unusable
    retest takes no verdict away, and is kept as `spoilt`.
    """

    id: str
    time: float
    record: Record
    seq: int
    tests: int = 0
    spoilt: Record | None = None
    override: Override | None = None
    cancellation: Cancellation | None = None

    @property
    def verdict(self) -> str:
        return "untested" if "untested" in self.record.causes else self.record.verdict

    @property
    def standing(self) -> str:
        """What became of the milk: one of `STANDINGS`, or "cancelled"."""
        if self.cancellation:
            return "cancelled"
        action = self.override.action if self.override else self.record.action
        if action in ("accept", "hold", "reject"):
            return action
        return "measured" if self.record.verdict == "measured" else "untested"

    def _add_test(self, record: Record, seq: int) -> None:
        self.tests += "untested" not in record.causes
        if record.verdict != "invalid":
            # An override answered the verdict that this one replaces.
            self.record, self.seq, self.spoilt, self.override = record, seq, None, None
        elif self.record.verdict == "invalid":
            self.record, self.seq = record, seq
        else:
            self.spoilt = record


@dataclass(frozen=True)
class Total:
    """`means` are weighted by quantity, over the deliveries that were weighed and measured."""

    standing: str
    milk: str | None
    count: int
    unweighed: int
    quantity_kg: float
    means: dict[str, float]


@dataclass(frozen=True)
class Shift:
    """`end` is the entry that closed it; the present shift has none."""

    deliveries: list[Delivery]
    end: Stamped | None

    def totals(self) -> list[Total]:
        """By what became of the milk, then by its type: cow and buffalo are paid apart."""
        groups: defaultdict[tuple[str, str | None], list[Record]] = defaultdict(list)
        for delivery in self.deliveries:
            if not delivery.cancellation:
                groups[delivery.standing, delivery.record.milk].append(delivery.record)
        order = sorted(groups, key=lambda key: (STANDINGS.index(key[0]), key[1] or ""))
        return [_total(*key, groups[key]) for key in order]


def find_delivery(journal: Journal, delivery_id: str) -> Delivery | None:
    return next(iter(_combine(journal.find(delivery=delivery_id))), None)


def shift_start(journal: Journal, before_seq: int | None = None) -> int:
    """The sequence number after which a shift's entries come."""
    ends = journal.find(kind="shift", before_seq=before_seq, newest_first=True, limit=1)
    return next((end.seq for end in ends), 0)


def read_shift(journal: Journal, end: Stamped | None = None) -> Shift:
    before_seq = end.seq if end else None
    entries = journal.find(after_seq=shift_start(journal, before_seq), before_seq=before_seq)
    return Shift(_combine(entries), end)


def _combine(entries: Iterable[Stamped]) -> list[Delivery]:
    found: dict[str, Delivery] = {}
    for stamped in entries:
        entry = stamped.entry
        if isinstance(entry, Record) and entry.purpose == "delivery" and entry.delivery:
            if entry.delivery not in found:
                found[entry.delivery] = Delivery(entry.delivery, stamped.time, entry, stamped.seq)
            found[entry.delivery]._add_test(entry, stamped.seq)
        elif isinstance(entry, Override) and entry.delivery in found:
            found[entry.delivery].override = entry
        elif isinstance(entry, Cancellation) and entry.delivery in found:
            found[entry.delivery].cancellation = entry
        elif isinstance(entry, Event) and entry.name == "analyser" and entry.delivery in found:
            found[entry.delivery].record.analyser = entry.details["values"]
    return list(found.values())


def _total(standing: str, milk: str | None, records: Sequence[Record]) -> Total:
    weighed = [(r.quantity_kg, r.findings) for r in records if r.quantity_kg]
    means = {}
    for name in COMPOSITION:
        known = [(kg, float(found[name].value)) for kg, found in weighed if name in found]
        if known:
            means[name] = sum(kg * value for kg, value in known) / sum(kg for kg, _ in known)
    quantity_kg = sum(kg for kg, _ in weighed)
    return Total(standing, milk, len(records), len(records) - len(weighed), quantity_kg, means)
