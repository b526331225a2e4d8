"""One connection to a broker, driven by the thread that owns it.

paho's own thread and queue are left unused: they would send again, after a reconnection, what
the journal is about to send again, and hide a publish that the broker denied.
"""

import select
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge.core.errors import DeviceError
from edge.unit.uplink_config import BrokerConfig
from edge.uplink.client import Client, Message
from edge.uplink.credentials import Credentials

_KEEPALIVE_S = 60
_CONNECT_S = 20.0
_WINDOW = 128
_SPARE = 4  # places in the window that are kept for status, health and reports

Acknowledged = Callable[[str | None], None]  # takes the broker's reason for a denial


class Link:
    """Connected once it is made. Every failure is a `DeviceError`, after which it is spent.

    With `session_s`, the broker keeps the subscriptions and their messages that long. With
    `backlog`, it may send that many messages ahead, and the caller must `acknowledge` them.
    """

    def __init__(
        self,
        config: BrokerConfig,
        client_id: str,
        *,
        will: tuple[str, msgspec.Struct] | None = None,
        session_s: int = 0,
        backlog: int = 0,
    ) -> None:
        self._config, self._backlog = config, backlog
        self._early: list[Message] = []
        self._waiting: dict[int, Acknowledged | None] = {}
        self._queued: deque[tuple[str, bytes, bool, Acknowledged | None]] = deque()
        self._window = 0
        self._ended: str | None = None
        modern = config.protocol == "5"
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if modern else not session_s,
            protocol=mqtt.MQTTv5 if modern else mqtt.MQTTv311,
            reconnect_on_failure=False,
        )
        client.max_inflight_messages = 0
        client.connect_timeout = _CONNECT_S
        client.on_socket_open = _send_at_once
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_subscribe = self._on_subscribe
        if will:
            client.will_set(will[0], msgspec.json.encode(will[1]), qos=1, retain=True)
        try:
            self._connect(_session(session_s, backlog) if modern else {})
        except OSError as error:
            self.close()
            raise DeviceError(f"cannot reach the broker {config.broker}: {error}") from error

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @property
    def room(self) -> int:
        """How many more messages may be published before one is acknowledged."""
        return max(0, max(1, self._window - _SPARE) - len(self._waiting))

    def subscribe(self, *filters: str) -> None:
        self._client.subscribe([(name, 1) for name in filters])

    def unsubscribe(self, name: str) -> None:
        self._client.unsubscribe(name)

    def publish(
        self,
        topic: str,
        message: bytes | msgspec.Struct,
        *,
        retain: bool = False,
        then: Acknowledged | None = None,
    ) -> None:
        """Publish at QoS 1. A later `poll` calls `then` with the broker's answer."""
        payload = message if isinstance(message, bytes) else msgspec.json.encode(message)
        self._queued.append((topic, payload, retain, then))
        self._send_queued()

    def poll(
        self, timeout_s: float, *, wake: socket.socket | None = None, limit: int = 100
    ) -> list[Message]:
        """Wait for traffic, or for `wake` to be readable. Return about `limit` messages at most."""
        client, received, self._early = self._client, self._early, []
        stream: Any = client.socket()
        if stream is not None and self._ended is None and not received:
            reading = [stream, wake] if wake else [stream]
            select.select(reading, [stream] * client.want_write(), [], timeout_s)
            received = client.receive(limit)
            if not self._backlog:
                self.acknowledge(received)
            self._send_queued()
            client.loop_write()
            client.loop_misc()
        if self._ended is not None and not received:
            raise DeviceError(self._ended)
        return received

    def acknowledge(self, messages: Iterable[Message]) -> None:
        self._client.acknowledge(messages)

    def leave(self, timeout_s: float) -> None:
        """Wait for what is unacknowledged, then disconnect so that the will is not sent."""
        deadline = time.monotonic() + timeout_s
        while self._waiting and (left_s := deadline - time.monotonic()) > 0:
            self.poll(left_s)
        if not self._waiting:
            self._client.disconnect()

    def close(self) -> None:
        if stream := self._client.socket():
            stream.close()

    def _send_queued(self) -> None:
        """A broker may hang up on a client that has more under way than it allowed."""
        while self._queued and len(self._waiting) < self._window:
            topic, payload, retain, then = self._queued.popleft()
            self._waiting[self._client.publish(topic, payload, qos=1, retain=retain).mid] = then

    def _connect(self, options: dict[str, Any]) -> None:
        config, client = self._config, self._client
        host, port, tls = config.address()
        credentials = Credentials(config.credentials)
        if tls:
            client.tls_set_context(credentials.tls())
        if config.username is not None:
            client.username_pw_set(config.username, credentials.password())
        client.connect(host, port, _KEEPALIVE_S, **options)
        deadline = time.monotonic() + _CONNECT_S
        while not self._window:
            if time.monotonic() > deadline:
                raise TimeoutError("it does not answer")
            self._early = self.poll(0.5)

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, code: Any, offer: Any) -> None:
        if code.is_failure:
            self._ended = f"the broker refused the connection ({code})"
        else:
            self._window = min(getattr(offer, "ReceiveMaximum", _WINDOW), _WINDOW)

    def _on_disconnect(self, _client: Any, _data: Any, _flags: Any, code: Any, _: Any) -> None:
        self._ended = self._ended or (
            f"the connection to the broker ended ({code})"
            if self._window
            else "it closed the connection; check the credentials and the protocol version"
        )

    def _on_publish(self, _client: Any, _data: Any, mid: int, code: Any, _: Any) -> None:
        if then := self._waiting.pop(mid, None):
            then(str(code) if code.is_failure else None)

    def _on_subscribe(self, _client: Any, _data: Any, _mid: int, codes: Any, _: Any) -> None:
        if refusal := next((code for code in codes if code.is_failure), None):
            self._ended = f"the broker denied a subscription ({refusal})"


def _send_at_once(_client: Any, _data: Any, stream: Any) -> None:
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


def _session(session_s: int, backlog: int) -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval = session_s
    if backlog:
        properties.ReceiveMaximum = backlog
    return {"clean_start": not session_s, "properties": properties}
