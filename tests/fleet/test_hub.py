"""Hubs at work, on a real Mosquitto."""

import re
import shutil
import signal
import subprocess
import tracemalloc
from urllib.request import urlopen

import pytest

from edge.core.messages import MAX_MESSAGE_BYTES
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.journal import FILE
from edge.unit.config import Routine
from edge.unit.uplink_config import BrokerConfig, UplinkConfig
from edge.uplink.link import Link
from edge.uplink.service import Uplink
from fleet.hub.service import Hub
from fleet.store import schema
from fleet.store.database import open_database
from fleet.store.units import decode_heartbeat
from tests.support.broker import Broker, wait_until
from tests.support.chaos import stored
from tests.support.command import COMMAND
from tests.support.fleet import invoke, rows, wait_confirmed
from tests.support.traffic import message

IS_RESULT = schema.entries.c.kind == "result"


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "broker", "log_type subscribe") as broker:
        yield broker


@pytest.fixture
def lite(tmp_path):
    with open_database(tmp_path / "hub.sqlite") as engine:
        yield engine


def hub_on(broker, engine, share=None):
    return Hub(engine, BrokerConfig(broker=broker.url), share)


def wait_subscribed(broker, hubs=1):
    wait_until(lambda: (broker.folder / "mosquitto.log").read_text().count("v1/+/+") >= hubs)


def publish(broker, messages):
    with Link(BrokerConfig(broker=broker.url), "") as link:
        for where, payload, _ in messages:
            link.publish(where, payload)
        link.leave(60)


def send_all(broker, rig):
    config = UplinkConfig(broker=broker.url, settle_s=0.05, health_s=0.5)
    with Uplink(rig.unit, config) as rig.uplink:
        rig.deliver(Milk(), supplier="007")
        wait_confirmed(rig)


def write_config(folder, data_dir):
    path = folder / "unit.toml"
    path.write_text(f'unit = "sim-1"\ndata_dir = "{data_dir}"\nsimulated = true\n')
    return path


def test_two_hubs_on_postgresql_share_the_messages_and_store_each_once(broker, postgres, tmp_path):
    messages = [message(f"unit-{unit}", seq) for seq in range(1, 11) for unit in range(30)]
    with open_database(postgres.new_database()) as engine, hub_on(broker, engine, "all") as one:
        with hub_on(broker, engine, "all") as other:
            wait_subscribed(broker, 2)
            publish(broker, messages + messages[::-1])
            wait_until(lambda: (one.counts + other.counts).total() == 600)
            assert one.counts + other.counts == {"stored": 300, "duplicate": 300}
            assert one.counts.total() and other.counts.total()
        with Rig(tmp_path / "unit") as rig:
            send_all(broker, rig)
        assert len(rows(engine, schema.entries, IS_RESULT)) == 301


def test_the_hub_outlasts_a_crash_of_postgresql(broker, postgres):
    with open_database(postgres.new_database()) as engine, hub_on(broker, engine) as hub:
        wait_subscribed(broker)
        postgres.stop()
        try:
            publish(broker, [message("a", 1), message("a", 2)])
            assert "the database" in wait_until(lambda: hub.fault)
        finally:
            postgres.start()
        wait_until(lambda: stored(engine) == 2)


def test_a_huge_message_is_set_aside_without_being_held_in_memory(broker, lite):
    where, payload, _ = message("a", 1)
    huge = broker.folder / "huge.json"
    huge.write_bytes(payload + b" " * (120 * MAX_MESSAGE_BYTES))
    at_the_limit = (where, payload.ljust(MAX_MESSAGE_BYTES), False)
    with hub_on(broker, lite) as hub:
        wait_subscribed(broker)
        tracemalloc.start()
        try:
            sender = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1"]
            subprocess.run([*sender, "-t", where, "-f", huge], check=True)
            publish(broker, [at_the_limit, message("a", 2)])
            wait_until(lambda: hub.counts.total() == 3)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert +hub.counts == {"stored": 2, "set_aside": 1}
    assert peak < huge.stat().st_size / 3
    assert "larger than the limit" in invoke("hub", "set-aside", "--database", lite.url.database)


