"""When the hub lets a change go beyond its first units, with the hub's clock in hand."""

import time

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge.core.commands import Command, Install
from edge.core.messages import Report, topic
from fleet.control import dispatch, plans, rollouts
from fleet.hub.ingest import ingest
from fleet.store import schema
from fleet.store.database import open_database, writing
from fleet.store.schema import DAY_S
from tests.support.fleet import invoke, rows
from tests.support.traffic import heartbeat

NEW = {"master": "ab" * 32}
OLD = {"master": "cd" * 32}


class Rollout:
    """A bundle for "first" and, a day later, for "other"."""

    def __init__(self, engine, monkeypatch):
        self.engine, self.now = engine, time.time()
        monkeypatch.setattr(time, "time", lambda: self.now)

    def submit(self, clock_ahead_s=0, lasting_s=14 * DAY_S):
        key, issued = Ed25519PrivateKey.generate(), self.now + clock_ahead_s
        install = Install("bundle", "master", NEW["master"], 1)
        self.planned = [
            plans.Planned(
                plans.sign(key, Command(f"r-{unit}", unit, issued, issued + lasting_s, install)),
                held=unit == "other",
            )
            for unit in ("first", "other")
        ]
        with writing(self.engine) as db:
            plans.submit(db, plans.Plan("r", self.planned, [], DAY_S))

    def install_on_first(self, **options):
        self.submit(**options)
        report = msgspec.json.encode(Report("r-first", self.planned[0].signed.digest, "done"))
        ingest(self.engine, [(topic("first", "report"), report, False)])
        assert self.after(0, NEW) == ("held", "running", "")

    def after(self, days, bundles=None):
        """The other's command and the rollout, once the first has said that it uses `bundles`."""
        self.now += days * DAY_S
        if bundles:
            ingest(self.engine, [heartbeat("first", 0, bundles=bundles)])
        with writing(self.engine) as db:
            dispatch.expire(db)
            rollouts.advance(db)
        (rollout,) = rows(self.engine, schema.rollouts)
        return rows(self.engine, schema.commands)[1].state, rollout.state, rollout.reason


@pytest.fixture
def rollout(tmp_path, monkeypatch):
    with open_database(tmp_path / "hub.sqlite") as engine:
        yield Rollout(engine, monkeypatch)


def test_it_waits_for_a_first_unit_that_is_switched_off(rollout):
    rollout.install_on_first()
    assert rollout.after(1.1) == ("held", "running", "waiting to hear from first")
    assert rollout.after(0.5, NEW) == ("queued", "running", "")


def test_it_stops_at_a_first_unit_that_is_never_heard_again(rollout):
    rollout.install_on_first()
    state, _, reason = rollout.after(4.1)
    assert (state, reason.endswith("silent for 3 days")) == ("cancelled", True)


def test_it_is_not_called_done_when_its_commands_expire_while_it_waits(rollout):
    rollout.install_on_first(lasting_s=2 * DAY_S)
    rollout.after(1.1)
    assert rollout.after(1)[:2] == ("expired", "stopped")


def test_it_stops_at_a_first_unit_that_was_rolled_back(rollout):
    rollout.install_on_first()
    state, _, reason = rollout.after(1.1, OLD)
    assert (state, "no longer uses" in reason) == ("cancelled", True)
    assert [alert.code for alert in rows(rollout.engine, schema.alerts)] == ["rollout"]


def test_cancelling_the_first_does_not_release_the_others(rollout):
    rollout.submit()
    invoke("fleet", "cancel", "r-first", "--database", rollout.engine.url.database)
    assert rollout.after(0)[:2] == ("cancelled", "stopped")


def test_commands_dated_by_a_clock_that_is_far_ahead_are_not_sent(rollout):
    rollout.submit(clock_ahead_s=365 * DAY_S)
    rollout.after(0)
    ended = {(row.state, "clock" in row.reason) for row in rows(rollout.engine, schema.commands)}
    assert ended == {("cancelled", True)}
