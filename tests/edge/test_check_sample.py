from dataclasses import replace

import msgspec
import pytest
from numpy.random import default_rng as rng

from edge.core.errors import InputError
from edge.sim.milk import Milk
from edge.sim.rig import Rig, SimulatedClock
from tests.support.unit import variant

UHT = Milk().packed(3.5)
OFF = replace(UHT, fat_pct=4.2)


def check(rig, milk=UHT, **job):
    return rig.deliver(milk, purpose="check", **job).entry


def set_target(rig, milk=UHT, **job):
    assert [check(rig, milk, **job).verdict for _ in range(3)] == ["measured"] * 3


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, rules="demo") as rig:
        set_target(rig, lot="A")
        yield rig


def test_a_sound_unit_passes_day_after_day(rig):
    assert {check(rig).verdict for _ in range(30)} == {"pass"}
    assert (rig.unit.status().check, rig.unit.status().lot) == ("passed", "A")


def test_a_failed_check_stops_verdicts_across_a_restart_until_one_passes(tmp_path):
    with Rig(tmp_path, rules="demo") as rig:
        set_target(rig, lot="A")
        assert check(rig, OFF).verdict == "fail"
    with Rig(tmp_path, rules="demo") as rig:
        assert "target" in rig.unit.status().alerts["check-failed"]
        assert check(rig, None).verdict == "invalid"
        assert rig.deliver(Milk()).entry.causes == ("untested",)
        with pytest.raises(InputError, match="check sample failed"):
            rig.deliver(Milk(), purpose="inspection")
        assert check(rig).verdict == "pass"
        assert rig.deliver(Milk()).entry.verdict == "pass"
        assert not rig.unit.status().alerts


def test_two_checks_running_near_one_limit_fail(rig):
    fat, far = (check(rig, milk).findings["fat_pct"] for milk in (UHT, OFF))
    check(rig)
    per_point = (far.value - fat.value) / (OFF.fat_pct - UHT.fat_pct)
    near = replace(UHT, fat_pct=UHT.fat_pct + 0.83 * (fat.high - fat.low) / 2 / per_point)
    target_scans = [s for seq in range(1, 9) for s in rig.unit.journal.readings(seq)][:15]
    middle = sum(scan.values for scan in target_scans) / 15
    step = rig.optics.scan(near, rng(0)).values - rig.optics.scan(UHT, rng(0)).values

    def dish():
        return replace(target_scans[0], values=middle + step)

    assert [check(rig, dish).verdict for _ in range(2)] == ["pass", "fail"]


def test_a_new_bundle_or_correction_does_not_move_the_chart(rig):
    targets = [msgspec.structs.replace(t, offset=0.5) for t in variant().manifest.targets]
    rig.unit.install_bundle(variant(targets=tuple(targets)).content)
    rig.unit.correct(rig.optics.serial, "fat_pct", offset=0.4)
    assert check(rig).verdict == "pass"


def test_a_new_lot_after_a_failure_needs_a_name_and_is_reported(rig):
    check(rig, OFF)
    with pytest.raises(InputError, match="give your name"):
        check(rig, OFF, lot="B")
    check(rig, OFF, lot="B", operator="Asha")
    assert (rig.unit.status().check, rig.unit.status().lot_needs) == ("failed", 2)
    assert "unlike the lot's first" in check(rig, UHT).reasons[0]
    check(rig, OFF)
    check(rig, OFF)
    assert rig.unit.status().check == "passed"
    assert "Asha" in rig.unit.status().alerts["check-reset"]


def test_the_check_falls_due_by_elapsed_time_alone(rig):
    rig.clock.jump(1e7)
    rig.deliver(Milk())
    assert rig.unit.status().check == "passed"
    rig.clock.jump(-2e7)
    rig.clock.skip(25 * 3600)
    assert rig.deliver(Milk()).entry.verdict == "pass"
    assert rig.unit.status().check == "due" and "check-due" in rig.unit.status().alerts


@pytest.mark.parametrize(("synced", "state"), [(False, "due"), (True, "passed")])
def test_after_a_reboot_only_a_synchronised_clock_is_trusted(tmp_path, monkeypatch, synced, state):
    monkeypatch.setattr(SimulatedClock, "synced", lambda _clock: synced)
    with Rig(tmp_path) as rig:
        set_target(rig, lot="A")
    rebooted = SimulatedClock()
    rebooted.boot = "another"
    with Rig(tmp_path, clock=rebooted) as rig:
        assert rig.unit.status().check == state
