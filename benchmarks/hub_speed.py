"""1,000 units send results at once: one hub on SQLite beside two paho subscribers, and then two
hubs that share the messages on PostgreSQL.

Run: python -m benchmarks.hub_speed [RESULTS_A_UNIT]
"""

import os
import resource
import socket
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from paho.mqtt import client as mqtt

from edge.core.messages import topic
from edge.unit.uplink_config import BrokerConfig
from fleet.store.database import open_database
from fleet.store.schema import clashes, entries
from tests.support.broker import Broker, wait_until
from tests.support.chaos import FORKS, Process, run_hub, stored
from tests.support.fleet import rows
from tests.support.postgres import Postgres
from tests.support.traffic import message

UNITS = [f"unit-{number}" for number in range(1000)]


def text(words):
    return len(words).to_bytes(2, "big") + words.encode()


def packet(first_byte, body):
    """The units' side is written out beforehand, so that it takes no processor from the hub."""
    length = [len(body)] if len(body) < 128 else [len(body) % 128 + 128, len(body) // 128]
    return bytes([first_byte, *length]) + body


def publish_packet(unit, seq):
    where, payload, _ = message(unit, seq, at=1.8e9 + 60 * seq)
    return packet(0x32, text(where) + seq.to_bytes(2, "big") + payload)


@contextmanager
def connected_units(port):
    with ExitStack() as held:
        links = []
        for unit in UNITS:
            links.append(held.enter_context(socket.create_connection(("127.0.0.1", port))))
            links[-1].sendall(packet(0x10, text("MQTT") + b"\x04\x02\x00\x00" + text(unit)))
            links[-1].recv(4)
        yield links


def paho_peer(port, counted, file):
    db = file and sqlite3.connect(file)
    if db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE results (topic, body)")

    def take(_client, _data, received):
        if db:
            with db:
                db.execute("INSERT INTO results VALUES (?, ?)", (received.topic, received.payload))
        counted.value += 1

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe(topic("+", "+"), qos=1)
    client.on_message = take
    client.connect("127.0.0.1", port)
    client.loop_forever()


def cpu_s(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def race(name, rounds, folder, subscribers, count):
    """Results a second, from the first publish until `count` has them all."""
    settings = ("max_queued_messages 1000000", "max_inflight_messages 0", "log_type subscribe")
    with Broker(folder / name, *settings) as broker, ExitStack() as held:
        processes = [held.enter_context(process) for process in subscribers(broker)]
        log = broker.folder / "mosquitto.log"
        wait_until(lambda: log.read_text().count("v1/+/+") >= len(processes))
        links = held.enter_context(connected_units(broker.port))
        total, idle_s = len(rounds) * len(UNITS), sum(map(cpu_s, processes))
        began = time.perf_counter()
        for packets in rounds:
            for link, one in zip(links, packets, strict=True):
                link.sendall(one)
        wait_until(lambda: count() >= total, 300)
        rate = total / (time.perf_counter() - began)
        cpu_us = (sum(map(cpu_s, processes)) - idle_s) / total * 1e6
    print(f"{name:<32} {rate:7,.0f} results/s, {cpu_us:4.0f} µs of its processor time each")
    return rate


def race_peer(name, rounds, folder, file=None):
    counted = FORKS.RawValue("i")

    def peer(broker):
        return [Process(paho_peer, broker.port, counted, file)]

    return race(name, rounds, folder, peer, lambda: counted.value)


def race_hubs(name, rounds, folder, database, hubs):
    def start(broker):
        config, share = BrokerConfig(broker=broker.url), "all" if hubs > 1 else None
        return [Process(run_hub, database, config, share) for _ in range(hubs)]

    with open_database(database) as engine, closing(engine.connect()) as db:
        newest = sa.select(sa.func.coalesce(sa.func.max(entries.c.id), 0))
        rate = race(name, rounds, folder, start, lambda: db.scalar(newest))
        assert (stored(engine), rows(engine, clashes)) == (len(rounds) * len(UNITS), [])
    return rate


def main(each):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    rounds = [[publish_packet(unit, seq) for unit in UNITS] for seq in range(1, each + 1)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        commits = race_peer("paho, committing each", rounds[: each // 10], folder, folder / "peer")
        drops = race_peer("paho, storing nothing", rounds, folder)
        ours = race_hubs("one hub on SQLite", rounds, folder, folder / "hub.sqlite", 1)
        print(f"  target 8,000; {ours / commits:.1f}x the first peer")
        print(f"  {ours / drops:.0%} of the second (target 70 %)")
        with Postgres() as server:
            race_hubs(
                "two hubs on PostgreSQL", rounds[: each // 3], folder, server.new_database(), 2
            )
        print(f"  each of {each // 3 * len(UNITS)} results is stored once")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
