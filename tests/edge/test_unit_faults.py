"""Whatever fails, there is no verdict on an old reading and none that is not recorded."""

import errno
import re
import shutil
import sqlite3
from concurrent.futures import wait

import pytest

from edge.core.errors import DeviceError
from edge.sim.emulator import FAULTS
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store.journal import FILE
from edge.store.schema import StorageError, connect
from edge.unit.config import Routine
from edge.unit.job import Job
from tests.support.instruments import Pulse
from tests.support.unit import alerts, kill_at_random, variant, when_prompted

WATERED = Milk().watered(30)


def well_again(rig):
    rig.wait_for(lambda status: status.state != "fault" or rig.clock.skip(5))


@pytest.mark.parametrize("instrument", ["neospectra", "nirscan"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_mid_test_never_gives_the_last_sample_s_verdict(
    tmp_path, monkeypatch, instrument, fault
):
    drivers_clock = Pulse()
    monkeypatch.setattr("edge.instruments.device.time", drivers_clock)
    with Rig(tmp_path, bundles=[], rules="demo", instrument=instrument) as rig:
        rig.unit.install_bundle(variant(instrument=instrument).content)
        assert rig.deliver(Milk()).entry.verdict == "pass"

        when_prompted(rig, "turn", lambda: rig.spectrometer.inject(fault))
        rig.dish = WATERED
        result = rig.unit.measure(Job())
        if fault in ("silence", "hang"):
            rig.wait_for(lambda status: status.progress and status.progress[0] == 1)
            while not wait([result], 0.3).done:
                drivers_clock.skipped_s += 60 * (not rig.spectrometer.pending)
        record = result.result().entry
        if fault != "unplug" and record.findings:  # the driver fetched the same scan again
            assert record.verdict == "fail"
        else:
            assert record.verdict == "invalid" and "Check" in record.reasons[0]

        well_again(rig)
        assert rig.deliver(Milk()).entry.verdict == "pass"
        assert rig.deliver(WATERED).entry.verdict == "fail"


def test_a_spectrometer_that_restarted_is_referenced_again(tmp_path):
    with Rig(tmp_path, rules="demo") as rig:
        rig.spectrometer.restart()
        assert rig.deliver(Milk()).entry.verdict == "invalid"
        assert rig.deliver(Milk()).entry.verdict == "pass"


def test_deliveries_are_recorded_untested_while_a_camera_is_away(tmp_path):
    def unplugged():
        raise OSError("no frame")

    with Rig(tmp_path, bundles=["demo-spectra", "demo-photos"], rules="demo", cameras=True) as rig:
        camera = rig.unit.devices.dish_camera
        camera._open, camera._view, view = unplugged, unplugged, camera._view
        assert "no frame" in rig.deliver(Milk()).entry.reasons[0]
        assert rig.deliver(Milk(), supplier="007").entry.causes == ("untested",)
        assert rig.unit.status().fault.code == "instrument"
        with pytest.raises(DeviceError, match="no frame"):
            rig.deliver(Milk(), purpose="inspection")

        camera._open, camera._view = lambda: None, view
        well_again(rig)
        assert rig.deliver(Milk()).entry.verdict == "pass"
        assert alerts(rig.unit.journal) == [("instrument", False), ("instrument", True)]


def limit(rig, pragma):
    """Make SQLite itself refuse to write, as it does on a full or read-only card."""
    with rig.unit.journal._write_lock:
        return rig.unit.journal._db.execute(f"PRAGMA {pragma}").fetchone()


@pytest.mark.parametrize(
    ("code", "harm", "cure"),
    [
        ("read-only", "query_only = ON", "query_only = OFF"),
        ("disk-full", "max_page_count = 1", "max_page_count = 1000000"),
    ],
)
def test_a_verdict_that_cannot_be_stored_is_not_shown(tmp_path, code, harm, cure):
    with Rig(tmp_path, rules="demo") as rig:
        rig.unit.self_test().result()
        limit(rig, harm)
        shown = []
        rig.unit.watch(shown.append)
        with pytest.raises(StorageError) as refusal:
            rig.deliver(Milk())
        rig.wait_for(lambda _status: any(status.fault for status in shown))
        assert refusal.value.code == code
        assert all(status.result is None for status in shown)
        assert {status.fault.code for status in shown if status.fault} == {code}

        limit(rig, cure)
        well_again(rig)
        assert rig.deliver(Milk()).entry.verdict == "pass"
        assert (code, False) in alerts(rig.unit.journal) and not rig.unit.status().alerts


def test_a_unit_that_starts_on_a_read_only_card_says_so_to_each_delivery(tmp_path, monkeypatch):
    def refuse_writers(path, *, read_only):
        if not read_only:
            raise sqlite3.OperationalError("attempt to write a readonly database")
        return connect(path, read_only=True)

    with Rig(tmp_path, rules="demo") as rig:
        earlier = rig.deliver(Milk())
    monkeypatch.setattr("edge.store.journal.connect", refuse_writers)
    with Rig(tmp_path, bundles=[]) as rig:
        with pytest.raises(StorageError) as refusal:
            rig.deliver(Milk())
        assert refusal.value.code == "read-only" and "read-only" in rig.unit.health().alerts
        assert rig.unit.journal.get(earlier.seq) == earlier

        monkeypatch.undo()
        rig.wait_for(lambda status: status.state == "ready" or rig.clock.skip(1))
        assert rig.deliver(Milk()).entry.verdict == "pass"


def test_a_full_disk_gives_up_old_readings_for_new_records(tmp_path):
    with Rig(tmp_path, rules="demo", routine=Routine(audit_pct=0)) as rig:
        results = [rig.deliver(Milk()) for _ in range(20)]
        limit(rig, "max_page_count = 1")
        results += [rig.deliver(Milk()) for _ in range(20)]
        journal = rig.unit.journal
        assert list(journal.find(kind="result")) == results
        assert journal.raw(results[0].seq) is None and journal.raw(results[-1].seq)


def test_readings_are_pruned_only_when_the_disk_demands_it(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    with Rig(tmp_path, routine=Routine(audit_pct=0)) as rig:
        seqs = [rig.deliver(Milk()).seq for _ in range(2)]
        rig.unit.journal.confirm_raw(seqs[1:])

        def kept_with(free_mb):
            monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=free_mb << 20))
            rig.clock.skip(61)
            for _ in range(2):
                rig.unit.self_test().result()
            rig.deliver(Milk(), purpose="calibration")
            return [bool(rig.unit.journal.raw(seq)) for seq in seqs]

        assert kept_with(201) == [True, True]
        assert kept_with(150) == [True, False]
        assert kept_with(50) == [False, False]
        assert "disk-low" in rig.unit.status().alerts


@pytest.mark.parametrize(
    ("harm", "least_saved"),
    [
        (lambda content: bytes(4096) + content[4096:], 12),
        (lambda content: content.replace(b'"supplier":"4"', bytes(14)), 11),
        (lambda content: content[: -3 * 4096], 8),
        (lambda content: b"", 0),
        (lambda content: bytes(8192) + content[8192:], 12),
        (lambda content: re.sub(rb'"supplier":"1[01]"', bytes(15), content), 10),
        (lambda content: content.replace(b'"serial":', bytes(9)), 12),
    ],
    ids=["first page", "one entry", "cut short", "emptied", "root", "newest entries", "a note"],
)
def test_a_damaged_journal_is_put_aside_and_salvaged(tmp_path, monkeypatch, harm, least_saved):
    monkeypatch.setattr("edge.store.salvage._LONGEST_HOLE", 100)
    with Rig(tmp_path, rules="demo") as rig:
        results = [rig.deliver(Milk(), supplier=str(number)) for number in range(12)]
    (tmp_path / FILE).write_bytes(harm((tmp_path / FILE).read_bytes()))

    with Rig(tmp_path, rules="demo") as rig:
        rig.wait_for(lambda status: status.state == "ready")
        assert "journal-salvaged" in rig.unit.status().alerts
        saved = list(rig.unit.journal.find(kind="result"))
        assert len(saved) >= least_saved and all(stamped in results for stamped in saved)
        salvaged = next(rig.unit.journal.find(kind="alert", newest_first=True))
        assert rig.unit.journal.raw(salvaged.seq) is None
        after = rig.deliver(Milk())
        assert after.entry.verdict == "pass" and after.journal != results[0].journal
    assert (tmp_path / f"damaged-1-{FILE}").exists()


def test_damage_that_cannot_be_mended_yet_is_a_named_fault(tmp_path, monkeypatch):
    def refuse(*_paths):
        raise OSError(errno.EROFS, "Read-only file system")

    with Rig(tmp_path, rules="demo") as rig:
        earlier = rig.deliver(Milk())
        monkeypatch.setattr("edge.store.salvage.os.link", refuse)
        rig.unit.journal.damaged = True
        rig.wait_for(lambda status: status.fault and status.fault.code == "read-only")
        monkeypatch.undo()
        well_again(rig)
        assert rig.deliver(Milk()).entry.verdict == "pass"
        assert rig.unit.journal.get(earlier.seq) == earlier


def test_a_second_unit_on_the_same_data_is_refused(tmp_path):
    with Rig(tmp_path) as rig:
        with pytest.raises(DeviceError, match="already running"), Rig(tmp_path):
            pass
        assert rig.deliver(Milk()).entry.verdict == "measured"


def test_sigkill_loses_no_verdict_that_was_shown(tmp_path):
    shown, lost = kill_at_random(tmp_path, kills=8, seed=1)
    assert shown and not lost
