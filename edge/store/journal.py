"""The journal: everything that a unit has recorded, in order, with the raw readings."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar

import msgspec

from edge.core.clock import Clock
from edge.core.reading import Reading
from edge.core.record import Entry, Purpose, Record, Stamped
from edge.instruments.device import Heartbeat, no_heartbeat
from edge.store.raw import unpack_readings
from edge.store.salvage import salvage
from edge.store.schema import KEYS, StorageError, connect, migrate, named_faults

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

FILE = "journal.sqlite"
_PAGE = 500
_BULKY_BYTES = 2**18
_LOG_PAGES, _BULKY_LOG_PAGES = 1000, 16_000  # at which a commit also folds the log into the file
_COLUMNS = "seq, journal, time, boot, uptime_s, synced, body"
_BOARD_SERIAL = Path("/proc/device-tree/serial-number")
_decode = msgspec.json.Decoder(Entry).decode

# Raw readings are pruned in this order. The last rank is for work that cannot be repeated.
_CONFIRMED, _UNCONFIRMED, _PRECIOUS = range(3)


class Span(NamedTuple):
    """The entries written under one journal id. It is empty when `last` is below `first`."""

    journal: str
    first: int
    last: int


class Filters(TypedDict, total=False):
    """What to find. `None` is no condition; `since` and `until` are Unix seconds."""

    kind: str | None
    purpose: Purpose | None
    supplier: str | None
    delivery: str | None
    sample: str | None
    case: str | None
    name: str | None
    since: float | None
    until: float | None
    after_seq: int | None
    before_seq: int | None


_CONDITIONS = {
    **{key: f'"{key}" = ?' for key in KEYS},
    "since": "time >= ?",
    "until": "time < ?",
    "after_seq": "seq > ?",
    "before_seq": "seq < ?",
}


class Journal:
    """Safe in any thread. A failing disk raises `StorageError`.

    Sequence numbers never restart. A file that finds itself copied, or its card in another
    board, goes on under a new `id`, so that no id and number ever name two entries.
    """

    def __init__(self, path: Path, clock: Clock | None = None, *, read_only: bool = False) -> None:
        self.path = path
        self.damaged = False  # whichever thread met the damage
        self._clock = clock or Clock()
        self._listeners: list[Callable[[Stamped], None]] = []
        self._write_lock = threading.RLock()
        self._bulky = False
        self._open(read_only=read_only)

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._write_lock:
            while self._readers:
                self._readers.pop().close()
            self._db.close()
            self._writable = False

    def mend(self, heartbeat: Heartbeat = no_heartbeat) -> Path | None:
        """Make the file writable again if need be. Say where a damaged one was put aside."""
        aside = None
        with self._write_lock:
            if self.damaged or not self._writable:
                self.close()
                aside = salvage(self.path, heartbeat) if self.damaged else None
                self.damaged = False
                self._open(read_only=False)
        return aside

    def append(self, entry: Entry, raw: bytes = b"") -> Stamped:
        """Store an entry with its packed readings. It survives a power cut once this returns."""
        clock = self._clock
        keys = [entry.__struct_config__.tag, *(getattr(entry, key, None) for key in KEYS[1:])]
        with self._write_lock:
            stamp = (
                self.last_seq + 1,
                self.id,
                round(clock.time(), 3),
                clock.boot,
                round(clock.monotonic(), 3),
                clock.synced(),
            )
            row = (*stamp, msgspec.json.encode(entry), *keys)
            self._bulky = len(raw) > _BULKY_BYTES
            with self._writing(_BULKY_LOG_PAGES if self._bulky else _LOG_PAGES) as db:
                db.execute(f"INSERT INTO entries VALUES ({', '.join('?' * len(row))})", row)
                if raw:
                    db.execute("INSERT INTO raw VALUES (?, ?)", (stamp[0], raw))
                    db.execute("INSERT INTO raw_ranks VALUES (?, ?)", (stamp[0], _rank(entry)))
            self.last_seq += 1
        stamped = Stamped(*stamp, entry)
        for listener in self._listeners:
            listener(stamped)
        return stamped

    def settle(self) -> None:
        """Fold the last entry's pictures from the log into the file, once no verdict waits."""
        if self._bulky:
            self._bulky = False
            # They are safe in the log, and a disk that has failed is named by the next entry.
            with suppress(StorageError), self._writing() as db:
                db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def on_append(self, listener: Callable[[Stamped], None]) -> None:
        """Call `listener`, which must be quick, after each entry is stored."""
        self._listeners.append(listener)

    def spans(self) -> list[Span]:
        rows = self._rows("SELECT journal, first FROM spans ORDER BY first")
        lasts = [first - 1 for _, first in rows[1:]] + [self.last_seq]
        return [
            Span(journal, first, last) for (journal, first), last in zip(rows, lasts, strict=True)
        ]

    def fork(self) -> None:
        """Go on under a new id, because another copy of this file may have gone on too."""
        fresh = os.urandom(4).hex()
        with self._write_lock:
            with self._writing() as db:
                db.execute("REPLACE INTO spans VALUES (?, ?)", (self.last_seq + 1, fresh))
                _remember(db, "home", self._home())
            self.id = fresh

    def get(self, seq: int) -> Stamped | None:
        return next(self.find(after_seq=seq - 1, before_seq=seq + 1), None)

    def after(self, seq: int, limit: int = _PAGE) -> list[Stamped]:
        return list(self.find(after_seq=seq, limit=limit))

    def find(
        self, *, limit: int | None = None, newest_first: bool = False, **filters: "Unpack[Filters]"
    ) -> Iterator[Stamped]:
        """The entries that fit, in order. They are read a page at a time."""
        bounds = self._bounded(filters)
        left = self.last_seq if limit is None else limit
        page = 16
        while left > 0:
            where, values = _where(bounds)
            order = "DESC" if newest_first else "ASC"
            size = min(page, left)
            rows = self._rows(
                f"SELECT {_COLUMNS} {where} ORDER BY seq {order} LIMIT {size}", values
            )
            with self._faults():
                found = [
                    Stamped(seq, journal, time, boot, uptime_s, bool(synced), _decode(body))
                    for seq, journal, time, boot, uptime_s, synced, body in rows
                ]
            yield from found
            if len(rows) < size:
                return
            bounds["before_seq" if newest_first else "after_seq"] = rows[-1][0]
            left, page = left - size, _PAGE

    def count(self, **filters: "Unpack[Filters]") -> int:
        where, values = _where(self._bounded(filters))
        return int(self._rows(f"SELECT count(*) {where}", values)[0][0])

    def raw(self, seq: int) -> bytes | None:
        """An entry's packed readings, or `None` if it had none or they were pruned."""
        rows = self._rows("SELECT readings FROM raw WHERE seq = ?", [seq])
        return rows[0][0] if rows else None

    def readings(self, seq: int) -> list[Reading]:
        return unpack_readings(raw) if (raw := self.raw(seq)) else []

    def confirm_raw(self, seqs: Iterable[int]) -> None:
        """Note that the hub has these readings, which makes them the first to be pruned."""
        with self._writing() as db:
            db.executemany(
                f"UPDATE raw_ranks SET rank = {_CONFIRMED} WHERE seq = ? AND rank = {_UNCONFIRMED}",
                ((seq,) for seq in seqs),
            )

    def prune_raw(self, count: int, *, confirmed_only: bool) -> int:
        """Drop the readings of up to `count` entries, and say of how many. Never a record.

        Confirmed ones go first, then the oldest. Only those of routine deliveries are dropped.
        """
        worst = _CONFIRMED if confirmed_only else _UNCONFIRMED
        oldest = "SELECT seq FROM raw_ranks WHERE rank <= ? ORDER BY rank, seq LIMIT ?"
        with self._writing() as db:
            # Zeroing the freed pages would need as much room as they hold.
            db.execute("PRAGMA secure_delete = FAST")
            db.execute(f"DELETE FROM raw WHERE seq IN ({oldest})", (worst, count))
            return db.execute(
                f"DELETE FROM raw_ranks WHERE seq IN ({oldest})", (worst, count)
            ).rowcount

    def spare_bytes(self) -> int:
        """Room inside the file, left by pruning, that new entries will use."""
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return int(self._rows(query)[0][0])

    def recall(self, key: str, schema: type[T], default: T) -> T:
        rows = self._rows("SELECT value FROM state WHERE key = ?", [key])
        try:
            return msgspec.json.decode(rows[0][0], type=schema) if rows else default
        except (msgspec.DecodeError, UnicodeDecodeError):
            # Rebuilding the journal would keep the value, not knowing its schema.
            with suppress(StorageError), self._writing() as db:
                db.execute("DELETE FROM state WHERE key = ?", [key])
            self.damaged = True
            return default

    def remember(self, key: str, value: object) -> None:
        """Keep a small value, durably."""
        with self._writing() as db:
            _remember(db, key, value)

    def _open(self, *, read_only: bool) -> None:
        self._readers: list[sqlite3.Connection] = []
        with self._faults():
            if self.path.exists() and not self.path.stat().st_size:  # SQLite would start afresh
                raise sqlite3.DatabaseError("the file is empty")
            self._db = connect(self.path, read_only=read_only)
        try:
            with self._faults():
                migrate(self._db, self.path)
            self.last_seq: int = self._rows("SELECT coalesce(max(seq), 0) FROM entries")[0][0]
            if not read_only and self.recall("home", str, "") != self._home():
                self.fork()
            self.id = self.spans()[-1].journal
            self._writable = not read_only
        except BaseException:
            self.close()
            raise

    def _bounded(self, filters: Filters) -> dict[str, Any]:
        """The conditions, with a span of time narrowed to the sequence numbers within it."""
        bounds: dict[str, Any] = {k: v for k, v in filters.items() if v is not None}
        if times := [key for key in ("since", "until") if key in bounds]:
            within = " AND ".join(_CONDITIONS[key] for key in times)
            query = f"SELECT min(seq), max(seq) FROM entries INDEXED BY by_time WHERE {within}"
            first, last = self._rows(query, [bounds[key] for key in times])[0]
            bounds["after_seq"] = max(bounds.get("after_seq", 0), (first or 1) - 1)
            bounds["before_seq"] = min(bounds.get("before_seq", self.last_seq + 1), (last or 0) + 1)
        return bounds

    def _home(self) -> str:
        board = _BOARD_SERIAL.read_bytes().hex() if _BOARD_SERIAL.exists() else ""
        return f"{board}:{self.path.stat().st_ino}"

    def _rows(self, query: str, values: Iterable[object] = ()) -> list[Any]:
        """Readers borrow a connection, so that none waits for a commit or delays one."""
        pool = self._readers
        with self._faults():
            try:
                db = pool.pop()
            except IndexError:
                db = connect(self.path, read_only=True)
            try:
                return db.execute(query, tuple(values)).fetchall()
            finally:
                pool.append(db)

    @contextmanager
    def _writing(self, log_pages: int = _LOG_PAGES) -> Iterator[sqlite3.Connection]:
        with self._write_lock, self._faults(), self._db as db:
            db.execute(f"PRAGMA wal_autocheckpoint = {log_pages}")
            yield db

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with named_faults(self.path):
                yield
        except StorageError as error:
            self.damaged |= error.code == "journal-damaged"
            raise


def _remember(db: sqlite3.Connection, key: str, value: object) -> None:
    db.execute("REPLACE INTO state VALUES (?, ?)", (key, msgspec.json.encode(value)))


def _rank(entry: Entry) -> int:
    routine = isinstance(entry, Record) and entry.purpose == "delivery" and not entry.audit
    return _UNCONFIRMED if routine else _PRECIOUS


def _where(bounds: dict[str, Any]) -> tuple[str, list[object]]:
    """SQLite keeps no statistics here, so it is told which index narrows the search most."""
    narrowest = ("delivery", "sample", "case", "supplier", "name", "purpose", "kind")
    index = next((f"INDEXED BY by_{key}" for key in narrowest if key in bounds), "NOT INDEXED")
    conditions = " AND ".join(_CONDITIONS[key] for key in bounds) or "1"
    return f"FROM entries {index} WHERE {conditions}", list(bounds.values())
