"""Signed commands, from the manager's terminal to a unit and back."""

import hashlib
import os
import time

import msgspec
import pytest
import sqlalchemy as sa

from edge.core.bundle import load_bundle
from edge.core.commands import Command, RollBack, SelfTest, SignedCommand
from edge.core.manifest import SpectrumInput
from edge.core.messages import PIECE_BYTES, topic
from edge.core.signing import create_key
from edge.sim.milk import Milk
from edge.sim.spectra import WAVELENGTH_NM
from edge.uplink.link import Link
from fleet.control import dispatch
from fleet.control.keyring import Keyring
from fleet.control.plans import sign
from fleet.store import schema
from fleet.store.database import writing
from fleet.store.files import load_readings
from tests.support.broker import wait_until
from tests.support.fleet import Fleet, bundle_variant, invoke, rows, wait_confirmed


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path, "a", "b", "c") as fleet:
        yield fleet


def in_use(rig):
    return [slot.name for slot in rig.unit.installed.selection().bundles]


def ending(commands):
    (only,) = commands
    return f"{only.state} {only.reason}".strip()


def test_commands_wait_for_an_offline_unit_and_run_in_order(tmp_path, database):
    with Fleet(tmp_path, "a", database=database) as fleet:
        fleet.manage("install", bundle_variant(tmp_path, "second"))
        fleet.manage("install", "--rules", "eu-raw")
        fleet.manage("install", bundle_variant(tmp_path, "third"))
        fleet.manage("roll-back", "a")
        fleet.manage("self-test", "all")
        with fleet.unit("a") as rig:
            assert [row.state for row in fleet.settled()] == ["done"] * 5
            record = rig.deliver(Milk())
            assert list(record.entry.bundles) == ["second"]
            assert record.entry.rules.startswith("eu-raw@")

            assert ending(fleet.carry_out("request-readings", "a", record.seq)).startswith("done")
            wait_until(lambda: rows(fleet.engine, schema.readings))
            with fleet.engine.connect() as db:
                scans = load_readings(db, "a", record.journal, record.seq)
            kept = rig.unit.journal.readings(record.seq)
            assert [s.values.tolist() for s in scans] == [s.values.tolist() for s in kept]
            wait_until(lambda: rig.unit.journal.prune_raw(1, confirmed_only=True))
            assert "pruned" in ending(fleet.carry_out("request-readings", "a", record.seq))
        assert {row["state"] for row in fleet.objects("commands", "a")} == {"done", "refused"}
        assert not fleet.alerts()


def test_what_the_fleet_did_not_sign_for_this_unit_now_is_refused(fleet):
    key, now = Keyring(fleet.keys).signing_key(), time.time()

    def signed(name, unit="a", expires=now + 999, by=key):
        return sign(by, Command(name, unit, now - 999, expires, RollBack()))

    genuine = signed("altered")
    refused = {
        "unsigned": SignedCommand(signed("unsigned").command),
        "altered": SignedCommand(
            genuine.command.replace("roll-back", "self-test"), genuine.signature
        ),
        "not this fleet's": signed("stranger", by=create_key(fleet.folder / "stranger.key")),
        "another unit": signed("misaddressed", unit="b"),
        "expired": signed("late", expires=now - 1),
        "needs the fleet's signature": b"\xff not JSON",
        "unsigned: a": SignedCommand('{"deep":' + "[" * 100_000),
    }
    with fleet.unit("a") as rig, Link(fleet.access("hubs/spare"), "") as link:
        fleet.carry_out("install", bundle_variant(fleet.folder, "second"), "--unit", "a")
        fleet.carry_out("install", bundle_variant(fleet.folder, "third"), "--unit", "a")
        (carried_out,) = fleet.carry_out("roll-back", "a")
        refused["replayed: this"] = carried_out.signed
        refused["replayed: a command with this id"] = signed(carried_out.id)
        for message in refused.values():
            link.publish(topic("a", "to/command"), message)
        wait_until(lambda: len(rows(fleet.engine, schema.refusals)) == len(refused))
        assert in_use(rig) == ["second"]

    by_arrival = sorted(rows(fleet.engine, schema.refusals), key=lambda row: row.received)
    assert [
        why for why, row in zip(refused, by_arrival, strict=True) if why not in row.reason
    ] == []
    assert {row.state for row in fleet.settled()} == {"done"}
    assert fleet.alerts() == {("a", "refused-command")}
    fleet.manage("dismiss", "a", "refused-command")
    assert not fleet.alerts()


