"""What the hub makes of messages, on SQLite and on PostgreSQL."""

import gzip
import json
import os
import random
import sqlite3
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa

from edge.core.errors import InputError
from edge.core.messages import MAX_MESSAGE_BYTES, PIECE_BYTES, Span, Status, topic
from edge.core.record import Alert, Cancellation, LabResult, Override, Stamped
from edge.uplink.readings import pieces_of
from fleet.control.laboratory import matches
from fleet.hub.ingest import ingest
from fleet.store import database as databases
from fleet.store import schema
from fleet.store.database import open_database
from fleet.store.entries import decode_entry, decode_record
from fleet.store.files import load_readings
from fleet.store.totals import fold_all
from fleet.store.units import health_of
from tests.support.command import lactoscreen
from tests.support.fleet import invoke, rows
from tests.support.traffic import JOURNAL, heartbeat, message, record

FIRST_VERSION = Path(__file__).parents[1] / "fixtures" / "hub-1.sqlite.gz"  # never made again


def receipt(engine, unit, sent, **fields):
    return ingest(engine, [heartbeat(unit, sent, **fields)]).replies[0][1]


def test_duplicates_are_dropped_and_other_content_is_kept_with_an_alert(engine):
    ingest(engine, [message("a", 1), message("a", 2), message("b", 1)])
    where, payload, _ = message("a", 1)
    upgraded = (where, payload[:-1] + b',"new_field":1}', False)
    clone = message("a", 2, record(99))
    counts = ingest(engine, [upgraded, clone, clone, message("a", 3), message("a", 3)]).counts

    assert +counts == {"stored": 1, "duplicate": 3, "clashing": 1}
    assert len(rows(engine, schema.entries)) == 4
    assert [row.body for row in rows(engine, schema.clashes)] == [clone[1]]
    assert [(row.unit, row.code) for row in rows(engine, schema.alerts)] == [("a", "cloned")]
    assert receipt(engine, "a", 3).clashed
    assert not receipt(engine, "b", 1).clashed


def test_a_repeat_is_judged_by_all_the_keys_that_the_hub_knows_and_no_others(engine):
    where, payload, _ = first = message("a", 1)
    unknown = [b'"x":1e999', b'"x":"\xff"']
    repeats = [(where, b"%s,%s}" % (payload[:-1], more), False) for more in unknown]
    assert +ingest(engine, [first, *repeats]).counts == {"stored": 1, "duplicate": 2}
    other = (where, payload[:-1] + b',"audit":true}', False)
    assert +ingest(engine, [other]).counts == {"clashing": 1}


def test_gaps_are_found_at_both_ends_and_across_journals(engine):
    ingest(engine, [message("a", seq) for seq in (2, 3, 6)] + [message("a", 8, journal="new")])
    spans = {"journal": "new", "spans": [Span(JOURNAL, 1, 6), Span("new", 7, 12)]}
    first = receipt(engine, "a", 10, **spans)
    assert (first.confirmed, first.highest) == (0, 8)
    assert first.missing == [(1, 1), (4, 5), (7, 7), (9, 10)]
    assert sum(row.missing for row in rows(engine, schema.journals)) == 6

    ingest(engine, [message("a", 1), message("a", 7, journal="new")])
    second = receipt(engine, "a", 10, lost=[(4, 5)], **spans)
    assert (second.confirmed, second.missing) == (8, [(9, 10)])
    assert [row.code for row in rows(engine, schema.alerts)] == ["lost:4"]


def test_a_malformed_message_is_set_aside_and_spoils_no_other(engine):
    where, good, _ = message("a", 1)
    faulty = {
        "JSON is malformed": (where, b"\xff{"),
        "missing required field": (where, b'{"sample": "x"}'),
        "on the topic of b": (topic("b", "result"), good),
        "no such topic": (topic("a", "novelty"), good),
        "does not name a unit": (topic("a b", "result"), good),
        "larger than the limit": (where, good + b" " * MAX_MESSAGE_BYTES),
        "$.seq": (where, good.replace(b'"seq":1', b'"seq":' + b"9" * 30)),
        "field `code`": (topic("a", "alert"), good),
        "recursion": (where, b'{"more":' + b"[" * 100_000),
    }
    awkward = record(2, supplier="\0'; DROP TABLE entries", sample=os.urandom(9000).hex())
    awkward.quantity_kg = 1e308
    batch = [(*sent, False) for sent in faulty.values()] + [
        message("a", 1),
        message("a", 2, awkward),
    ]
    assert +ingest(engine, batch).counts == {"stored": 2, "set_aside": len(faulty)}
    fold_all(engine)

    reasons = " | ".join(row.reason for row in rows(engine, schema.set_aside))
    assert [why for why in faulty if why not in reasons] == []
    assert decode_record(rows(engine, schema.entries)[1].body) == msgspec.structs.replace(
        awkward, bundles={"5c1e09a7": "5c1e09a7"}
    )