def test_the_command_serves_metrics_speaks_mqtt_3_and_stops_cleanly(broker, lite):
    options = ["--broker", broker.url, "--database", lite.url.database, "--protocol", "3.1.1"]
    command = [*COMMAND, "hub", "run", *options, "--dashboard", "off", "--metrics", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as hub:
        try:
            url = re.search(r"http\S+", hub.stderr.readline())[0]
            wait_subscribed(broker)
            publish(broker, [message("a", 1), message("a", 1), (message("a", 2)[0], b"{", False)])
            wait_until(lambda: '{outcome="set_aside"} 1.0' in urlopen(url).read().decode())
            metrics = urlopen(url).read().decode()
        finally:
            hub.send_signal(signal.SIGTERM)
    assert hub.returncode == 0
    assert 'lactoscreen_messages_total{outcome="stored"} 1.0' in metrics
    assert 'lactoscreen_messages_total{outcome="duplicate"} 1.0' in metrics
    assert "lactoscreen_broker_connected 1.0" in metrics


def test_a_hub_restored_from_a_backup_gets_the_rest_again(broker, lite, tmp_path):
    backup, new = tmp_path / "backup.sqlite", tmp_path / "new.sqlite"
    config = UplinkConfig(broker=broker.url, settle_s=0.05, health_s=0.5, readings="all")

    def deliver_until_stored(engine, results):
        rig.deliver(Milk())
        wait_confirmed(rig)
        wait_until(lambda: len(rows(engine, schema.readings)) == results)
        wait_until(lambda: not decode_heartbeat(rows(engine, schema.units)[0].health).readings)

    with Rig(tmp_path / "unit") as rig, Uplink(rig.unit, config) as rig.uplink:
        with hub_on(broker, lite):
            deliver_until_stored(lite, 1)
            invoke("hub", "backup", backup, "--database", lite.url.database)
            deliver_until_stored(lite, 2)
        invoke("hub", "restore", backup, "--database", new)
        with open_database(new) as restored, hub_on(broker, restored):
            deliver_until_stored(restored, 3)
            assert stored(restored) == rig.unit.journal.last_seq


def test_a_card_replaced_from_a_backup_keeps_its_baselines_and_clashes_with_nothing(
    broker, lite, tmp_path
):
    card, backup = tmp_path / "card", tmp_path / "unit.zip"
    config = write_config(tmp_path, card)
    with hub_on(broker, lite):
        with Rig(card, rules="demo") as rig:
            send_all(broker, rig)
            invoke("backup", backup, "--config", config)
            send_all(broker, rig)
        shutil.rmtree(card)
        invoke("restore", backup, "--config", config)
        with Rig(card, bundles=()) as rig:
            send_all(broker, rig)
            newest = next(rig.unit.journal.find(kind="result", newest_first=True))
    assert newest.entry.baseline["added_water_pct"].count == 2
    assert len(rows(lite, schema.entries, IS_RESULT)) == 3
    assert rows(lite, schema.alerts) == []


def test_a_cloned_card_raises_an_alert_and_loses_no_record(broker, lite, tmp_path):
    journal = tmp_path / "card" / FILE
    with Rig(journal.parent):
        pass
    image = journal.read_bytes()
    with hub_on(broker, lite):
        for _clone in range(2):
            journal.write_bytes(image)
            with Rig(journal.parent) as rig:
                send_all(broker, rig)
    assert [alert.code for alert in rows(lite, schema.alerts)] == ["cloned"]
    assert len(rows(lite, schema.entries, IS_RESULT) + rows(lite, schema.clashes)) == 2


def test_a_unit_with_no_network_sends_a_file(engine, database, tmp_path):
    stick = tmp_path / "unit.jsonl.gz"
    with Rig(tmp_path / "card", routine=Routine(audit_pct=0)) as rig:
        rig.deliver(Milk())
        collected = rig.deliver(Milk(), purpose="calibration")
        invoke("outbox", stick, "--config", write_config(tmp_path, tmp_path / "card"))

    cut = tmp_path / "cut.jsonl.gz"
    cut.write_bytes(stick.read_bytes()[:-9])
    assert "is damaged" in invoke("hub", "import", cut, "--database", database, status=2)
    assert stored(engine) == 0
    invoke("hub", "import", stick, stick, "--database", database)
    assert stored(engine) == collected.seq
    assert [row.seq for row in rows(engine, schema.readings)] == [collected.seq]
    assert rows(engine, schema.fleet_days)[0].n_measured == 1
