"""Which journal entries go out next: the new ones, then those that the hub asks for again."""

import contextlib
import time
from functools import partial

from edge.core.errors import DeviceError
from edge.core.messages import Receipt, entry_message
from edge.core.record import Stamped
from edge.store.journal import Journal
from edge.uplink.link import Link
from edge.uplink.readings import Readings

_MARKS = "uplink.marks"
_SAVE_EVERY = 500  # entries of a backlog; a crash sends at most this many twice
_DENIED_PAUSE_S = 30.0


class Outbox:
    """The broker has acknowledged every entry up to `sent`, and the hub has stored every entry
    up to `confirmed`. It asked in vain for the ranges in `lost`, which went with a damaged card.
    `readings` is told of each entry before it is published."""

    def __init__(self, unit: str, journal: Journal, readings: Readings) -> None:
        self._unit, self._journal, self._readings = unit, journal, readings
        self._saved = journal.recall(_MARKS, tuple[str, int, int], ("", 0, 0))
        self._id, self.sent, self.confirmed = self._saved
        self.lost: list[tuple[int, int]] = []
        self.restart()

    def restart(self) -> None:
        """Forget what was under way on the last connection."""
        self._rewind()
        self._published = self.sent
        self._again: list[tuple[int, int]] = []
        self._under_way = 0
        self._retry_at = 0.0
        self.denial: str | None = None

    @property
    def backlog(self) -> int:
        return max(0, self._journal.last_seq - self.sent)

    @property
    def idle(self) -> bool:
        return not (self.backlog or self._again or self._under_way)

    def backlog_age_s(self, now: float) -> float:
        oldest = self._journal.after(self.sent, 1)
        return max(0.0, now - oldest[0].time) if oldest else 0.0

    def send(self, link: Link) -> None:
        """Publish as much as the link has room for."""
        if self._id != self._journal.id:
            if self._under_way:
                return
            self.restart()
        if self.idle or self.sent - self._saved[1] >= _SAVE_EVERY:
            self.save()
        if self.denial is not None:
            if self._under_way or time.monotonic() < self._retry_at:
                return
            self._published = self.sent
        room = link.room if self.denial is None else 1
        if room and self._published < self._journal.last_seq:
            for stamped in self._journal.after(self._published, room):
                self._readings.consider(stamped)
                self._publish(link, stamped, self._published)
                self._published = stamped.seq
        elif room and self._again:
            first, last = self._again.pop()
            found = self._journal.find(after_seq=first - 1, before_seq=last + 1, limit=room)
            for stamped in found:
                self._readings.doubt(stamped)
                self._publish(link, stamped, None)
                first = stamped.seq + 1
            if self._holds(first, last):
                self._again.append((first, last))

    def take(self, receipt: Receipt) -> None:
        """Note what the hub has, and queue what it lacks unless that may still be on its way."""
        self.confirmed = min(receipt.confirmed, self.sent)
        within = ((first, min(last, self.sent)) for first, last in receipt.missing)
        asked = [(first, last) for first, last in within if first <= last]
        self.lost = [gap for gap in {*asked, *self.lost} if not self._holds(*gap)]
        if not self._again:
            self._again = sorted(set(asked) - set(self.lost), reverse=True)

    def save(self) -> None:
        if (marks := (self._id, self.sent, self.confirmed)) != self._saved:
            self._saved = marks
            with contextlib.suppress(DeviceError):  # a full disk must not stop the news of it
                self._journal.remember(_MARKS, marks)

    def _holds(self, first: int, last: int) -> bool:
        return any(self._journal.find(after_seq=first - 1, before_seq=last + 1, limit=1))

    def _rewind(self) -> None:
        """A journal that was rebuilt after damage may use its last numbers again."""
        spans = self._journal.spans()
        end = next((span.last for span in spans if span.journal == self._id), spans[-1].first - 1)
        self.sent, self.confirmed = min(self.sent, end), min(self.confirmed, end)
        self._id = spans[-1].journal

    def _publish(self, link: Link, stamped: Stamped, follows: int | None) -> None:
        topic, payload = entry_message(self._unit, stamped)
        self._under_way += 1
        link.publish(topic, payload, then=partial(self._acknowledged, topic, stamped.seq, follows))

    def _acknowledged(self, topic: str, seq: int, follows: int | None, denial: str | None) -> None:
        self._under_way -= 1
        if denial is not None:
            self.denial = f"the broker denied a publish to {topic} ({denial})"
            self._retry_at = time.monotonic() + _DENIED_PAUSE_S
        elif follows == self.sent:
            self.sent, self.denial = seq, None
        elif not self.backlog:
            self.denial = None
