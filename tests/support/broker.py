"""A real Mosquitto on a free loopback port, and a plain subscriber to watch it."""

import getpass
import json
import signal
import socket
import subprocess
import threading
import time

from paho.mqtt import client as mqtt

from tests.support.needs import need_program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=90):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """Open to all, with `settings` added; or run from the lines of `config`, which name `port`."""

    def __init__(self, folder, *settings, port=None, config=None):
        self.port = port or free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        lines = config or [f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        self._config = folder / "test-mosquitto.conf"
        self._config.write_text("\n".join([f"user {getpass.getuser()}", *lines, *settings, ""]))
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        log = self.folder / "mosquitto.log"
        with log.open("ab") as output:
            command = [need_program("mosquitto"), "-c", self._config]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        wait_until(lambda: self._process.poll() is not None or is_listening(self.port))
        assert self._process.poll() is None, log.read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def reload(self):
        log = self.folder / "mosquitto.log"
        before = log.read_text().count("Reloading config")
        self._process.send_signal(signal.SIGHUP)
        wait_until(lambda: log.read_text().count("Reloading config") > before)


class Subscriber:
    """Collects (topic, parsed JSON) from the moment it is entered."""

    def __init__(self, port, topic="lactoscreen/v1/#"):
        self.messages = []
        self._port, self._topic = port, topic
        self._client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)

    def __enter__(self):
        subscribed = threading.Event()
        client = self._client
        client.on_connect = lambda *_: client.subscribe(self._topic, qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = self._keep
        client.connect("127.0.0.1", self._port)
        client.loop_start()
        assert subscribed.wait(60)
        return self

    def __exit__(self, *exception):
        self._client.disconnect()
        self._client.loop_stop()

    def on(self, leaf):
        """The messages whose topic ends in `leaf`."""
        return [message for topic, message in self.messages if topic.endswith(f"/{leaf}")]

    def wait(self, leaf, count=1):
        wait_until(lambda: len(self.on(leaf)) >= count)
        return self.on(leaf)

    def publish(self, topic, payload, retain=False):
        payload = payload if isinstance(payload, bytes) else json.dumps(payload)
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(60)

    def _keep(self, _client, _data, message):
        try:
            self.messages.append((message.topic, json.loads(message.payload)))
        except ValueError:
            self.messages.append((message.topic, message.payload))