def test_a_number_too_large_for_the_database_is_set_aside_alone(engine):
    batch = [message("a", 1), heartbeat("a", 1, last_seq=2**63), message("a", 2)]
    assert +ingest(engine, batch).counts == {"stored": 2, "set_aside": 1}


def test_a_value_that_postgresql_refuses_is_set_aside_alone(postgres):
    with open_database(postgres.new_database()) as engine:
        unindexable = message("a", 2, Alert(os.urandom(9000).hex(), "?"))
        counts = ingest(engine, [message("a", 1), unindexable, message("a", 3)]).counts
    assert +counts == {"stored": 2, "set_aside": 1}


def test_totals_count_a_delivery_once_in_any_order(engine):
    day = 20_000 * schema.DAY_S
    told = [
        (record(1, verdict="refer", quantity_kg=10.0), day - 5),
        (record(2, delivery="1", verdict="pass", quantity_kg=10.0), day + 5),
        (record(3, delivery="1", verdict="invalid", findings={}), day + 9),
        (record(4, verdict="fail", quantity_kg=4.0), day + 20),
        (Override("4", "accept", "known cow", "Asha"), day + 30),
        (record(6, verdict="pass"), day + 40),
        (Cancellation("6", "twice", "Asha"), day + 50),
        (record(8, purpose="check", delivery=None), day + 60),
    ]
    batch = [message("a", seq, entry, at=at) for seq, (entry, at) in enumerate(told, 1)]
    random.Random(1).shuffle(batch)
    for one in batch:
        ingest(engine, [one])
        fold_all(engine)

    (total,) = rows(engine, schema.fleet_days)
    assert (total.day, total.n_pass, total.n_fail, total.n_refer, total.n_invalid) == (
        20_000,
        1,
        1,
        0,
        0,
    )
    assert (total.quantity_kg, total.n_fat_pct) == (14, 2)
    fat = sum(told[i][0].findings["fat_pct"].value for i in (1, 3))
    assert total.sum_fat_pct == pytest.approx(fat)


def test_a_late_will_does_not_end_a_newer_connection(engine):
    def state_after(*status):
        ingest(engine, [(topic("a", "status"), msgspec.json.encode(Status(*status)), False)])
        return rows(engine, schema.units)[0].state

    assert state_after("online", "b2", 2) == "online"
    assert state_after("lost", "b1", 1) == "online"
    assert state_after("lost", "b2", 2) == "lost"
    assert state_after("stopped", "b3", 3) == "stopped"  # its birth was missed


def test_an_alert_that_arrives_late_does_not_reopen(engine):
    ingest(engine, [message("a", 2, Alert("disk", "full", cleared=True))])
    ingest(engine, [message("a", 1, Alert("disk", "full")), message("a", 3, Alert("lamp", "dim"))])
    assert [row.code for row in rows(engine, schema.alerts)] == ["lamp"]
    ingest(engine, [heartbeat("a", 3)])
    assert rows(engine, schema.alerts) == []


def test_raw_readings_are_confirmed_only_when_whole(engine):
    raw = os.urandom(3 * PIECE_BYTES + 1)
    stamped = Stamped(1, JOURNAL, 0, "", 0, True, record(1))
    pieces = [
        (topic("a", "reading"), msgspec.json.encode(p), False) for p in pieces_of(stamped, raw, 0)
    ]
    ingest(engine, [message("a", 1), pieces[3], pieces[0], pieces[0], pieces[1]])
    partly = receipt(engine, "a", 1, readings=[1])
    assert (partly.readings, partly.partial) == ([], {1: 2 * PIECE_BYTES})

    ingest(engine, [pieces[2]])
    assert receipt(engine, "a", 1, readings=[1]).readings == [1]
    assert [row.data for row in rows(engine, schema.readings)] == [raw]
    assert rows(engine, schema.reading_pieces) == []


def test_laboratory_results_are_matched_or_refused_whole(engine, database, tmp_path):
    ring = record(1, sample="007", purpose="calibration")
    told = [message("a", 1, ring), message("b", 1, ring), message("a", 2)]
    ingest(engine, [*told, message("a", 3, LabResult("a-2", {"protein_pct": 3.1}), at=1)])
    table = tmp_path / "lab.csv"

    def upload(text, status=0):
        table.write_text(text)
        return invoke("fleet", "lab", table, "--database", database, status=status)

    assert "row 3: several units" in upload("sample,fat\na-2,4\n007,3.9\n", status=2)
    assert "no record is of sample 7" in upload("sample,fat\n7,3.9\n", status=2)
    assert "listed twice" in upload("sample,fat\na-2,3.9\na-2,4.9\n", status=2)
    assert len(rows(engine, schema.laboratory)) == 1
    assert "later" in upload("Sample;Unit;Fat (%)\n007;all;3,9\na-2;;4,1\nlater;b;4,2\n")
    assert "already has other values" in upload("sample,unit,fat\n007,all,5\n", status=2)
    assert "a unit named c" in upload("sample,unit,fat\n007,c,5\n", status=2)
    upload("sample,unit,fat\n007,A b,3.9\nA-2,,4.1\n")
    with engine.connect() as db:
        found = {m.record.sample: m.values for m in matches(db, "a")}
        assert found == {"007": {"fat_pct": 3.9}, "a-2": {"fat_pct": 4.1, "protein_pct": 3.1}}
        assert len(matches(db, "b")) == 1


