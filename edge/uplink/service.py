"""The uplink's thread: it keeps a connection to the broker, and the journal flowing over it."""

import contextlib
import logging
import os
import random
import socket
import threading
import time

import msgspec

from edge.core.commands import SignedCommand
from edge.core.errors import DeviceError
from edge.core.messages import (
    DOWN,
    MAX_MESSAGE_BYTES,
    Piece,
    Receipt,
    Status,
    topic,
)
from edge.unit.loop import Unit
from edge.unit.uplink_config import UplinkConfig
from edge.uplink.credentials import Credentials
from edge.uplink.heartbeat import Heart
from edge.uplink.link import Link
from edge.uplink.obey import Obeyer
from edge.uplink.outbox import Outbox
from edge.uplink.pulse import Pulse
from edge.uplink.readings import Readings

_log = logging.getLogger(__name__)

_CONNECTIONS = "uplink.connections"
_FIRST_RETRY_S = 0.25
_LONGEST_RETRY_S = 60.0
_STEADY_S = 1.0
_ECHO_S = 5.0
_LEAVE_S = 1.0
_DENIED = "uplink-denied"


class Uplink:
    """Runs while it is entered. `fault` says why entries are not getting out, if they are not."""

    def __init__(self, unit: Unit, config: UplinkConfig) -> None:
        self._unit, self._config, self._name = unit, config, unit.config.unit
        self._credentials = Credentials(config.credentials)
        self._readings = Readings(self._name, unit.journal, config.readings)
        self._outbox = Outbox(self._name, unit.journal, self._readings)
        self._obeyer = Obeyer(unit, self._credentials, self._readings, self._wake)
        self._connections = unit.journal.recall(_CONNECTIONS, int, 0)
        self._stopping = threading.Event()
        self._progress = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="uplink", daemon=True)
        self._pulse = Pulse(config.health_s, config.settle_s)
        self._heart = Heart(unit, self._outbox, self._credentials, config.health_s)
        self._echoed = False
        self._alerted = True  # an earlier run may have left the alert standing
        self.fault: str | None = None

    def __enter__(self) -> "Uplink":
        self._woken, self._waker = socket.socketpair()
        self._woken.setblocking(False)
        self._waker.setblocking(False)
        self._unit.journal.on_append(lambda _stamped: self._wake())
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stopping.set()
        self._wake()
        self._thread.join(_LEAVE_S + 0.5)  # one that is stuck in connecting is left behind

    @property
    def backlog(self) -> int:
        """How many entries the broker has yet to acknowledge."""
        return self._outbox.backlog

    @property
    def confirmed(self) -> int:
        """The seq up to which a hub has said that it stored everything."""
        return self._outbox.confirmed

    def wait_sent(self, timeout_s: float) -> bool:
        """Wait until the broker has every entry. False if none got through for `timeout_s`."""
        with self._progress:
            while self.backlog:
                if not self._progress.wait(timeout_s):
                    return False
        return True

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        with self._woken, self._waker:
            while not self._stopping.is_set():
                began, before = time.monotonic(), self._connections
                try:
                    self._converse()
                except OSError as error:
                    self._report(str(error))
                except Exception:
                    _log.exception("the uplink failed, and starts again")
                self._outbox.save()
                self._readings.save()
                if self._connections > before and time.monotonic() > began + _STEADY_S:
                    retry_s = _FIRST_RETRY_S
                # Units that lost the same broker must not all come back in the same second.
                self._stopping.wait(retry_s * random.uniform(0.5, 1))
                retry_s = min(2 * retry_s, _LONGEST_RETRY_S)

    def _converse(self) -> None:
        online = Status("online", os.urandom(4).hex(), self._connections + 1)
        where = topic(self._name, "status")
        will = (where, msgspec.structs.replace(online, state="lost"))
        with Link(self._config, self._name, will=will) as link:
            self._connections += 1
            with contextlib.suppress(DeviceError):
                self._unit.journal.remember(_CONNECTIONS, self._connections)
            self._outbox.restart()
            self._readings.restart()
            self._pulse = Pulse(self._config.health_s, self._config.settle_s)
            # MQTT 3.1.1 acknowledges a publish that it drops, so there nothing is sent until
            # the unit has heard its own birth.
            self._echoed = self._config.protocol == "5"
            link.subscribe(where, topic(self._name, "to/#"))
            link.publish(where, online, retain=True)
            began = time.monotonic()
            while not self._stopping.is_set():
                if self._echoed:
                    self._send(link)
                elif time.monotonic() > began + _ECHO_S:
                    self._report(f"the broker denies this unit the topic {where}", denied=True)
                wait_s = min(1.0, self._pulse.wait_s()) if self._echoed else 1.0
                sent = self._outbox.sent
                for message in link.poll(wait_s, wake=self._woken):
                    if not (message.retain and message.topic == where):
                        self._receive(link, online, message.topic, message.payload)
                with contextlib.suppress(BlockingIOError):
                    self._woken.recv(4096)
                if self._outbox.sent > sent:
                    with self._progress:
                        self._progress.notify_all()
            link.publish(where, msgspec.structs.replace(online, state="stopped"), retain=True)
            link.leave(_LEAVE_S)

    def _send(self, link: Link) -> None:
        outbox, readings = self._outbox, self._readings
        self._report(outbox.denial, denied=True)
        if self._alerted and outbox.idle and self.fault is None:
            self._alerted = False
            self._unit.clear_alert(_DENIED)
        if self._obeyer.advance(link) or self._heart.has_news():
            self._pulse.hasten()
        waiting = outbox.confirmed < outbox.sent or bool(readings.unconfirmed())
        if self._pulse.beat(waiting=waiting):
            heartbeat = self._heart.beat(readings.unconfirmed(), self.fault)
            link.publish(topic(self._name, "health"), heartbeat, retain=True)
        outbox.send(link)
        if outbox.idle:
            readings.send(link)
            readings.save()

    def _receive(self, link: Link, online: Status, where: str, payload: bytes) -> None:
        leaf = where.removeprefix(topic(self._name, ""))
        try:
            if len(payload) > MAX_MESSAGE_BYTES:
                raise ValueError(f"it is larger than {MAX_MESSAGE_BYTES} bytes")
            message = msgspec.json.decode(payload, type=Status if leaf == "status" else DOWN[leaf])
        except (KeyError, ValueError, RecursionError) as error:
            _log.warning("ignored a message on %r: %s", where, error)
            if leaf != "to/command":
                return
            message = SignedCommand(payload[:1000].decode(errors="replace"))
        match message:
            case Status() if message == online:
                self._echoed = True
            case Status(state="lost"):  # the will of an earlier connection, sent late
                link.publish(where, online, retain=True)
            case Receipt():
                self._take(message)
            case SignedCommand():
                self._obeyer.receive(message)
            case Piece():
                self._obeyer.take(message)

    def _take(self, receipt: Receipt) -> None:
        journal = self._unit.journal
        if receipt.journal != journal.id:
            return
        if receipt.confirmed != self._outbox.confirmed or receipt.readings or not receipt.missing:
            self._pulse.answered()
        self._obeyer.orders.hear_time(receipt.time)
        self._outbox.take(receipt)
        self._readings.take(receipt)
        if receipt.clashed or receipt.highest > journal.last_seq:
            journal.fork()

    def _report(self, fault: str | None, *, denied: bool = False) -> None:
        """A dead link is routine. A denial needs a person, so it is also an alert."""
        if fault == self.fault:
            return
        self.fault = fault
        self._pulse.hasten()
        if fault is not None:
            _log.warning("%s; the journal keeps what is unsent", fault)
            if denied:
                self._alerted = True
                self._unit.alert(_DENIED, fault)

    def _wake(self) -> None:
        with contextlib.suppress(OSError):
            self._waker.send(b".")
