"""Deliveries, as the journal's tests and corrections add up to them."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from edge.core.record import Cancellation, Event, Override, Record, Stamped
from edge.store.journal import Journal

STANDINGS = ("accept", "measured", "hold", "reject", "untested")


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
        return outcome(self.record, self.decision)

    @property
    def decision(self) -> Override | Cancellation | None:
        return self.cancellation or self.override

    def _add_test(self, record: Record, seq: int) -> None:
        self.tests += "untested" not in record.causes
        if record.verdict != "invalid":
            # An override answered the verdict that this one replaces.
            self.record, self.seq, self.spoilt, self.override = record, seq, None, None
        elif self.record.verdict == "invalid":
            self.record, self.seq = record, seq
        else:
            self.spoilt = record


def outcome(record: Record, decision: Override | Cancellation | None) -> str:
    """What became of the milk: one of `STANDINGS`, or "cancelled"."""
    if isinstance(decision, Cancellation):
        return "cancelled"
    action = decision.action if decision else record.action
    if action in ("accept", "hold", "reject"):
        return action
    return "measured" if record.verdict == "measured" else "untested"


def find_delivery(journal: Journal, delivery_id: str) -> Delivery | None:
    delivery = None
    for stamped in journal.find(delivery=delivery_id):
        entry = stamped.entry
        if delivery is None:
            delivery = _begun(stamped)
        elif isinstance(entry, Record):
            delivery._add_test(entry, stamped.seq)
        elif isinstance(entry, Override):
            delivery.override = entry
        elif isinstance(entry, Cancellation):
            delivery.cancellation = entry
        elif isinstance(entry, Event) and entry.name == "analyser":
            delivery.record.analyser = entry.details["values"]
    return delivery


def newest_delivery(
    journal: Journal, after_seq: int, supplier: str | None = None
) -> Delivery | None:
    """The one that was tested last."""
    for test in journal.find(
        purpose="delivery", supplier=supplier, after_seq=after_seq, newest_first=True, limit=1
    ):
        if isinstance(test.entry, Record):
            return find_delivery(journal, test.entry.delivery or "")
    return None


def deliveries_in(
    journal: Journal, entries: Iterable[Stamped], known: Container[str]
) -> Iterator[Delivery]:
    """Each delivery as it begins, and afresh at each later entry if it is `known` by then.

    So a caller keeps only what it needs of each, by id, and no records pile up in memory.
    """
    for stamped in entries:
        delivery_id = getattr(stamped.entry, "delivery", None) or ""
        delivery = find_delivery(journal, delivery_id) if delivery_id in known else _begun(stamped)
        if delivery:
            yield delivery


def _begun(stamped: Stamped) -> Delivery | None:
    record = stamped.entry
    if not (isinstance(record, Record) and record.purpose == "delivery" and record.delivery):
        return None
    tests = int("untested" not in record.causes)
    return Delivery(record.delivery, stamped.time, record, stamped.seq, tests)