def test_a_replay_is_refused_after_a_restart_and_a_wrong_clock_changes_no_expiry(fleet):
    with fleet.unit("a") as rig:
        rig.clock.synced = lambda: False
        rig.clock.jump(400 * schema.DAY_S)
        wait_confirmed(rig)
        (carried_out,) = fleet.carry_out("self-test", "a")
        assert carried_out.state == "done"
    with fleet.unit("a") as rig, Link(fleet.access("hubs/spare"), "") as link:
        rig.clock.synced = lambda: False
        rig.clock.jump(-400 * schema.DAY_S)
        rig.deliver(Milk())
        wait_confirmed(rig)
        late = Command("late", "a", time.time() - 9, time.time() - 0.01, SelfTest())
        link.publish(topic("a", "to/command"), carried_out.signed)
        link.publish(topic("a", "to/command"), sign(Keyring(fleet.keys).signing_key(), late))
        wait_until(lambda: len(rows(fleet.engine, schema.refusals)) == 2)
    reasons = {row.reason.partition(":")[0] for row in rows(fleet.engine, schema.refusals)}
    assert reasons == {"replayed", "expired"}


def test_a_card_restored_from_a_backup_refuses_what_it_has_forgotten_doing(fleet):
    card, backup, config = (fleet.folder / name for name in ("a", "a.zip", "unit.toml"))
    config.write_text(f'unit = "a"\ndata_dir = "{card}"\nsimulated = true\n')
    with fleet.unit("a"):
        invoke("backup", backup, "--config", config)
        (carried_out,) = fleet.carry_out("install", "--rules", "eu-raw", "--unit", "a")
    invoke("restore", backup, "--config", config)
    with fleet.unit("a") as rig, Link(fleet.access("hubs/spare"), "") as link:
        wait_until(lambda: fleet.health("a").journal == rig.unit.journal.id)
        link.publish(topic("a", "to/command"), carried_out.signed)
        (refusal,) = wait_until(lambda: rows(fleet.engine, schema.refusals))
        assert "card was restored" in refusal.reason
        assert not rig.unit.installed.selection().rules
        assert ending(fleet.carry_out("install", "--rules", "eu-raw", "--unit", "a")) == "done"


def test_an_unsuitable_or_altered_bundle_changes_nothing(fleet):
    def install(path):
        return ending(fleet.carry_out("install", path, "--unit", "a"))

    foreign = bundle_variant(fleet.folder, "foreign", instrument="nirscan")
    tampered = bundle_variant(fleet.folder, "tampered")
    wrong = bundle_variant(fleet.folder, "wrong", answers_off_by=1)
    fleet.manage("install", tampered, "--unit", "a")
    with writing(fleet.engine) as db:
        last = db.execute(sa.select(schema.file_pieces).order_by(schema.file_pieces.c.start)).all()[
            -1
        ]
        change = sa.update(schema.file_pieces).values(data=bytes(len(last.data)))
        db.execute(change.where(schema.file_pieces.c.start == last.start))
    fleet.manage("install", wrong, "--unit", "a")
    with fleet.unit("a") as rig:
        altered, miscomputed = fleet.settled()
        assert ending([altered]).startswith("refused altered")
        assert "known answers" in ending([miscomputed])
        assert "refused" in install(foreign) and "instrument nirscan" in install(foreign)
        assert "serial number SIM0009" in install(
            bundle_variant(fleet.folder, "x", serial="SIM0009")
        )
        assert "known answers" in fleet.manage("install", wrong, status=1)
        assert "a is left out: it has a neospectra" in fleet.manage("install", foreign)
        assert in_use(rig) == ["demo-spectra"]
        assert rig.deliver(Milk()).entry.verdict == "measured"


