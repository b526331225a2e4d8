"""A hub that has heard a month from a small simulated fleet, in which some things went wrong."""

import hashlib
import itertools
import time

import msgspec
import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge.core.commands import Command, Install
from edge.core.finding import Finding
from edge.core.messages import Calibration, ReadingPiece, Report, Status, topic
from edge.core.record import LabResult
from edge.sim.milk import milking, random_cow
from edge.sim.spectra import Spectrometer
from edge.store.raw import pack_readings
from fleet.control import plans, review, rollouts
from fleet.dashboard.app import create_app
from fleet.hub.ingest import ingest
from fleet.store.database import writing
from fleet.store.schema import DAY_S
from fleet.store.totals import fold_all
from tests.support.traffic import JOURNAL, heartbeat, message, record

SITES = {
    "hillside-1": "Hillside",
    "hillside-2": "Hillside",
    "lakeshore-1": "Lakeshore",
    "ridge-1": "Ridge",
    "valley-1": "Valley",
    "valley-2": "Valley",
}
DRIFTING, LOST, REFUSING = "valley-2", "ridge-1", "lakeshore-1"
WATERING = ("valley-1", "007")
DAYS = 30
NOON = (time.time() // DAY_S - 1.5) * DAY_S
REFUSAL = "wrong instrument: the bundle is for nirscan, and this unit has a neospectra"

_BUNDLE = "5c1e09a7b3d2".ljust(64, "0")
_HALF_WIDTHS = {"fat_pct": 0.15, "protein_pct": 0.12, "snf_pct": 0.2, "added_water_pct": 5}


def client_of(engine, host="127.0.0.1", names=()):
    return create_app(engine, host, names).test_client()


def hear(engine, *messages):
    """Store messages, and do the hub's chores."""
    outcome = ingest(engine, messages)
    with writing(engine) as db:
        rollouts.advance(db)
        review.review_due(db)
    fold_all(engine)
    return outcome


def delivery(unit, seq, fat_pct=4.0, *, at=NOON, **fields):
    usual = {"sample": f"{unit}-{seq}", "delivery": None, "verdict": "pass", "simulated": False}
    findings = {"fat_pct": Finding(fat_pct, fat_pct - 0.1, fat_pct + 0.1)}
    return message(unit, seq, record(seq, **usual | {"findings": findings} | fields), at=at)


def said(unit, leaf, content):
    return topic(unit, leaf), msgspec.json.encode(content), False


def raw_readings(unit, seq, readings):
    data = readings if isinstance(readings, bytes) else pack_readings(readings)
    piece = ReadingPiece(hashlib.sha256(data).hexdigest(), 0, data, JOURNAL, seq, len(data))
    return said(unit, "reading", piece)


def scans(milk, rng, count=2):
    return [Spectrometer().scan(milk, rng) for _ in range(count)]


def order(engine, name, units, action, *, held=(), soak_s=None):
    """Queue a command for each unit, and give their reports' beginnings: id and digest."""
    key, now = Ed25519PrivateKey.generate(), time.time()
    planned = [
        plans.Planned(
            plans.sign(key, Command(f"{name}-{n}", unit, now + n / 1e3, now + DAY_S, action)),
            unit in held,
        )
        for n, unit in enumerate(units, 1)
    ]
    with writing(engine) as db:
        plans.submit(db, plans.Plan(name, planned, [], soak_s))
    return {each.command.unit: (each.command.id, each.signed.digest) for each in planned}


def fill_month(engine, suppliers=8):
    for number, unit in enumerate(SITES):
        hear(engine, *_month_of(unit, suppliers, np.random.default_rng(number)))
    install = Install("bundle", "master-2", "9f3c20ab" * 8, 4096)
    sent = order(engine, "7d41c2e0", SITES, install, held=list(SITES)[3:], soak_s=DAY_S)
    reports = [said(unit, "report", Report(*sent[unit], "done")) for unit in list(SITES)[:2]]
    hear(engine, *reports, said(REFUSING, "report", Report(*sent[REFUSING], "refused", REFUSAL)))


def _month_of(unit, suppliers, rng):
    seqs, now = itertools.count(1), time.time()
    cows = [random_cow(rng) for _ in range(suppliers)]
    check_milk, serial = milking(cows[0], rng), f"SIM-{unit}"
    for ago in range(DAYS - 1, 1 if unit == LOST else -1, -1):
        start = (now // DAY_S - ago) * DAY_S
        length_s = min(DAY_S, now - start)
        drift = 0.035 * max(0, 12 - ago) if unit == DRIFTING else 0
        check = _check(check_milk, drift, rng, sample=f"check-{ago}", spectrometer=serial)
        yield message(unit, next(seqs), check, at=start + length_s / 5)
        for supplier, cow in enumerate(cows, 1):
            if supplier > 8 and rng.random() < 0.15:
                continue
            seq, name, at = next(seqs), f"{supplier:03d}", start + length_s * rng.uniform(0.25, 0.8)
            watered = (unit, name) == WATERING and ago < 10
            milk, sample = milking(cow, rng).watered(20 * watered), f"{unit}-{seq}"
            fields = {
                "sample": sample,
                "delivery": sample,
                "supplier": name,
                "audit": supplier == 1,
            }
            entry = _delivery(seq, milk, watered, drift, rng, spectrometer=serial, **fields)
            yield message(unit, seq, entry, at=at)
            if entry.audit or watered:
                yield raw_readings(unit, seq, scans(milk, rng))
            if entry.audit and ago:
                values = {
                    name: round(getattr(milk, name), 2) for name in ("fat_pct", "protein_pct")
                }
                yield message(unit, next(seqs), LabResult(sample, values), at=at + 600)
    yield said(unit, "status", Status("lost" if unit == LOST else "online", "boot", 1))
    where, health, _ = _health(unit, next(seqs) - 1, check, spectrometer=serial, time=at)
    yield where, health, unit == LOST


def _findings(milk, water_pct, drift, rng):
    true = {name: getattr(milk, name, water_pct) for name in _HALF_WIDTHS}
    true["fat_pct"] += drift
    found = {}
    for name, half in _HALF_WIDTHS.items():
        value = true[name] + rng.normal(0, half / 2.5)
        found[name] = Finding(*(round(float(value + step), 3) for step in (0, -half, half)))
    return found


def _delivery(seq, milk, watered, drift, rng, **fields):
    verdict = str(
        rng.choice(["pass", "borderline", "refer", "invalid"], p=[0.9, 0.06, 0.025, 0.015])
    )
    action, reasons = {
        "pass": ("accept", []),
        "borderline": ("accept", ["Solids-not-fat is close to its minimum."]),
        "refer": ("hold", ["The milk is unlike the calibration."]),
        "invalid": ("measure again", ["The dish is empty."]),
        "fail": ("reject", ["Suspected adulteration: added water."]),
    }[verdict := "fail" if watered else verdict]
    findings = {} if verdict == "invalid" else _findings(milk, 20 * watered, drift, rng)
    return record(seq, verdict=verdict, action=action, reasons=reasons, findings=findings, **fields)


def _check(milk, drift, rng, **fields):
    found = _findings(milk, 0, drift, rng)
    findings = {
        name: Finding(found[name].value, getattr(milk, name) - half, getattr(milk, name) + half)
        for name, half in list(_HALF_WIDTHS.items())[:3]
    }
    verdict = "pass" if all(f.low <= f.value <= f.high for f in findings.values()) else "fail"
    fields |= {"delivery": None, "supplier": None, "quantity_kg": None, "action": None}
    return record(0, purpose="check", lot="A12", verdict=verdict, findings=findings, **fields)


def _health(unit, sent, check, **fields):
    fat = check.findings["fat_pct"]
    failure = f"Fat of the check sample reads {fat.value:.2f}; its target is {fat.high - 0.15:.2f}."
    return heartbeat(
        unit,
        sent,
        site=SITES[unit],
        state="ready",
        simulated=True,
        check="failed" if unit == DRIFTING else "passed",
        alerts={"check-failed": failure} if unit == DRIFTING else {},
        check_age_s=9000,
        reference_age_s=1500,
        abnormal_share=0.02,
        temperature_c=54.0,
        disk_free_bytes=21 * 10**9,
        version="0.1.0",
        bundles={"master": _BUNDLE},
        runtimes={"master": "onnxruntime float32"},
        rules={"": "demo@1"},
        instrument="neospectra",
        clock_synced=True,
        calibrations=[Calibration(_BUNDLE, "", dict.fromkeys(_HALF_WIDTHS, (1.0, 0.0)), False)],
        **fields,
    )
