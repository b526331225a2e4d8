"""Enrolment, and what the broker that it configures lets each client do."""

import shutil

import msgspec
import pytest

from edge.core.errors import DeviceError
from edge.core.messages import topic
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.uplink.credentials import Credentials
from edge.uplink.link import Link
from edge.uplink.service import Uplink
from fleet.control.keyring import Keyring
from fleet.store import schema
from tests.support.broker import wait_until
from tests.support.fleet import Fleet, invoke, rows, wait_confirmed


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path, "a", "b") as fleet:
        yield fleet


def denial(link, where):
    answers = []
    link.publish(where, b"{}", then=answers.append)
    wait_until(lambda: link.poll(0.05) is None or answers)
    return answers[0]


def test_a_unit_cannot_publish_as_another_or_read_its_commands(fleet):
    with (
        Link(fleet.access("units/a"), "hub:spare") as a,
        Link(fleet.access("hubs/spare"), "") as hub,
    ):
        a.subscribe("#", "$share/all/#")
        for where in (topic("b", "result"), topic("b", "to/command"), topic("a", "to/receipt")):
            assert denial(a, where) == "Not authorized"
        assert denial(a, topic("a", "result")) is None
        assert denial(hub, topic("a", "result")) == "Not authorized"

        assert denial(hub, topic("b", "to/command")) is None
        assert denial(hub, topic("a", "to/command")) is None
        heard = wait_until(lambda: a.poll(0.05))
    assert {message.topic for message in heard} == {topic("a", "to/command")}


def test_a_unit_with_the_wrong_credentials_keeps_its_records_and_says_so(fleet):
    with Rig(fleet.folder / "b", unit="b") as rig:
        record = rig.deliver(Milk())
        with Uplink(rig.unit, fleet.uplink_config("a")) as uplink:
            rig.wait_for(lambda status: "uplink-denied" in status.alerts)
            assert "Not authorized" in uplink.fault
        assert rows(fleet.engine, schema.entries) == []
        with Uplink(rig.unit, fleet.uplink_config("b")) as rig.uplink:
            wait_confirmed(rig)
    assert rows(fleet.engine, schema.entries, schema.entries.c.seq == record.seq)


def test_certificates_are_verified_both_ways(fleet, tmp_path):
    stranger = Keyring.create(tmp_path / "other", ["127.0.0.1"], fleet.port, None)
    stranger.enrol("unit", ["a"], 10, replace=False)
    theirs = stranger.credentials("unit", "a")
    ours = fleet.access("units/a")

    def refusal(**changes):
        with pytest.raises(DeviceError) as raised:
            Link(msgspec.structs.replace(ours, **changes), "a")
        return str(raised.value)

    assert "certificate verify failed" in refusal(credentials=theirs)
    assert "certificate verify failed" in refusal(credentials=None)
    assert "not valid for 'localhost'" in refusal(broker=f"mqtts://localhost:{fleet.port}")
    shutil.copy(ours.credentials / "authority.pem", theirs)
    assert "cannot reach" in refusal(credentials=theirs)
    assert "cannot reach" in refusal(broker=f"mqtt://127.0.0.1:{fleet.port}")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_messages_of_any_size_cross_tls_whole_and_are_acknowledged(fleet, protocol):
    """There are more than the broker sends ahead, so the last come only if the first are acked."""
    sent = [bytes([n % 256]) * (n if n % 100 else 200_000) for n in range(450)]
    heard, where = [], topic("a", "to/piece")
    config = msgspec.structs.replace(fleet.access("units/a"), protocol=protocol)
    with Link(config, "a") as unit, Link(fleet.access("hubs/spare"), "") as hub:
        unit.subscribe(where)
        assert denial(unit, topic("a", "result")) is None  # so the subscription stands
        for payload in sent:
            hub.publish(where, payload)
        hub.leave(60)
        wait_until(lambda: heard.extend(unit.poll(0.05)) or len(heard) == len(sent))
    assert [message.payload for message in heard] == sent


