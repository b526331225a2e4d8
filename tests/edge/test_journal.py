import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.finding import Finding
from edge.core.reading import Micrograph, Photo, Spectrum
from edge.core.record import Alert, Cancellation, LabResult, Override, Record
from edge.sim.rig import SimulatedClock
from edge.store.history import supplier_history
from edge.store.journal import FILE, Journal
from edge.store.raw import pack_readings, unpack_readings
from edge.store.schema import StorageError


def record(sample="s", verdict="pass", **fields):
    return Record(sample, verdict, [], {"fat_pct": Finding(4.0, 3.9, 4.1)}, **fields)


@pytest.fixture
def clock():
    return SimulatedClock()


@pytest.fixture
def journal(tmp_path, clock):
    with Journal(tmp_path / FILE, clock) as journal:
        yield journal


def test_entries_and_state_survive_reopening(tmp_path):
    with Journal(tmp_path / FILE) as journal:
        written = [journal.append(entry) for entry in (record(), Alert("a", "b"))]
        journal.remember("cursor", {"seq": 2})
    with Journal(tmp_path / FILE) as reopened:
        assert reopened.after(0) == written
        assert reopened.spans() == [(written[0].journal, 1, 2)]
        assert reopened.recall("cursor", dict[str, int], {}) == {"seq": 2}


def test_order_ignores_the_clock(journal, clock):
    for jump_s in (0, -86_400, 1e7, -2e7):
        clock.jump(jump_s)
        journal.append(record(str(jump_s)))
    assert [s.entry.sample for s in journal.find()] == ["0", "-86400", "10000000.0", "-20000000.0"]
    assert [s.seq for s in journal.find(since=journal.get(1).time)] == [1, 3]
    assert journal.count(since=4e9) == 0


def test_find_pages_through_any_mix_of_conditions(journal):
    for number in range(60):
        journal.append(record(supplier="007" if number % 2 else "7", delivery=f"d{number // 2}"))
    journal.append(Override("d3", "accept", "why", "who"))
    assert [s.seq for s in journal.find(supplier="007")] == list(range(2, 61, 2))
    newest = journal.find(supplier="7", before_seq=50, newest_first=True, limit=20)
    assert [s.seq for s in newest] == list(range(49, 10, -2))
    assert [s.seq for s in journal.find(delivery="d3")] == [7, 8, 61]
    assert journal.count(kind="result", supplier="7' OR '1'='1") == 0


def test_other_threads_read_whole_entries_while_it_is_written(journal):
    def read():
        seen = 0
        while seen < 40:
            for stamped in journal.after(seen):
                seen += 1
                assert (stamped.seq, journal.raw(seen)) == (seen, b"raw")
        return seen

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        for _ in range(40):
            journal.append(record(), b"raw")
        assert [reader.result() for reader in readers] == [40, 40]


def test_a_copy_never_reuses_an_id_and_number(tmp_path):
    with Journal(tmp_path / FILE) as journal:
        first = journal.append(record())
    shutil.copy(tmp_path / FILE, tmp_path / "copy")
    with Journal(tmp_path / FILE) as original, Journal(tmp_path / "copy") as copy:
        ours, theirs = original.append(record("a")), copy.append(record("b"))
        assert ours.journal == first.journal != theirs.journal
        assert copy.get(1) == first
        assert copy.spans() == [(first.journal, 1, 1), (theirs.journal, 2, 2)]


def test_a_card_in_another_board_takes_a_new_id(tmp_path, monkeypatch):
    with Journal(tmp_path / FILE) as journal:
        first = journal.append(record())
    (tmp_path / "serial").write_text("another board")
    monkeypatch.setattr("edge.store.journal._BOARD_SERIAL", tmp_path / "serial")
    with Journal(tmp_path / FILE) as journal:
        assert journal.id != first.journal


