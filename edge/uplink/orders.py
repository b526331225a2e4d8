"""Which commands a unit obeys: those signed by its fleet, for it, in time, and each only once."""

import time
from typing import NamedTuple

import msgspec

from edge.core.clock import Clock
from edge.core.commands import Command, SignedCommand
from edge.core.errors import InputError
from edge.core.messages import Report, State
from edge.store.installed import Selection
from edge.store.journal import Journal
from edge.uplink.credentials import Credentials

_LOG = "uplink.commands"


class Order(NamedTuple):
    """A command that passed every check."""

    command: Command
    digest: str

    def report(self, state: State, reason: str = "") -> Report:
        return Report(self.command.id, self.digest, state, reason)


class Logged(msgspec.Struct):
    """`before` is what was installed when the command began."""

    report: Report
    expires: float
    before: Selection | None


class _Log(msgspec.Struct):
    newest_issued: float = 0.0
    commands: dict[str, Logged] = {}


class Orders:
    """The check on a command, and the durable log of those that were begun."""

    def __init__(self, unit: str, journal: Journal, clock: Clock, trust: Credentials) -> None:
        self._unit, self._journal, self._clock, self._trust = unit, journal, clock, trust
        self._log = journal.recall(_LOG, _Log, _Log())
        self._hub_ahead_s: float | None = None

    def hear_time(self, hub_time: float) -> None:
        self._hub_ahead_s = hub_time - time.monotonic()

    def logged(self, digest: str) -> Logged | None:
        return self._log.commands.get(digest)

    def check(self, signed: SignedCommand) -> Order:
        """Raise `InputError`, with the reason, unless the command is to be obeyed."""
        if not self.logged(signed.digest):  # one that was begun may have changed the key
            self._check_signature(signed)
        try:
            command = msgspec.json.decode(signed.command, type=Command)
        except msgspec.DecodeError as error:
            raise InputError(f"this version does not know the command: {error}") from error
        if command.unit != self._unit:
            raise InputError(f"it was signed for another unit, {command.unit}")
        # A card that was restored or replaced has forgotten what it carried out.
        if command.journal not in (None, self._journal.id):
            raise InputError(
                "replayed, or signed before the unit's card was restored or replaced; "
                "give the command again if it is still wanted"
            )
        if any(old.report.command == command.id for old in self._finished()):
            raise InputError("replayed: a command with this id was already carried out")
        order = Order(command, signed.digest)
        self.check_time(order)
        return order

    def check_time(self, order: Order) -> None:
        """A clock that was never set may be days out, so the hub's stands in for it. Whatever
        either says, the time is not before that of the newest command."""
        now = self._clock.time()
        if self._hub_ahead_s is not None and not self._clock.synced():
            now = time.monotonic() + self._hub_ahead_s
        if max(now, self._log.newest_issued) > order.command.expires:
            raise InputError("expired: the command reached the unit after its expiry")

    def record(self, order: Order, report: Report, before: Selection | None = None) -> None:
        newest = max(self._log.newest_issued, order.command.issued)
        kept = {key: old for key, old in self._log.commands.items() if old.expires >= newest}
        log = _Log(newest, kept | {order.digest: Logged(report, order.command.expires, before)})
        self._journal.remember(_LOG, log)
        self._log = log

    def _check_signature(self, signed: SignedCommand) -> None:
        from edge.core.signing import is_signed_by

        if (key := self._trust.fleet_key()) is None:
            raise InputError("this unit is not enrolled: it has no fleet key")
        if not signed.signature:
            raise InputError("unsigned: a command needs the fleet's signature")
        if not is_signed_by(key, signed.signature, signed.command.encode()):
            raise InputError("altered, or signed with a key that is not this fleet's")

    def _finished(self) -> list[Logged]:
        return [old for old in self._log.commands.values() if old.report.state != "running"]
