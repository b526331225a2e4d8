"""Plausible messages from units that do not exist, for filling a hub."""

import random
import time

import msgspec

from edge.core.finding import Finding
from edge.core.messages import Heartbeat, Span, entry_message, topic
from edge.core.record import Record, Stamped

JOURNAL = "0a1b2c3d"


def record(number, **fields):
    """A routine delivery. The same number always gives the same one."""
    rng = random.Random(number)
    means = {"fat_pct": 4.0, "protein_pct": 3.3, "lactose_pct": 4.7, "snf_pct": 8.7}
    values = {name: rng.gauss(mean, 0.2) for name, mean in means.items()}
    values["added_water_pct"] = rng.gauss(0, 3)
    routine = {
        "sample": f"{number:x}",
        "verdict": rng.choices(["pass", "borderline", "refer", "fail"], [92, 4, 2, 2])[0],
        "reasons": [],
        "findings": {
            name: Finding(*(round(value + step, 5) for step in (0, -0.15, 0.15)))
            for name, value in values.items()
        },
        "action": "accept",
        "simulated": True,
        "bundles": {"master": "5c1e09a7b3d2"},
        "rules": "demo@1",
        "delivery": f"{number:x}",
        "supplier": f"{rng.randrange(400):03d}",
        "milk": "cow",
        "quantity_kg": round(rng.uniform(2, 40), 1),
        "spectrometer": "SIM0000",
        "scans": 2,
    }
    return Record(**routine | fields)


def message(unit, seq, entry=None, *, at=1.8e9, journal=JOURNAL):
    """What `fleet.hub.ingest.ingest` takes."""
    name = f"{unit}-{seq}"
    entry = entry or record(seq, sample=name, delivery=name)
    return *entry_message(unit, Stamped(seq, journal, at, "boot", 0.0, True, entry)), False


def heartbeat(unit, sent, *, journal=JOURNAL, **fields):
    usual = {
        "time": time.time(),
        "every_s": 300,
        "journal": journal,
        "spans": [Span(journal, 1, sent)],
        "sent": sent,
        "last_seq": sent,
        "confirmed": 0,
        "backlog": 0,
        "backlog_age_s": 0,
    }
    return topic(unit, "health"), msgspec.json.encode(Heartbeat(**usual | fields)), False
