"""paho's client, with incoming messages read and acknowledged in bulk.

paho makes five system calls for each message, which costs more than the hub's storing it, and
holds a message of any size in memory. So PUBLISH packets are cut from the stream here (MQTT 5,
section 3.3), and paho is handed every other packet as if from its socket. That takes two of
its private methods, `_sock_recv` and `_packet_queue`, so pyproject.toml limits its version.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from paho.mqtt import client as mqtt

from edge.core.messages import MAX_MESSAGE_BYTES

_KEPT_BYTES = MAX_MESSAGE_BYTES + 2**17  # of a packet: room for any topic, and still too large
_READ_BYTES = 2**18
_BATCH_BYTES = 2**24


class Message(msgspec.Struct, gc=False):
    """`acknowledgement` is the packet that tells the broker that it may forget the message."""

    topic: str
    payload: bytes
    retain: bool
    acknowledgement: bytes


class Client(mqtt.Client):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._unread = self._for_paho = b""
        self._excess = 0
        self._closed = False

    def receive(self, limit: int) -> list[Message]:
        """What has arrived, without waiting. Reading stops once there are `limit` messages."""
        messages: list[Message] = []
        room = _BATCH_BYTES
        while len(messages) < limit and room > 0 and not self._closed:
            try:
                data = super()._sock_recv(_READ_BYTES)
            except BlockingIOError:
                break
            except OSError:
                data = b""
            skipped = min(self._excess, len(data))
            self._closed, self._excess, room = not data, self._excess - skipped, room - len(data)
            self._cut(self._unread + data[skipped:], messages)
        while (self._for_paho or self._closed) and self.socket():
            self.loop_read()
        return messages

    def acknowledge(self, messages: Iterable[Message]) -> None:
        if packets := b"".join([message.acknowledgement for message in messages]):
            self._packet_queue(mqtt.PUBACK, packets, 0, 1)

    def _cut(self, data: bytes, messages: list[Message]) -> None:
        has_properties, start, size = self.protocol == mqtt.MQTTv5, 0, len(data)
        while start + 1 < size:
            length, at = _varint(data, start + 1)
            end = at + min(length, _KEPT_BYTES)
            if end > size:
                break
            flags = data[start]
            if flags & 0xF0 == mqtt.PUBLISH:
                after = at + 2 + int.from_bytes(data[at : at + 2], "big")
                where, answer = data[at + 2 : after].decode(errors="replace"), b""
                if flags & 0x06:
                    answer, after = b"\x40\x02" + data[after : after + 2], after + 2
                if has_properties:
                    after = sum(_varint(data, after))
                messages.append(Message(where, data[after:end], bool(flags & 1), answer))
            else:
                self._for_paho += data[start:end]
            start = at + length
        self._unread, self._excess = data[start:], self._excess + max(0, start - size)

    def _sock_recv(self, bufsize: int) -> bytes:
        if not (self._for_paho or self._closed):
            raise BlockingIOError
        data, self._for_paho = self._for_paho[:bufsize], self._for_paho[bufsize:]
        return data


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends. One that is cut short ends beyond the data."""
    number = shift = 0
    for byte in data[at : at + 4]:
        number, shift, at = number | (byte & 0x7F) << shift, shift + 7, at + 1
        if byte < 0x80:
            return number, at
    return number, len(data) + 1
