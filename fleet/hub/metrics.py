"""The hub's figures for Prometheus."""

import time
from collections.abc import Iterator

import sqlalchemy as sa
from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from fleet.hub.service import Hub
from fleet.store.schema import alerts, commands, journals, units


def add_metrics(app: Flask, hub: Hub, engine: sa.Engine) -> Flask:
    registry = CollectorRegistry()
    registry.register(_Figures(hub, engine))

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    return app


class _Figures(Collector):
    def __init__(self, hub: Hub, engine: sa.Engine) -> None:
        self._hub, self._engine = hub, engine

    def collect(self) -> Iterator[Metric]:
        handled = CounterMetricFamily(
            "lactoscreen_messages", "Entries and faulty messages at this hub", labels=["outcome"]
        )
        for outcome, count in self._hub.counts.items():
            handled.add_metric([outcome], count)
        yield handled
        up = self._hub.connected.is_set()
        yield GaugeMetricFamily("lactoscreen_broker_connected", "1 while connected", value=up)
        with self._engine.connect() as db:
            yield _by(db, "units", "Units by connection", units.c.state, ~units.c.revoked)
            yield _by(db, "alerts", "Open alerts", alerts.c.code, sa.true())
            yield _by(db, "commands", "Commands", commands.c.state, sa.true())
            missing = db.scalar(sa.select(sa.func.sum(journals.c.missing))) or 0
            seen = db.scalar(sa.select(sa.func.min(units.c.seen)).where(~units.c.revoked))
        yield GaugeMetricFamily("lactoscreen_missing_entries", "Sent, not stored", int(missing))
        silence_s = time.time() - seen if seen else 0
        yield GaugeMetricFamily("lactoscreen_longest_silence_seconds", "Of any unit", silence_s)


def _by(
    db: sa.Connection, name: str, text: str, label: sa.Column[str], where: sa.ColumnElement[bool]
) -> Metric:
    gauge = GaugeMetricFamily(f"lactoscreen_{name}", text, labels=[label.name])
    for value, count in db.execute(sa.select(label, sa.func.count()).where(where).group_by(label)):
        gauge.add_metric([value or "unknown"], count)
    return gauge
