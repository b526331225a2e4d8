"""A unit and a plain subscriber, on a real Mosquitto."""

import inspect
import socket
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, MQTTv5
from paho.mqtt.client import Client as Paho

from edge.core.messages import MAX_MESSAGE_BYTES, entry_message
from edge.core.record import Alert, Override
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.unit.config import Routine
from edge.unit.uplink_config import UplinkConfig
from edge.uplink import service
from edge.uplink.client import Client
from edge.uplink.link import Link
from edge.uplink.service import Uplink
from tests.support.broker import Broker, Subscriber, wait_until

STATUS = "lactoscreen/v1/sim-1/status"


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "unit") as rig:
        yield rig


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "broker") as broker:
        yield broker


def uplink_to(broker, rig, **settings):
    return Uplink(rig.unit, UplinkConfig(broker=broker.url, **settings))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_each_record_is_published_once_and_flat(rig, broker, protocol):
    with Subscriber(broker.port) as watcher:
        stored = [rig.deliver(Milk(), supplier="007")]
        with uplink_to(broker, rig, protocol=protocol) as uplink:
            stored += [rig.deliver(Milk(), supplier="008", quantity_kg=12.5) for _ in range(2)]
            rig.unit.append(Override(stored[0].entry.delivery, "hold", "sour", "Asha")).result()
            assert uplink.wait_sent(60)
        with uplink_to(broker, rig, protocol=protocol):
            watcher.wait("status", 3)
        states = [status["state"] for status in watcher.wait("status", 4)]

    assert states == ["online", "stopped", "online", "stopped"]
    results = watcher.on("result")
    assert [(r["unit"], r["journal"], r["seq"]) for r in results] == [
        ("sim-1", s.journal, s.seq) for s in stored
    ]
    assert results[0]["supplier"] == "007"
    assert results[0]["findings"]["fat_pct"]["value"] == stored[0].entry.findings["fat_pct"].value
    assert [override["reason"] for override in watcher.on("override")] == ["sour"]


def test_a_routine_result_with_every_assay_is_a_packet_of_under_a_kilobyte(tmp_path):
    bundles = ("demo-spectra", "demo-photos", "demo-micrographs")
    settings = {"bundles": bundles, "rules": "demo", "routine": Routine(audit_pct=0)}
    with Rig(tmp_path, cameras=True, **settings) as rig:
        rig.unit.correct(rig.optics.serial, "fat_pct", offset=0.012)
        stamped = rig.deliver(Milk(), supplier="0142", quantity_kg=23.4, temperature_c=20.5)
    topic, payload = entry_message("kisumu-12", stamped)
    assert (stamped.entry.action, len(stamped.entry.bundles)) == ("accept", 3)
    assert len(topic) + len(payload) + 8 < 1000


def test_an_entry_past_the_size_limit_holds_up_no_other(rig, tmp_path):
    limit = f"max_packet_size {MAX_MESSAGE_BYTES + 1024}"
    with Broker(tmp_path / "broker", limit) as broker, Subscriber(broker.port) as watcher:
        huge = rig.unit.append(Alert("long", "x" * 2 * MAX_MESSAGE_BYTES)).result()
        rig.deliver(Milk())
        with uplink_to(broker, rig):
            watcher.wait("result")
    assert (watcher.on("event")[-1]["seq"], watcher.on("event")[-1]["name"]) == (
        huge.seq,
        "too-large",
    )


