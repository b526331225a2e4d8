"""Shifts and their totals. A shift is whatever lies between two `ShiftEnd` entries."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from edge.core.record import Stamped
from edge.store.deliveries import STANDINGS, Delivery, deliveries_in, find_delivery
from edge.store.journal import Journal

COMPOSITION = ("fat_pct", "snf_pct", "protein_pct")


@dataclass(frozen=True)
class Total:
    """`means` are weighted by quantity, over the deliveries that were weighed and measured."""

    standing: str
    milk: str | None
    count: int
    unweighed: int
    quantity_kg: float
    means: dict[str, float]


class Summary(NamedTuple):
    """`times` are those of the first and the last delivery, if there are any."""

    deliveries: int
    times: tuple[float, ...]
    simulated: bool
    totals: list[Total]


class _Share(NamedTuple):
    time: float
    standing: str
    milk: str | None
    quantity_kg: float | None
    composition: tuple[float | None, ...]
    simulated: bool


class Shift:
    """The shift that follows entry `start`. Safe in any thread.

    It reads each entry once, so it stays quick where nobody has ended a shift for a year.
    """

    def __init__(self, journal: Journal, start: int) -> None:
        self._journal, self.start = journal, start
        self._read_to = start
        self._shares: dict[str, _Share] = {}
        self._lock = threading.Lock()

    def end(self) -> Stamped | None:
        """The entry that closed it; the present shift has none."""
        return _end_after(self._journal, self.start)

    def entries(self) -> Iterator[Stamped]:
        return self._entries(self.start, self._journal.last_seq)

    def summary(self) -> Summary:
        """Totals go by what became of the milk, then by type: cow and buffalo are paid apart."""
        shares = list(self._caught_up().values())
        groups: defaultdict[tuple[str, str | None], list[_Share]] = defaultdict(list)
        for share in shares:
            if share.standing != "cancelled":
                groups[share.standing, share.milk].append(share)
        order = sorted(groups, key=lambda key: (STANDINGS.index(key[0]), key[1] or ""))
        return Summary(
            len(shares),
            (shares[0].time, shares[-1].time) if shares else (),
            any(share.simulated for share in shares),
            [_total(*key, groups[key]) for key in order],
        )

    def newest(self, count: int, skip: int = 0) -> list[Delivery]:
        ids = islice(reversed(self._caught_up()), skip, skip + count)
        return [delivery for each in ids if (delivery := find_delivery(self._journal, each))]

    def _entries(self, after_seq: int, last_seq: int) -> Iterator[Stamped]:
        """Its own, then later overrides: held milk is settled when the laboratory answers."""
        own = min(last_seq, end.seq) if (end := self.end()) else last_seq
        yield from self._journal.find(after_seq=after_seq, before_seq=own + 1)
        yield from self._journal.find(kind="override", after_seq=max(after_seq, own))

    def _caught_up(self) -> dict[str, _Share]:
        with self._lock:
            last_seq = self._journal.last_seq
            entries = self._entries(self._read_to, last_seq)
            for delivery in deliveries_in(self._journal, entries, self._shares):
                self._shares[delivery.id] = _share(delivery)
            self._read_to = last_seq
            return self._shares.copy()


def shift_start(journal: Journal, before_seq: int | None = None) -> int:
    """The sequence number after which a shift's entries come."""
    ends = journal.find(kind="shift", before_seq=before_seq, newest_first=True, limit=1)
    return next((end.seq for end in ends), 0)


def shifts_during(journal: Journal, since: float, until: float) -> Iterator[Stamped]:
    """The entries of each shift that touches these times, since a correction may come after
    midnight, and then the overrides, which may come days later.

    The shifts need not be neighbours, since the clock may have jumped.
    """
    last = 0
    for stamped in journal.find(since=since, until=until):
        if stamped.seq > last + 1:
            for rest in _rest_of_shift(journal, last, stamped.seq):
                yield rest
                last = rest.seq
            start = max(last, shift_start(journal, stamped.seq))
            yield from journal.find(after_seq=start, before_seq=stamped.seq)
        yield stamped
        last = stamped.seq
    yield from _rest_of_shift(journal, last, journal.last_seq + 1)
    yield from journal.find(kind="override")


def _rest_of_shift(journal: Journal, seq: int, before_seq: int) -> Iterator[Stamped]:
    if seq:
        end = _end_after(journal, seq)
        yield from journal.find(
            after_seq=seq, before_seq=min(before_seq, end.seq) if end else before_seq
        )


def _end_after(journal: Journal, seq: int) -> Stamped | None:
    return next(journal.find(kind="shift", after_seq=seq, limit=1), None)


def _share(delivery: Delivery) -> _Share:
    record, found = delivery.record, delivery.record.findings
    composition = tuple(float(found[name].value) if name in found else None for name in COMPOSITION)
    return _Share(
        delivery.time,
        delivery.standing,
        record.milk,
        record.quantity_kg,
        composition,
        record.simulated,
    )


def _total(standing: str, milk: str | None, shares: Sequence[_Share]) -> Total:
    weighed = [share for share in shares if share.quantity_kg]
    kgs = [share.quantity_kg or 0.0 for share in weighed]
    means = {}
    for place, name in enumerate(COMPOSITION):
        weighted = known_kg = 0.0
        for kg, share in zip(kgs, weighed, strict=True):
            if (value := share.composition[place]) is not None:
                weighted += kg * value
                known_kg += kg
        if known_kg:
            means[name] = weighted / known_kg
    return Total(standing, milk, len(shares), len(shares) - len(weighed), sum(kgs), means)