def test_a_backup_restores_into_either_kind(engine, database, postgres, tmp_path):
    ingest(engine, [message("a", seq) for seq in range(1, 30)] + [heartbeat("a", 29)])
    fold_all(engine)
    copy = tmp_path / "backup.sqlite"
    invoke("hub", "backup", copy, "--database", database)
    assert "already exists" in invoke("hub", "backup", copy, "--database", database, status=2)
    assert "not empty" in invoke("hub", "restore", copy, "--database", database, status=2)

    for new in (tmp_path / "new.sqlite", postgres.new_database()):
        invoke("hub", "restore", copy, "--database", new)
        with open_database(new) as restored:
            for table in schema.metadata.sorted_tables:
                assert rows(restored, table) == rows(engine, table)
            assert +ingest(restored, [message("a", 29), message("a", 30)]).counts == {
                "stored": 1,
                "duplicate": 1,
            }


def test_migrations_run_once_and_whole_and_a_newer_database_is_refused(
    engine, database, monkeypatch
):
    def add_column(db):
        db.exec_driver_sql("ALTER TABLE units ADD COLUMN region TEXT")

    def columns_after(*steps):
        monkeypatch.setattr(databases, "MIGRATIONS", [*existing, *steps])
        with open_database(database) as opened:
            return [column["name"] for column in sa.inspect(opened).get_columns("units")]

    existing = databases.MIGRATIONS
    with pytest.raises(ZeroDivisionError):
        columns_after(add_column, lambda db: 1 / 0)
    assert "region" not in columns_after()
    assert "region" in columns_after(add_column)
    assert "region" in columns_after(add_column)
    with pytest.raises(InputError, match="needs a newer lactoscreen"):
        columns_after()


def test_the_first_version_of_the_database_still_opens(tmp_path):
    def layout(engine):
        found = sa.inspect(engine)
        parts = [*found.get_multi_columns().items(), *found.get_multi_indexes().items()]
        return {(table, part["name"]) for table, listed in parts for part in listed}

    with open_database(tmp_path / "new.sqlite") as new:
        wanted = layout(new)
    path = tmp_path / "hub.sqlite"
    path.write_bytes(gzip.decompress(FIRST_VERSION.read_bytes()))
    with open_database(path) as engine, engine.connect() as db:
        assert layout(engine) == wanted, "a change to the schema needs a step in MIGRATIONS"
        assert all(decode_entry(row.kind, row.body) for row in rows(engine, schema.entries))
        newest = matches(db, "unit-1")[0]
        assert newest.record.findings["fat_pct"].value == pytest.approx(
            newest.values["fat_pct"], abs=1
        )
        assert len(load_readings(db, "unit-1", newest.journal, newest.seq)[0].values) == 257
        assert health_of(db, "unit-1").calibrations
        assert {row.state for row in rows(engine, schema.commands)} == {"done"}
        assert ingest(engine, [message("a", 1)]).counts["stored"] == 1


def test_only_its_owner_can_read_a_new_database(tmp_path):
    with open_database(tmp_path / "hub.sqlite"):
        modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["hub.sqlite", "hub.sqlite-wal", "hub.sqlite-shm"], 0)


def test_what_is_no_hub_database_gets_one_message(tmp_path):
    text, foreign = tmp_path / "notes.txt", tmp_path / "journal.sqlite"
    text.write_text(json.dumps(list(range(999))))
    sqlite3.connect(foreign).executescript("CREATE TABLE entries (seq)").connection.close()
    assert "not a database" in lactoscreen("fleet", "units", "--database", text, status=2).stderr
    assert "another program" in invoke("fleet", "units", "--database", foreign, status=2)
    assert "no hub database" in invoke("fleet", "units", "--database", tmp_path / "no", status=2)
    assert "postgresql://" in invoke("fleet", "units", "--database", "mysql://x", status=2)


@pytest.mark.parametrize("job", ["restore", "import"])
def test_a_file_that_was_copied_as_nothing_is_refused(job, tmp_path):
    (empty := tmp_path / "empty").touch()
    assert "is empty" in invoke("hub", job, empty, "--database", tmp_path / "hub.sqlite", status=2)