@pytest.mark.parametrize("step", [1, 7, 1000, 50_000])
def test_packets_are_cut_from_the_stream_wherever_it_breaks(step):
    def packet(first_byte, body):
        size = len(body)
        return bytes([first_byte, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + body

    payloads = [b"", b"a" * 300, b"b" * (3 * MAX_MESSAGE_BYTES if step > 7 else 1), b"c"]
    properties = b"\x02\x01\x01"
    stream = b"".join(
        packet(0x33, b"\x00\x01t\x00\x09" + properties + payload) + b"\xd0\x00"
        for payload in payloads
    )
    client, messages = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5), []
    client._sock, far_end = socket.socketpair()
    with client._sock, far_end:
        client._sock.setblocking(False)
        for start in range(0, len(stream), step):
            far_end.sendall(stream[start : start + step])
            messages += client.receive(100)
    kept = MAX_MESSAGE_BYTES + 1
    assert [m.payload[:kept] for m in messages] == [payload[:kept] for payload in payloads]
    assert {(m.topic, m.retain, m.acknowledgement) for m in messages} == {
        ("t", True, b"\x40\x02\x00\x09")
    }


def test_paho_has_the_private_methods_that_the_client_relies_on():
    """If this fails, mend edge/uplink/client.py before allowing that paho in pyproject.toml."""
    methods = (Paho._sock_recv, Paho._packet_queue)
    assert [list(inspect.signature(method).parameters)[:5] for method in methods] == [
        ["self", "bufsize"],
        ["self", "command", "packet", "mid", "qos"],
    ]
    assert "self._sock_recv(" in inspect.getsource(Paho._packet_read)


def test_a_program_with_no_hub_asks_for_entries_again(rig, broker):
    with Subscriber(broker.port) as watcher, uplink_to(broker, rig) as uplink:
        stored = rig.deliver(Milk())
        assert uplink.wait_sent(60)
        receipt = {"journal": stored.journal, "time": 0, "confirmed": 0, "highest": 0}
        watcher.publish("lactoscreen/v1/sim-1/to/receipt", receipt | {"missing": [[1, 999]]})
        first, again = watcher.wait("result", 2)
    assert first == again


def test_the_backlog_waits_for_the_broker(rig, broker):
    broker.kill()
    for number in range(300):
        rig.unit.append(Alert(f"test-{number}", "kept"))
    last = rig.deliver(Milk())
    with uplink_to(broker, rig) as uplink:
        wait_until(lambda: uplink.fault)
        assert not uplink.wait_sent(0.05)
        assert "cannot reach the broker" in uplink.fault
    assert uplink.backlog == last.seq

    broker.start()
    with Subscriber(broker.port) as watcher, uplink_to(broker, rig) as uplink:
        watcher.wait("result")
        first, drained = watcher.wait("health", 2)[:2]
    assert [m["seq"] for _, m in watcher.messages if "seq" in m] == list(range(1, last.seq + 1))
    assert (first["backlog"], drained["backlog"], drained["sent"]) == (last.seq, 0, last.seq)
    assert drained["runtimes"] and drained["spectrometer"] == "SIM0000"


def test_it_reconnects_and_stops_while_a_broker_is_silent(rig, broker):
    with uplink_to(broker, rig) as uplink:
        rig.deliver(Milk())
        assert uplink.wait_sent(60)
        broker.kill()
        rig.deliver(Milk())
        assert uplink.backlog
        broker.start()
        assert uplink.wait_sent(60)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = UplinkConfig(broker=f"mqtt://127.0.0.1:{silent.getsockname()[1]}")
        with Uplink(rig.unit, config) as uplink:
            held, _ = silent.accept()
        assert uplink.fault is None  # it was still waiting for an answer
        held.close()


def test_the_will_names_its_connection_and_a_late_one_is_overwritten(rig, broker):
    with Subscriber(broker.port) as watcher, uplink_to(broker, rig):
        (birth,) = watcher.wait("status")
        with taking_over(broker):
            will = watcher.wait("status", 2)[1]
        second = watcher.wait("status", 3)[2]
        watcher.wait("health", 2)
        watcher.publish(STATUS, will, retain=True)
        assert watcher.wait("status", 5)[3:] == [will, second]
    assert will == birth | {"state": "lost"}
    assert (second["state"], second["connection"]) == ("online", birth["connection"] + 1)
    assert second["boot"] != birth["boot"]


@contextmanager
def taking_over(broker):
    """The broker drops a client when another connects under its id, as after a dead link."""
    with Link(UplinkConfig(broker=broker.url), "sim-1"):
        yield


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_denied_publish_is_reported_and_kept(rig, tmp_path, protocol, monkeypatch):
    monkeypatch.setattr(service, "_ECHO_S", 0.2)
    rules = tmp_path / "acl"
    rules.write_text("topic readwrite lactoscreen/v1/another/#\n")
    with Broker(tmp_path / "broker", f"acl_file {rules}") as broker:
        record = rig.deliver(Milk())
        with uplink_to(broker, rig, protocol=protocol) as uplink:
            alerts = rig.wait_for(lambda status: "uplink-denied" in status.alerts).alerts
            assert "lactoscreen/v1/sim-1/" in alerts["uplink-denied"]
            assert uplink.backlog >= record.seq

        rules.write_text("topic readwrite lactoscreen/#\n")
        broker.reload()
        with Subscriber(broker.port) as watcher, uplink_to(broker, rig, protocol=protocol):
            assert watcher.wait("result")[0]["seq"] == record.seq
            rig.wait_for(lambda status: "uplink-denied" not in status.alerts)


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("mqtt://broker.invalid", "plain text"),
        ("mqtt://localhost.invalid", "plain text"),
        ("http://localhost", "is not mqtts://"),
        ("localhost:1883", "is not mqtts://"),
        ("mqtt://localhost:99999", "out of range"),
        ("mqtts://me:secret@broker.invalid", "takes no login"),
    ],
)
def test_a_broker_that_is_unsafe_or_unclear_is_refused(url, why):
    with pytest.raises(ValueError, match=why) as refusal:
        UplinkConfig(broker=url)
    assert "secret" not in str(refusal.value)


def test_plain_text_needs_loopback_or_leave():
    assert UplinkConfig(broker="mqtt://[::1]").address() == ("::1", 1883, False)
    assert UplinkConfig(broker="mqtts://broker.invalid").address() == ("broker.invalid", 8883, True)
    assert not UplinkConfig(broker="mqtt://broker.invalid", allow_plain_text=True).address().tls
