"""Writing to the journal on a card that may fill, fail or turn read-only; and the alerts."""

import shutil
from contextlib import suppress
from pathlib import Path

from edge.core.clock import Clock
from edge.core.record import Alert, Entry, Stamped
from edge.core.wording import _
from edge.instruments.device import Heartbeat
from edge.store.journal import FILE, Journal
from edge.store.salvage import salvage
from edge.store.schema import StorageError
from edge.unit.status import Board

_ALERTS = "alerts"
_PRUNED_AT_ONCE = 8
_MOST_PRUNINGS = 50  # at one time, so that the operator is not kept waiting


class Recorder:
    """For the loop's thread. An alert that cannot be stored is shown, and stored when it can be."""

    def __init__(self, data_dir: Path, clock: Clock, board: Board, reserve_mb: int) -> None:
        self._folder, self._board, self._reserve = data_dir, board, reserve_mb * 2**20
        self._fault: StorageError | None = None
        self._unwritten: list[Alert] = []
        path, aside = data_dir / FILE, None
        try:
            self.journal = Journal(path, clock)
        except StorageError as error:
            if error.code == "journal-damaged":
                aside = salvage(path)
            elif path.exists():
                self._fault = error
            else:
                raise
            self.journal = Journal(path, clock, read_only=self._fault is not None)
        with suppress(StorageError):
            board.show(alerts=self.journal.recall(_ALERTS, dict[str, str], {}))
        self._tell_of_salvage(aside)

    def store(self, entry: Entry, raw: bytes = b"") -> Stamped:
        """Raise `StorageError` if the entry cannot be stored even after making room."""
        try:
            try:
                return self.journal.append(entry, raw)
            except StorageError as error:
                if error.code != "disk-full" or not self._make_room(len(raw), full=True):
                    raise
                return self.journal.append(entry, raw)
        except StorageError as error:
            # A journal that could not be opened again says only that it is closed.
            self._fault = self._fault or error
            raise StorageError(self._fault.code, str(self._fault)) from error

    def alert(self, code: str, message: str) -> None:
        """Raise an alert. One that is already up is not journalled again."""
        alerts = self._board.status.alerts
        self._board.show(alerts=alerts | {code: message})
        if code not in alerts:
            self._unwritten.append(Alert(code, message))
            self._flush()

    def clear(self, code: str) -> None:
        alerts = dict(self._board.status.alerts)
        if code in alerts:
            self._unwritten.append(Alert(code, alerts.pop(code), cleared=True))
            self._board.show(alerts=alerts)
            self._flush()

    def require_sound(self) -> None:
        """Raise the `StorageError` of an earlier write, or of damage that a reader met."""
        if self.journal.damaged:
            raise StorageError(
                "journal-damaged", _("The journal is damaged, and is being rebuilt.")
            )
        if self._fault:
            raise self._fault

    def mend(self, heartbeat: Heartbeat) -> None:
        """Raise `StorageError` unless the journal can be written again."""
        if self._fault or self.journal.damaged:
            aside = self.journal.mend(heartbeat)
            self._fault = None
            self._flush()
            self._tell_of_salvage(aside)
            self.require_sound()

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free

    def tidy(self) -> None:
        """Prune raw readings if the disk demands it, and say so if that is not enough."""
        self._make_room(self._reserve, full=False)
        if self._room() >= self._reserve:
            self.clear("disk-low")
        else:
            text = _("The disk is nearly full. Old raw readings are dropped; records never are.")
            self.alert("disk-low", text)

    def _make_room(self, wanted: int, *, full: bool) -> bool:
        """Readings that the hub lacks go only once half of the room is gone, or all of it."""
        pruned = False
        for _attempt in range(_MOST_PRUNINGS):
            room = self.journal.spare_bytes() if full else self._room()
            if room > wanted and (pruned or not full):
                break
            confirmed_only = not full and room >= wanted / 2
            if not self.journal.prune_raw(_PRUNED_AT_ONCE, confirmed_only=confirmed_only):
                break
            pruned = True
        return pruned

    def _room(self) -> int:
        return self.free_bytes() + self.journal.spare_bytes()

    def _flush(self) -> None:
        try:
            while self._unwritten:
                self.store(self._unwritten[0])
                del self._unwritten[0]
            self.journal.remember(_ALERTS, self._board.status.alerts)
        except StorageError as error:
            self._fault = self._fault or error

    def _tell_of_salvage(self, aside: Path | None) -> None:
        if aside:
            text = _(
                "The journal was damaged. {count} entries were saved, and the old file is kept as "
                "{name}. Back up the unit, replace the card, then remove that file."
            )
            self.alert("journal-salvaged", text.format(count=self.journal.count(), name=aside.name))
        elif not any(self._folder.glob(f"damaged-*-{FILE}")):
            self.clear("journal-salvaged")
