"""What the demo prints: each delivery as judged, and as it arrives from the broker."""

import contextlib
import queue
import threading
from collections.abc import Iterator

import click
import msgspec

from edge.cli.printing import COLOURS, print_screenings, printable
from edge.core.errors import DeviceError
from edge.core.messages import topic
from edge.core.record import Record, Stamped
from edge.screening.terms import reading_of, term
from edge.unit.uplink_config import BrokerConfig
from edge.uplink.link import Link

_ARRIVAL_S = 3.0


class _Result(msgspec.Struct):
    journal: str
    seq: int
    sample: str
    verdict: str


class Show:
    """With `as_json`, standard output holds the records alone."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._arrived: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()
        self._listening = threading.Event()

    def say(self, text: str) -> None:
        click.echo(text, err=self._as_json)

    def delivery(self, stamped: Stamped, truth: str) -> None:
        record = stamped.entry
        assert isinstance(record, Record)
        if self._as_json:
            print_screenings([record], "json")
        else:
            self.say(f"\nSupplier {record.supplier} brings {truth}")
            for name, finding in record.findings.items():
                self.say(f"  {term(name):<16}{reading_of(name, finding)}")
            verdict = click.style(record.verdict.upper(), COLOURS[record.verdict], bold=True)
            self.say(f"  {verdict}: {record.action}")
            for reason in record.reasons:
                self.say(f"    {reason}")
        self._await(stamped)

    @contextlib.contextmanager
    def listening(self, broker: BrokerConfig, unit: str) -> Iterator[None]:
        """Subscribe to a unit's results, as any other program could."""
        done, tried = threading.Event(), threading.Event()

        def listen() -> None:
            # The unit's own uplink reports a broker that is down.
            with contextlib.suppress(DeviceError), Link(broker, "") as link:
                link.subscribe(topic(unit, "result"))
                link.poll(_ARRIVAL_S)
                self._listening.set()
                tried.set()
                while not done.is_set():
                    for message in link.poll(0.2):
                        self._arrived.put((message.topic, bytes(message.payload)))
            self._listening.clear()
            tried.set()

        threading.Thread(target=listen, name="subscriber", daemon=True).start()
        tried.wait(_ARRIVAL_S)
        try:
            yield
        finally:
            done.set()

    def _await(self, stamped: Stamped) -> None:
        while self._listening.is_set():
            try:
                where, payload = self._arrived.get(timeout=_ARRIVAL_S)
                result = msgspec.json.decode(payload, type=_Result)
            except queue.Empty:
                self._listening.clear()
            except msgspec.DecodeError:
                continue  # somebody else's message on a shared broker
            else:
                if (result.journal, result.seq) == (stamped.journal, stamped.seq):
                    what = printable(f"sample {result.sample}, {result.verdict}")
                    self.say(
                        f"  Received from the broker on {where}: {what} ({len(payload)} bytes)"
                    )
                    return
