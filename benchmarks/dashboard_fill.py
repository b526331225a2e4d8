"""A year of a large simulated fleet, written into a hub's database by bulk SQL.

Units take turns, so that the rows of one unit lie scattered as they do on a real hub. Each has a
daily check, every site numbers its suppliers from 001, and one delivery in 50 is audited.
"""

import time

import numpy as np
import sqlalchemy as sa

from edge.core.commands import Install
from edge.core.messages import Calibration, Report, Status
from edge.sim.milk import milking, random_cow
from fleet.hub.ingest import ingest
from fleet.store.database import is_sqlite, write_mark, writing
from fleet.store.schema import DAY_S, entries, fleet_days, unit_days
from fleet.store.search import unindexed
from fleet.store.sums import day_of, sums
from fleet.store.units import raise_alert
from tests.support.dashboard import REFUSAL, order, raw_readings, said, scans
from tests.support.traffic import JOURNAL, heartbeat

DAYS = 365
UNITS_A_SITE = 4
SUPPLIERS = 97
AUDIT_EVERY = 50
ROLLOUTS = 12

_BUNDLE = "5c1e09a7".ljust(64, "0")
# Hundredths of a percent: the lowest value, and how many there are above it.
_FINDINGS = {
    "fat_pct": (330, 149),
    "protein_pct": (300, 61),
    "lactose_pct": (450, 41),
    "snf_pct": (830, 83),
    "added_water_pct": (-500, 1009),
}


def unit_name(number):
    return f"unit-{number + 10_000}"


def fill(engine, results, units):
    if is_sqlite(engine):  # with a log, each byte is written twice; a new connection has one again
        with engine.connect() as db:
            db.exec_driver_sql("PRAGMA journal_mode = OFF")
    with writing(engine) as db:
        for index in entries.indexes:
            index.drop(db)
        db.execute(sa.text(_entries_sql(db, results, units)))
        for index in entries.indexes:
            index.create(db)
        _add_totals(db)
        write_mark(db, "folded", db.scalar(sa.select(sa.func.max(entries.c.id))))
    _add_units(engine, [unit_name(number) for number in range(units)])
    if not is_sqlite(engine):  # what autovacuum does by itself, given time
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
            db.exec_driver_sql("VACUUM ANALYZE")