def test_revoking_ends_an_open_connection_s_rights_and_refuses_the_next(fleet):
    with Link(fleet.access("units/a"), "a") as link:
        assert denial(link, topic("a", "result")) is None
        fleet.manage("self-test", "a")
        fleet.manage("revoke", "a")
        fleet.broker.reload()
        wait_until(lambda: denial(link, topic("a", "result")))
    with pytest.raises(DeviceError):
        Link(fleet.access("units/a"), "a")
    assert [row.state for row in fleet.settled()] == ["cancelled"]
    assert fleet.objects("units")[0]["state"] == "revoked"
    assert "not enrolled: a" in fleet.manage("self-test", "a", status=2)


def test_a_lost_card_s_key_is_replaced(fleet):
    shutil.copytree(fleet.keys / "units" / "a", fleet.keys / "units" / "lost")
    assert "enrolled already" in fleet.manage("enrol", "a", status=2)
    fleet.manage("enrol", "a", "--replace")
    fleet.manage("enrol", "--role", "reader", "dairy")
    fleet.broker.reload()
    with Link(fleet.access("readers/dairy"), "") as reader, fleet.unit("a") as rig:
        with pytest.raises(DeviceError):
            Link(fleet.access("units/lost"), "a")
        reader.subscribe(topic("+", "result"))
        assert denial(reader, topic("a", "result")) == "Not authorized"
        rig.deliver(Milk())
        assert wait_until(lambda: reader.poll(0.05))[0].topic == topic("a", "result")


def test_certificates_and_the_signing_key_are_renewed_without_a_visit(fleet):
    fleet.manage("enrol", "a", "--replace", "--days", 20)
    fleet.broker.reload()
    card = shutil.copytree(fleet.keys / "units" / "a", fleet.folder / "card")
    (fleet.keys / "units" / "a" / "key.pem").unlink()
    fleet.manage("revoke", "b")
    with fleet.unit("a", {"credentials": card}):
        wait_until(lambda: ("a", "overdue:certificate") in fleet.alerts())
        fleet.manage("renew", "broker")
        fleet.manage("renew", "client", "hub", "main")
        assert [row.state for row in fleet.carry_out("renew", "units", "all")] == ["done"]
        wait_until(lambda: not fleet.alerts())

    old_key = Credentials(card).fleet_key()
    fleet.manage("renew", "signing-key", "--expires", 1e-9)  # the unit is away, and misses it
    assert fleet.settled()[-1].state == "expired"
    fleet.broker.kill()
    fleet.broker.start()
    with fleet.unit("a", {"credentials": card}):
        ended = fleet.carry_out("self-test", "a")
    assert [(row.action, row.state) for row in ended] == [("trust", "done"), ("self-test", "done")]
    assert old_key != Credentials(card).fleet_key() == Keyring(fleet.keys).register.signing_key


@pytest.mark.parametrize("name", ["../up", "a/b", "+", "a\n", "hub:main", "all", "A", "x" * 65])
def test_a_name_that_could_mislead_is_refused(name, tmp_path):
    keys = ("--keys", tmp_path / "keys")
    invoke("fleet", "init", "--host", "127.0.0.1", *keys)
    invoke("fleet", "enrol", "a", name, *keys, status=2)
    assert Keyring(tmp_path / "keys").units() == []
    assert "not empty" in invoke("fleet", "init", "--host", "127.0.0.1", *keys, status=2)
    secrets = [*(tmp_path / "keys").rglob("*key*"), *(tmp_path / "keys").rglob("*.signing")]
    assert {path.stat().st_mode & 0o077 for path in secrets} == {0}


def test_a_slip_in_managing_keys_gets_one_message(tmp_path):
    def manage(*args, status=2):
        return invoke("fleet", *args, "--keys", tmp_path / "keys", status=status)

    assert "--port" in manage("init", "--host", "localhost:8883")
    assert "mqtts://[::1]:8883" in manage("init", "--host", "::1", status=0)
    manage("enrol", "kisumu-1", status=0)
    assert "no unit named kisumu1" in manage("enrol", "--replace", "kisumu1")
    assert "number of days" in manage("self-test", "all", "--expires", "nan")
    (tmp_path / "keys" / "private" / "authority.key").write_text("")
    assert "authority.key is damaged" in manage("enrol", "kisumu-2")
