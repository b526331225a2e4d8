"""The hub: it stores what units send, answers them, and keeps commands and alerts moving."""

import logging
import os
import threading
import time
from collections import Counter

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from edge.core.messages import topic
from edge.unit.uplink_config import BrokerConfig
from edge.uplink.link import Link
from fleet.control import dispatch, review, rollouts
from fleet.hub.ingest import ingest
from fleet.store.database import describe_fault, writing
from fleet.store.totals import fold

_log = logging.getLogger(__name__)

_BATCH = 10_000
_SESSION_S = 86_400
_TICK_S = 0.25
_BUSY_BATCH = 100  # messages; with more than this at a time, chores wait
_LONGEST_DELAY_S = 30.0
_LONGEST_RETRY_S = 5.0


class Hub:
    """`run` works until `stop`; or enter it to have it run in a thread.

    Hubs on one database that name the same `share` divide the messages between them.
    """

    def __init__(self, engine: sa.Engine, config: BrokerConfig, share: str | None = None) -> None:
        self._engine, self._config, self._share = engine, config, share
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self.run, name="hub", daemon=True)
        self.connected = threading.Event()
        self.counts: Counter[str] = Counter(stored=0, duplicate=0, clashing=0, set_aside=0)
        self.fault: str | None = None

    def __enter__(self) -> "Hub":
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()
        self._thread.join(5)  # one that is stuck in connecting is left behind

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        retry_s = _TICK_S
        while not self._stopping.is_set():
            try:
                self._serve()
            except OSError as error:
                self._report(str(error))
            except DBAPIError as error:
                self._report(describe_fault(self._engine, error))
            except Exception:
                _log.exception("the hub failed, and starts again")
            retry_s = _TICK_S if self.connected.is_set() else min(2 * retry_s, _LONGEST_RETRY_S)
            self.connected.clear()
            self._stopping.wait(retry_s)

    def _serve(self) -> None:
        # A broker goes on queueing for an absent member of a shared group, so those keep no
        # session; whatever is lost with one is found as a gap.
        name = f"hub:{os.urandom(4).hex()}" if self._share else "hub:only"
        session_s = 0 if self._share else _SESSION_S
        with Link(self._config, name, session_s=session_s, backlog=2 * _BATCH) as link:
            self._subscribe(link)
            self.connected.set()
            _log.info("connected to %s", self._config.broker)
            chores_at = time.monotonic()
            while not self._stopping.is_set():
                received = link.poll(_TICK_S, limit=_BATCH)
                if received:
                    batch = [(m.topic, m.payload, m.retain) for m in received]
                    outcome = ingest(self._engine, batch)
                    link.acknowledge(received)
                    self.counts.update(outcome.counts)
                    self._send(link, outcome.replies)
                due_s = _LONGEST_DELAY_S if len(received) > _BUSY_BATCH else _TICK_S
                if time.monotonic() >= chores_at + due_s:
                    self._chores(link)
                    self.fault, chores_at = None, time.monotonic()
            link.leave(1.0)

    def _subscribe(self, link: Link) -> None:
        if self._share is None:
            link.subscribe(topic("+", "+"))
            return
        # A shared subscription is sent nothing that is retained, and keeps no order.
        shared = f"$share/{self._share}/{topic('+', '+')}"
        link.subscribe(shared, topic("+", "status"), topic("+", "health"))
        link.unsubscribe(topic("+", "health"))

    def _chores(self, link: Link) -> None:
        with writing(self._engine) as db:
            dispatch.expire(db)
            rollouts.advance(db)
            outgoing = dispatch.release(db)
            review.review_due(db)
        self._send(link, outgoing)
        fold(self._engine)

    def _send(self, link: Link, outgoing: list[dispatch.Outgoing]) -> None:
        for where, message in outgoing:
            link.publish(where, message, then=self._acknowledged)

    def _acknowledged(self, denial: str | None) -> None:
        if denial is not None:
            self._report(f"the broker denies the hub's messages to units ({denial})")

    def _report(self, fault: str) -> None:
        if fault != self.fault:
            _log.warning("%s; trying again", fault)
        self.fault = fault