def _entries_sql(db, results, units):
    if is_sqlite(db):
        numbers = f"SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {results}"
        as_bytes, fence = "CAST({} AS blob)", "LIMIT -1 OFFSET 0"
    else:
        numbers = f"SELECT generate_series(0, CAST({results - 1} AS bigint))"
        as_bytes, fence = "convert_to({}, 'UTF8')", "OFFSET 0"
    span_s, a_day = DAYS * DAY_S, max(2, results // units // DAYS)
    chance = "(n * 48271 % 2147483647)"
    values = {name: f"{low} + {chance} % {count}" for name, (low, count) in _FINDINGS.items()}
    findings = ",".join(
        f""""{name}":{{"value":' || {name} || 'e-2,"low":' || ({name} - 15) || 'e-2,"""
        f""""high":' || ({name} + 15) || 'e-2}}"""
        for name in _FINDINGS
    )
    body = (
        f"""'{{"unit":"' || unit || '","journal":"{JOURNAL}","seq":' || seq || ',"time":'"""
        """ || moment || ',"sample":"' || sample || '","verdict":"' || verdict || '","""
        f""""reasons":[],"findings":{{{findings}}},"action":"accept","simulated":true,"""
        f""""bundles":["{_BUNDLE[:8]}"],"rules":"demo@1","purpose":"' || purpose || '","""
        """"supplier":"' || supplier || '","milk":"cow","quantity_kg":' || kg"""
        f""" || ',"audit":' || CASE seq % {AUDIT_EVERY} WHEN 1 THEN 'true' ELSE 'false' END"""
        """ || ',"spectrometer":"SIM0000","scans":2}'"""
    ).replace(":", r"\:")
    return f"""
        WITH RECURSIVE numbers(n) AS ({numbers})
        INSERT INTO entries (
            unit, journal, seq, time, kind, purpose, delivery, supplier, sample, verdict, simulated,
            quantity_kg, fat_pct, protein_pct, snf_pct, added_water_pct, body)
        SELECT unit, '{JOURNAL}', seq, moment, 'result', purpose,
            CASE purpose WHEN 'delivery' THEN sample END, supplier, sample, verdict, true, kg,
            fat_pct / 100.0, protein_pct / 100.0, snf_pct / 100.0, added_water_pct / 100.0,
            {as_bytes.format(body)}
        FROM (
            SELECT 'unit-' || (10000 + n % {units}) AS unit, n / {units} + 1 AS seq,
                {int(time.time()) - span_s} + n * {span_s} / {results} AS moment,
                CASE n / {units} % {a_day} WHEN 1 THEN 'check' ELSE 'delivery' END AS purpose,
                substr(CAST(1001 + (n / {units} + n % {units}) % {SUPPLIERS} AS text), 2)
                    AS supplier,
                's' || n AS sample, 2 + {chance} % 37 AS kg,
                CASE {chance} % 101 / 2 WHEN 0 THEN 'fail' WHEN 1 THEN 'refer'
                    WHEN 2 THEN 'borderline' WHEN 3 THEN 'invalid' ELSE 'pass' END AS verdict,
                {", ".join(f"{value} AS {name}" for name, value in values.items())}
            FROM numbers {fence}
        ) AS made
    """


def _add_totals(db):
    c = entries.c
    keys = [unindexed(c.unit), day_of(db), c.simulated]
    of_units = sa.select(*keys, *sums()).where(c.purpose == "delivery").group_by(*keys)
    db.execute(sa.insert(unit_days).from_select(list(unit_days.c), of_units))
    keys = [unit_days.c.day, unit_days.c.simulated]
    added = [sa.func.sum(unit_days.c[column.name]) for column in list(fleet_days.c)[2:]]
    whole = sa.select(*keys, *added).group_by(*keys)
    db.execute(sa.insert(fleet_days).from_select(list(fleet_days.c), whole))
    results = """'{"fat_pct"\\:' || fat_pct || ',"protein_pct"\\:' || protein_pct || '}'"""
    results = f"CAST({results} AS blob)" if is_sqlite(db) else f"convert_to({results}, 'UTF8')"
    db.execute(
        sa.text(
            f"INSERT INTO laboratory (unit, sample, entered, results) "
            f"SELECT unit, sample, time, {results} FROM entries WHERE seq % {AUDIT_EVERY} = 1"
        )
    )


def _add_units(engine, names):
    """Their health, a rollout for each month, alerts on one in ten, and a record's scans."""
    rng = np.random.default_rng(0)
    calibration = Calibration(_BUNDLE, "", dict.fromkeys(_FINDINGS, (1.0, 0.0)), False)
    usual = {"spectrometer": "SIM0000", "calibrations": [calibration], "simulated": True}
    heard = [raw_readings(names[0], 1, scans(milking(random_cow(rng), rng), rng, 4))]
    for number, name in enumerate(names):
        heard.append(said(name, "status", Status("online", "boot", 1)))
        heard.append(heartbeat(name, 0, site=f"Site {number // UNITS_A_SITE}", **usual))
    for month in range(ROLLOUTS):
        install = Install("bundle", f"master-{month}", _BUNDLE, 4096)
        order(engine, f"{month:08x}", names, install, soak_s=0)
    ingest(engine, heard)
    with writing(engine) as db:
        db.execute(sa.text("UPDATE commands SET state = 'done'"))
        for name in names[::10]:
            raise_alert(db, name, "hub", "bias:fat_pct", "Fat reads high against the laboratory.")
    refused = order(engine, "refused", names[::7], install)
    ingest(engine, [said(u, "report", Report(*c, "refused", REFUSAL)) for u, c in refused.items()])