def test_pictures_are_written_a_second_time_only_once_the_verdict_is_out(journal):
    pictures = bytes(5 * 2**20)
    stamped = journal.append(record(), pictures)
    assert journal.path.stat().st_size < len(pictures)
    journal.settle()
    assert journal.path.stat().st_size > len(pictures) and journal.raw(stamped.seq) == pictures


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer lactoscreen"):
        Journal(tmp_path / FILE)


def test_readings_come_back_exactly():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (20, 30, 3), np.uint8)
    scan = Spectrum(np.arange(9.0), rng.random(9), "absorbance", serial="A", settings={"gain": 16})
    packed = pack_readings([scan, Photo(pixels, simulated=True), Micrograph(pixels[..., 0], 0.27)])
    spectrum, photo, field = unpack_readings(packed)
    assert (spectrum.values == scan.values).all()
    assert (spectrum.signal, spectrum.serial, spectrum.settings) == (
        "absorbance",
        "A",
        {"gain": 16},
    )
    assert (photo.pixels == pixels).all() and photo.simulated
    assert (field.pixels == pixels[..., 0]).all() and field.pixel_um == 0.27
    with pytest.raises(InputError, match="damaged"):
        unpack_readings(packed[:-9])


def test_pruning_takes_confirmed_readings_first_and_never_a_record(journal):
    kept = [record(purpose="inspection"), record(purpose="calibration"), record(audit=True)]
    for entry in [*kept, record(), record(), record()]:
        journal.append(entry, b"raw")
    journal.confirm_raw([1, 6])

    def with_readings():
        return [seq for seq in range(1, 7) if journal.raw(seq)]

    assert journal.prune_raw(9, confirmed_only=True) == 1
    assert with_readings() == [1, 2, 3, 4, 5]
    journal.prune_raw(1, confirmed_only=False)
    assert with_readings() == [1, 2, 3, 5]
    journal.prune_raw(9, confirmed_only=False)
    assert (with_readings(), journal.count()) == ([1, 2, 3], 6)


def test_salvage_keeps_the_entries_on_both_sides_of_a_broken_page(tmp_path):
    with Journal(tmp_path / FILE) as journal:
        written = [journal.append(record(f"sample-{n:03}-" * 9)) for n in range(100)]
        journal.remember("cursor", 7)
    content = bytearray((tmp_path / FILE).read_bytes())
    page = content.index(b'"sample":"sample-050-') // 4096 * 4096
    lost = content[page : page + 4096].count(b'"verdict"')
    content[page : page + 4096] = b"\xff" * 4096
    (tmp_path / FILE).write_bytes(content)

    with Journal(tmp_path / FILE) as journal:
        with pytest.raises(StorageError, match="damaged"):
            list(journal.find())
        aside = journal.mend()
        saved = list(journal.find())
        assert len(saved) == 100 - lost and all(stamped in written for stamped in saved)
        assert journal.append(record()).journal != written[0].journal
        assert (journal.last_seq, journal.recall("cursor", int, 0)) == (101, 7)
    assert b"\xff" * 4096 in aside.read_bytes()


def test_history_counts_each_sound_delivery_of_this_milk_once(journal):
    def delivery(name, verdict="pass", **fields):
        return record(name, verdict, **{"delivery": name, "supplier": "1", "milk": "cow", **fields})

    entries = [
        delivery("retested", "borderline"),
        retest := delivery("retested"),
        delivery("retested", "invalid"),
        delivery("buffalo", milk="buffalo"),
        delivery("simulated", simulated=True),
        delivery("neighbour", supplier="2"),
        delivery("mistaken"),
        Cancellation("mistaken", "wrong supplier", "who"),
        LabResult("neighbour", {"added_water_pct": 0}),
        lab := LabResult("retested", {"added_water_pct": 0}),
        today := delivery("today"),
    ]
    for entry in entries:
        journal.append(entry)
    assert supplier_history(journal, today) == [retest, lab]
