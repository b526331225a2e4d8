"""Raw readings on their way to the hub: in pieces, after the entries, confirmed separately."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator

from edge.core.errors import DeviceError
from edge.core.messages import PIECE_BYTES, ReadingPiece, Receipt, topic
from edge.core.record import Record, Stamped
from edge.store.journal import Journal
from edge.unit.uplink_config import Policy
from edge.uplink.link import Link

_WANTED = "uplink.readings"
_MOST_WANTED = 5000  # where no hub ever confirms, the oldest are forgotten
_ASKED_AT_ONCE = 200
_PIECES_UNDER_WAY = 2  # so that a photograph never holds up a verdict on a slow link


def is_wanted(stamped: Stamped, policy: Policy) -> bool:
    record = stamped.entry
    if not isinstance(record, Record) or policy == "none":
        return False
    for_laboratory = record.audit or record.purpose == "calibration" or record.verdict == "refer"
    return for_laboratory or policy == "all"


def pieces_of(stamped: Stamped, raw: bytes, start: int) -> Iterator[ReadingPiece]:
    sha256 = hashlib.sha256(raw).hexdigest()
    for offset in range(start, len(raw), PIECE_BYTES):
        data = raw[offset : offset + PIECE_BYTES]
        yield ReadingPiece(sha256, offset, data, stamped.journal, stamped.seq, len(raw))


class Readings:
    """`_wanted` gives, by seq, the byte to send from, or `None` once all has been sent."""

    def __init__(self, unit: str, journal: Journal, policy: Policy) -> None:
        self._topic, self._journal, self._policy = topic(unit, "reading"), journal, policy
        self._wanted = journal.recall(_WANTED, dict[int, int | None], {})
        self._changed = False
        self.restart()

    def restart(self) -> None:
        """Forget what was under way on the last connection."""
        self._pieces = self._all_pieces()
        self._under_way = 0
        self.idle = False

    def consider(self, stamped: Stamped) -> None:
        if is_wanted(stamped, self._policy):
            self.want([stamped.seq])

    def doubt(self, stamped: Stamped) -> None:
        """A hub that lacks an entry may lack its readings too. Its next receipt will say."""
        if is_wanted(stamped, self._policy) and stamped.seq not in self._wanted:
            self.want([stamped.seq], start=None)

    def want(self, seqs: Iterable[int], start: int | None = 0) -> None:
        self._wanted.update(dict.fromkeys(seqs, start))
        while len(self._wanted) > _MOST_WANTED:
            del self._wanted[next(iter(self._wanted))]
        self._changed, self.idle = True, False

    def unconfirmed(self) -> list[int]:
        return [seq for seq, offset in self._wanted.items() if offset is None][:_ASKED_AT_ONCE]

    def send(self, link: Link) -> None:
        while not self.idle and link.room and self._under_way < _PIECES_UNDER_WAY:
            if (piece := next(self._pieces, None)) is None:
                self._pieces = self._all_pieces()
                if all(offset is None for offset in self._wanted.values()):
                    self.idle = not self._under_way
                    return
            else:
                self._under_way += 1
                link.publish(self._topic, piece, then=self._acknowledged)

    def take(self, receipt: Receipt) -> None:
        if stored := [seq for seq in receipt.readings if seq in self._wanted]:
            with contextlib.suppress(DeviceError):
                self._journal.confirm_raw(stored)
            for seq in stored:
                del self._wanted[seq]
            self._changed = True
        if self.idle:
            for seq in receipt.partial.keys() & self._wanted.keys():
                self._wanted[seq], self.idle = receipt.partial[seq], False

    def save(self) -> None:
        if self._changed:
            self._changed = False
            with contextlib.suppress(DeviceError):
                self._journal.remember(_WANTED, self._wanted)

    def _all_pieces(self) -> Iterator[ReadingPiece]:
        """A reading counts as sent from its first piece on: after a break, the hub's next
        receipt says where to go on from."""
        for seq, start in list(self._wanted.items()):
            if start is None or seq not in self._wanted:
                continue
            stamped, raw = self._journal.get(seq), self._journal.raw(seq)
            self._changed = True
            if stamped is None or raw is None:
                del self._wanted[seq]
                continue
            self._wanted[seq] = None
            yield from pieces_of(stamped, raw, start)

    def _acknowledged(self, _denial: str | None) -> None:
        self._under_way -= 1