@pytest.mark.parametrize("spoilt", [False, True])
def test_an_install_goes_on_from_the_bytes_that_are_there(fleet, monkeypatch, spoilt):
    path = bundle_variant(fleet.folder, "large", padding=os.urandom(4 * PIECE_BYTES))
    content, offsets = path.read_bytes(), []
    part = fleet.folder / "a" / "downloads" / f"{hashlib.sha256(content).hexdigest()}.part"
    part.parent.mkdir(parents=True)
    part.write_bytes(bytes(100_000) if spoilt else content[:100_000])
    piece_at = dispatch.file_piece
    monkeypatch.setattr(dispatch, "file_piece", lambda *a: offsets.append(a[-1]) or piece_at(*a))
    with fleet.unit("a") as rig:
        assert ending(fleet.carry_out("install", path, "--unit", "a")) == "done"
        assert in_use(rig) == ["large"]
    assert (offsets[0], 0 in offsets, part.exists()) == (100_000, spoilt, False)


def test_a_rollout_goes_to_a_few_first_and_stops_on_failure(fleet):
    def states(commands):
        return {row.unit: row.state for row in commands}

    def roll_out(name, **changes):
        path = bundle_variant(fleet.folder, name, **changes)
        return states(fleet.carry_out("install", path, "--first", 1, "--soak", 0))

    with fleet.unit("a") as a, fleet.unit("b") as b, fleet.unit("c"):
        other_axis = SpectrumInput(tuple((WAVELENGTH_NM - 400).tolist()), "reflectance")
        stopped = roll_out("wrong", input=other_axis)
        assert stopped == {"a": "refused", "b": "cancelled", "c": "cancelled"}
        assert ("a", "rollout") in fleet.alerts()
        assert roll_out("second") == dict.fromkeys("abc", "done")

        queued = fleet.objects("install", bundle_variant(fleet.folder, "third"), "--first", 1)
        assert [row["state"] for row in queued] == ["queued", "held", "held"]
        wait_until(lambda: fleet.objects("commands", queued[0]["id"])[0]["state"] == "done")
        assert "finish or cancel" in fleet.manage("renew", "signing-key", status=2)
        assert "has yet to bring third to b" in fleet.manage(
            "install", bundle_variant(fleet.folder, "fourth"), "--unit", "b", status=2
        )
        for _ in range(4):
            a.deliver(None)
        wait_confirmed(a)
        with writing(fleet.engine) as db:  # the day has passed
            db.execute(sa.update(schema.rollouts).values(soak_s=0))
        assert "4 of its 4 tests" in fleet.settled()[-1].reason
        assert (in_use(a), in_use(b)) == (["third"], ["second"])

        queued = fleet.objects("install", "--rules", "eu-raw", "--first", 2)
        fleet.manage("cancel", queued[0]["id"].partition("-")[0])
        assert fleet.settled()[-1].state == "cancelled"
    by_age = sorted(rows(fleet.engine, schema.rollouts), key=lambda row: row.created)
    assert [row.state for row in by_age] == ["stopped", "done", "stopped", "stopped"]


def test_commands_are_signed_on_another_computer_and_carried_to_the_hub(fleet):
    copy, plan = fleet.folder / "copy.sqlite", fleet.folder / "install.plan"
    at_hub = ("--database", fleet.database)
    with fleet.unit("a") as rig:
        invoke("hub", "backup", copy, *at_hub)
        second = bundle_variant(fleet.folder, "second")
        fleet.manage("install", second, "--unit", "a", "--database", copy, "--out", plan)
        assert b"PRIVATE KEY" not in plan.read_bytes() + copy.read_bytes()
        invoke("hub", "submit", plan, *at_hub)
        invoke("hub", "submit", plan, *at_hub)
        assert ending(fleet.settled()) == "done"
        assert rig.unit.installed.selection().bundles[0].sha256 == load_bundle(second).sha256
    plan.write_bytes(msgspec.msgpack.encode({"id": 1}))
    assert "not a file of signed commands" in invoke("hub", "submit", plan, *at_hub, status=2)
