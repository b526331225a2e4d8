"""Killing a unit, its broker and its hub, each a process of its own, in the midst of their work."""

import logging
import multiprocessing
import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import sqlalchemy as sa

from edge.core.messages import PIECE_BYTES, entry_message
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.journal import FILE, Journal
from edge.unit.uplink_config import BrokerConfig, UplinkConfig
from edge.uplink.service import Uplink
from fleet.hub.service import Hub
from fleet.store import schema
from fleet.store.database import open_database
from fleet.store.totals import fold_all
from tests.support.broker import Broker, wait_until
from tests.support.fleet import bundle_variant, rows

FORKS = multiprocessing.get_context("forkserver")
_QUEUE = 10  # messages that the broker holds for an absent hub
_INSTALLING = (
    *("Obeyer.", "Download.", "Orders.record", "Unit.install_bundle", "Upkeep.restock"),
    *("Installed.add_bundle", "Installed._changing", "write_atomically"),
)


class Process:
    """`target` in a process that can be killed and started again."""

    def __init__(self, target, *args):
        self._target, self._args = target, args

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        FORKS.set_forkserver_preload([__name__, "onnxruntime", "psycopg"])
        self._process = FORKS.Process(target=_quietly, args=(self._target, *self._args))
        self._process.start()

    def kill(self):
        self._process.kill()
        self._process.join()

    @property
    def pid(self):
        return self._process.pid

    @property
    def status(self):
        return self._process.exitcode


def _quietly(target, *args):
    logging.disable(logging.WARNING)
    target(*args)


def run_hub(database, config, share=None):
    with open_database(database) as engine:
        Hub(engine, config, share).run()


def stored(engine):
    with engine.connect() as db:
        return db.scalar(sa.select(sa.func.count()).select_from(schema.entries))


@dataclass
class Tally:
    """`wrong` counts entries that the hub lacks, has in another form, or has in excess."""

    kills: Counter
    overflows: int
    results: int
    totalled: int
    wrong: int


def kill_at_random(folder, database, results, kills, seed):
    """Screen deliveries while the three are killed, each time with results flowing through."""
    rng, done, allowed = random.Random(seed), FORKS.RawValue("i"), FORKS.RawValue("i")
    victims = (["unit", "hub", "broker", "unit", "hub", "wiped broker"] * kills)[:kills]
    rng.shuffle(victims)
    turn = results // (kills + 1)
    broker = Broker(
        folder / "broker",
        *("persistence true", f"persistence_location {folder / 'broker'}", "autosave_interval 1"),
        f"max_queued_messages {_QUEUE}",
    )
    with ExitStack() as held:
        engine = held.enter_context(open_database(database))
        held.enter_context(broker)
        hub = held.enter_context(Process(run_hub, database, BrokerConfig(broker=broker.url)))
        unit = held.enter_context(Process(_screen, folder, broker.url, results, done, allowed))
        for number, name in enumerate(victims):
            victim = {"unit": unit, "hub": hub}.get(name, broker)
            first, before = number * turn + 1, stored(engine)
            allowed.value = first
            wait_until(lambda: stored(engine) >= min(before + 1, first))  # noqa: B023
            allowed.value, moment = first + turn - 1, first + rng.randrange(turn // 2)
            while done.value < moment:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.01))
            victim.kill()
            if name == "wiped broker":
                (broker.folder / "mosquitto.db").unlink(missing_ok=True)
            if victim is not unit:
                wait_until(lambda: done.value >= allowed.value)
            victim.start()
        allowed.value = results
        wait_until(lambda: unit.status is not None, 300)
        assert (unit.status, hub.status) == (0, None)
        hub.kill()
        fold_all(engine)
        overflows = (broker.folder / "mosquitto.log").read_text().count("being dropped")
        return Tally(Counter(victims), overflows, *_compare(engine, folder))


def _screen(folder, url, results, done, allowed):
    config = UplinkConfig(broker=url, health_s=1, settle_s=0.1)
    with Rig(folder / "unit", rules="demo") as rig, Uplink(rig.unit, config) as uplink:
        journal = rig.unit.journal
        for number in range(journal.count(kind="result"), results):
            done.value = number
            wait_until(lambda: done.value < allowed.value, 300)
            rig.deliver(Milk().watered(number % 9 // 8 * 20), supplier=str(number % 50))
        done.value = results
        wait_until(lambda: uplink.confirmed == journal.last_seq, 300)


def _compare(engine, folder):
    with Journal(folder / "unit" / FILE, read_only=True) as journal:
        sent = Counter(entry_message("sim-1", stamped)[1] for stamped in journal.find())
    found = [*rows(engine, schema.entries), *rows(engine, schema.clashes)]
    sent.subtract(row.body for row in found)
    days = rows(engine, schema.fleet_days)
    return (
        len(rows(engine, schema.entries, schema.entries.c.kind == "result")),
        sum(d.n_invalid + d.n_refer + d.n_fail + d.n_borderline + d.n_pass for d in days),
        sum(map(abs, sent.values())),
    )


def kill_installs(fleet, steps):
    """Send unit "a" a new bundle for each of `steps`, and kill it at that line of the install.

    Asserts that it restarts with a working bundle and finishes the install once. Counts which
    it restarted with, "old" or "new", and ends at the first install that outlasts its step.
    """
    folder, config = fleet.folder / "a", fleet.uplink_config("a")
    outcomes, old = Counter(), "demo-spectra"
    with fleet.unit("a"):
        pass
    for step in steps:
        new = f"step-{step}"
        fleet.manage("install", bundle_variant(fleet.folder, new, padding=os.urandom(PIECE_BYTES)))
        with Process(_install_until, folder, config, step) as unit:
            wait_until(lambda: unit.status is not None)
        if unit.status == 0:
            return outcomes
        assert unit.status == -signal.SIGKILL
        with Rig(folder, unit="a", bundles=()) as rig:
            record = rig.deliver(Milk()).entry
            assert record.verdict == "measured"
            outcomes[{(old,): "old", (new,): "new"}[tuple(record.bundles)]] += 1
            with Uplink(rig.unit, config):
                assert fleet.settled()[-1].state == "done"
            index = rig.unit.installed.index()
        versions = (index.earlier[-1].selection, index.current)
        assert [selection.bundles[0].name for selection in versions] == [old, new]
        old = new
    return outcomes


def _install_until(folder, config, step):
    """Count each line of the install's code the first time that it runs."""
    seen, begun = set(), threading.Event()

    def count(frame, _event, _arg):
        seen.add((frame.f_code, frame.f_lineno))
        if len(seen) > step:
            os.kill(os.getpid(), signal.SIGKILL)
        return count

    def follow(frame, _event, _arg):
        if "edge" not in frame.f_code.co_filename:
            return None
        owner = frame.f_locals.get("self")
        name = f"{type(owner).__name__}." * (owner is not None) + frame.f_code.co_name
        if name == "Obeyer.receive":
            begun.set()
        return count if begun.is_set() and name.startswith(_INSTALLING) else None

    threading.settrace(follow)
    with Rig(folder, unit="a", bundles=()) as rig, Uplink(rig.unit, config):
        wait_until(lambda: f"step-{step}" in rig.unit.health().bundles)
        wait_until(lambda: not any((folder / "downloads").iterdir()))
