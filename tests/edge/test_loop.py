"""A day's work, on the simulated bench."""

import itertools
from concurrent.futures import CancelledError
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.core.errors import DeviceError, InputError
from edge.core.reading import Micrograph, Photo, Spectrum
from edge.core.record import Override
from edge.instruments.config import AnalyserConfig, PinsConfig, ScaleConfig
from edge.sim.ekomilk import EkomilkEmulator
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.sim.scale import ScaleEmulator
from edge.store.rules import rules_path
from edge.unit.config import Routine
from edge.unit.job import Job
from tests.support.unit import alerts, variant, when_prompted

PINS = PinsConfig(button=11, lamp=15, green=29, amber=31, buzzer=32, red=33, low_battery=37)
RNG = np.random.default_rng(0)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, rules="demo") as rig:
        yield rig


def asks(code):
    return lambda status: status.prompt and status.prompt.code == code


def series(rig, milks):
    """A dish that holds each of these in turn, and then the last."""
    milks = itertools.chain(milks, itertools.repeat(milks[-1]))
    return lambda: rig.optics.scan(next(milks), RNG)


def test_the_states_follow_in_order_and_a_verdict_is_stored_before_it_shows(tmp_path):
    with Rig(tmp_path, rules="demo", attentive=False) as rig:
        states, stored = [rig.wait_for(asks("white")).state], []
        rig.unit.watch(lambda status: states.append(status.state))
        rig.unit.watch(lambda s: s.result and stored.append(rig.unit.journal.get(s.result.seq)))
        rig.attentive = True
        rig.wait_for(lambda status: status.state == "ready")
        result = rig.deliver(Milk())
    order = [state for state, _ in itertools.groupby(states)]
    assert order == ["warm-up", "reference", "ready", "measuring", "result"]
    assert stored[0] == result


def test_each_milk_gets_its_verdict_with_who_what_and_the_readings(rig):
    milks = [Milk(), Milk().watered(30), Milk().skimmed(60), None]
    results = [rig.deliver(milk, supplier="007", quantity_kg=8.5) for milk in milks]
    assert [result.entry.verdict for result in results] == ["pass", "fail", "fail", "invalid"]
    honest = results[0].entry
    assert (honest.supplier, honest.milk, honest.quantity_kg) == ("007", "cow", 8.5)
    assert (honest.rules, list(honest.bundles)) == ("demo@1", ["demo-spectra"])
    assert honest.simulated and honest.spectrometer == rig.optics.serial
    assert len(rig.unit.journal.readings(results[0].seq)) == honest.scans
    assert len({result.entry.delivery for result in results}) == 4


def test_warm_up_ends_when_the_lamp_has_settled(tmp_path):
    with Rig(tmp_path, attentive=False) as rig:
        start, white = rig.clock.monotonic(), rig.tile

        def warming():
            scan = white()
            level = 1 - 0.1 * np.exp((start - rig.clock.monotonic()) / 120)
            return replace(scan, values=scan.values * level)

        rig.tile, rig.attentive = warming, True
        rig.wait_for(lambda status: status.state == "ready")
        # The lamp gains 0.1 % in ten seconds after 250 s.
        assert 200 < rig.clock.monotonic() - start < 400


def test_a_lamp_that_never_settles_is_named(tmp_path):
    with Rig(tmp_path, attentive=False, routine=Routine(warm_up_limit_min=1)) as rig:
        white, levels = rig.tile, itertools.cycle([1, 1.01])
        rig.tile = lambda: replace(scan := white(), values=scan.values * next(levels))
        rig.wait_for(asks("white"))
        rig.unit.proceed()
        rig.wait_for(lambda status: status.prompt and "still drifts" in status.prompt.text)
        assert ("instrument", False) in alerts(rig.unit.journal)


def test_a_delivery_during_warm_up_is_recorded_untested_and_can_be_tested_later(tmp_path):
    with Rig(tmp_path, rules="demo", attentive=False) as rig:
        early = rig.deliver(Milk(), supplier="007", quantity_kg=5).entry
        assert (early.verdict, early.causes, early.findings) == ("invalid", ("untested",), {})
        rig.attentive = True
        rig.wait_for(lambda status: status.state == "ready")
        later = rig.deliver(Milk(), delivery=early.delivery).entry
    assert (later.verdict, later.sample, later.supplier) == ("pass", early.sample, "007")
    assert later.quantity_kg == 5


@pytest.mark.parametrize("purpose", ["delivery", "calibration"])
def test_an_expired_reference_is_renewed_before_the_sample(rig, purpose):
    rig.attentive = False
    rig.clock.skip(3601)
    rig.dish = Milk()
    result = rig.unit.measure(Job(purpose=purpose))
    rig.wait_for(lambda status: status.job and asks("white")(status))
    rig.unit.proceed()
    rig.wait_for(asks("sample"))
    assert not result.done()
    rig.unit.proceed()
    assert result.result().entry.verdict in ("pass", "measured")
    assert rig.unit.health().reference_age_s < 600


def test_a_jump_of_the_wall_clock_changes_no_expiry(rig):
    prompts = []
    rig.unit.watch(lambda status: prompts.append(status.prompt and status.prompt.code))
    rig.clock.jump(1e7)
    first = rig.deliver(Milk())
    assert "white" not in prompts
    rig.clock.jump(-2e7)
    rig.clock.skip(3601)
    second = rig.deliver(Milk())
    assert "white" in prompts and second.seq > first.seq and second.time < first.time


def test_milk_is_not_taken_for_the_white_tile(rig):
    rig.attentive, rig.tile = False, lambda: rig.optics.scan(Milk(), RNG)
    rig.unit.renew_reference()
    rig.wait_for(asks("white"))
    rig.unit.proceed()
    status = rig.wait_for(lambda s: s.prompt and "not look like the white" in s.prompt.text)
    assert status.state == "reference"


def test_a_clear_case_stops_early_and_an_inspection_does_not(rig):
    assert rig.deliver(Milk().watered(40)).entry.scans == 2
    assert rig.deliver(Milk().watered(40), purpose="inspection").entry.scans == 5


def test_a_bad_scan_is_dropped_and_taken_again(rig):
    record = rig.deliver(series(rig, [Milk(), None, Milk()]), purpose="inspection").entry
    assert (record.verdict, record.scans) == ("pass", 6)
    assert "left out: 1" in record.notes[0]


@pytest.mark.parametrize("purpose", ["delivery", "calibration"])
def test_rising_cream_is_invalid(rig, purpose):
    dish = series(rig, [Milk(fat_pct=4 + 0.6 * step) for step in range(5)])
    record = rig.deliver(dish, purpose=purpose).entry
    assert record.verdict == "invalid" and "cream" in record.reasons[0]


def test_the_preparation_is_prompted_and_warm_milk_is_invalid(rig):
    assert "°C" in rig.unit.status().preparation["cow"][-1]
    record = rig.deliver(Milk(temperature_c=36), temperature_c=36).entry
    assert (record.verdict, record.temperature_c) == ("invalid", 36)


def test_a_retest_is_judged_with_the_earlier_readings(rig):
    first = rig.deliver(Milk(fat_pct=3.6), supplier="007")
    spoilt = rig.deliver(None, delivery=first.entry.delivery)
    second = rig.deliver(Milk(fat_pct=4.4), delivery=first.entry.delivery)
    assert spoilt.entry.verdict == "invalid"
    count = first.entry.scans + 5
    assert len(rig.unit.journal.readings(second.seq)) == count
    expected = (3.6 * first.entry.scans + 4.4 * 5) / count
    alone = rig.deliver(Milk(fat_pct=expected), purpose="inspection").entry
    fat = second.entry.findings["fat_pct"].value
    assert fat == pytest.approx(alone.findings["fat_pct"].value, abs=0.1)


def test_the_milk_type_selects_bundle_and_rules(tmp_path):
    with Rig(tmp_path, bundles=[], rules="demo") as rig:
        for milk in ("cow", "buffalo"):
            rig.unit.install_bundle(variant(name=milk, milk=milk).content)
        rig.unit.install_rules(rules_path("india-buffalo").read_bytes(), "Buffalo")
        cow, buffalo, goat = (rig.deliver(Milk(), milk=m).entry for m in (None, "BUFFALO", "goat"))
        shop = rig.deliver(Milk(), purpose="inspection", rules="eu-whole").entry
        assert rig.unit.installed.rules_file(shop.rules) == rules_path("eu-whole").read_bytes()
    assert (list(cow.bundles), cow.rules, cow.verdict) == (["cow"], "demo@1", "pass")
    assert (list(buffalo.bundles), buffalo.verdict) == (["buffalo"], "fail")
    assert buffalo.rules.startswith("india-buffalo@")
    assert goat.causes == ("untested",) and "goat" in goat.reasons[0]


def test_a_supplier_is_compared_with_their_own_history_after_a_restart(tmp_path):
    rich = Milk(fat_pct=4.6, protein_pct=3.9, lactose_pct=4.95)
    with Rig(tmp_path, rules="demo") as rig:
        assert {rig.deliver(rich, supplier="007").entry.verdict for _ in range(15)} == {"pass"}
    with Rig(tmp_path, bundles=[]) as rig:
        assert rig.deliver(rich.watered(12), supplier="008").entry.verdict == "pass"
        assert "adulterated" in rig.deliver(rich.watered(12), supplier="007").entry.causes


def test_the_microscope_runs_only_when_the_operator_or_the_rules_ask(tmp_path):
    bundles = ["demo-spectra", "demo-photos", "demo-micrographs"]
    with Rig(tmp_path, bundles=bundles, rules="eu-raw", cameras=True) as rig:

        def kinds(milk, **job):
            return set(map(type, rig.unit.journal.readings(rig.deliver(milk, **job).seq)))

        asked = []
        rig.unit.watch(lambda status: status.prompt and asked.extend(status.prompt.steps))
        assert kinds(Milk()) == {Spectrum, Photo}
        assert "stain" not in " ".join([*asked, *rig.unit.status().preparation["cow"]])
        assert kinds(Milk(), microscope=True) == {Spectrum, Photo, Micrograph}
        assert "stain" in asked[0]
        rig.unit.install_rules(rules_path("demo").read_bytes())
        assert Micrograph in kinds(Milk())
        assert Micrograph not in kinds(None)


def test_a_unit_with_no_bundle_collects_labelled_readings(tmp_path):
    with Rig(tmp_path, bundles=[], cameras=True) as rig:
        assert not rig.unit.status().calibrated
        assert "Calibrate" in rig.deliver(Milk()).entry.reasons[0]
        result = rig.deliver(Milk(), purpose="calibration", labels={"fat_pct": 4}, microscope=True)
        assert (result.entry.verdict, result.entry.labels) == ("measured", {"fat_pct": 4})
        kinds = [type(reading) for reading in rig.unit.journal.readings(result.seq)]
        assert [kinds.count(kind) for kind in (Photo, Spectrum, Micrograph)] == [1, 5, 5]


def test_collection_refuses_an_empty_dish_and_leaves_out_a_stray_scan(tmp_path):
    with Rig(tmp_path, bundles=[]) as rig:
        assert rig.deliver(None, purpose="calibration").entry.verdict == "invalid"
        dish, levels = series(rig, [Milk()]), iter([1, 1.6, 1, 1, 1, 1])
        result = rig.deliver(
            lambda: replace(scan := dish(), values=scan.values * next(levels)),
            purpose="calibration",
        )
        peaks = [scan.values.max() for scan in rig.unit.journal.readings(result.seq)]
    assert len(peaks) == 5 and max(peaks) < 1.2 * min(peaks)


@pytest.mark.parametrize("audit_pct", [0, 100])
def test_audit_samples_are_drawn_whatever_the_verdict(tmp_path, audit_pct):
    with Rig(tmp_path, rules="demo", routine=Routine(audit_pct=audit_pct)) as rig:
        drawn = {rig.deliver(milk).entry.audit for milk in (Milk(), Milk().watered(30))}
    assert drawn == {audit_pct == 100}


def test_a_second_press_is_refused_and_other_entries_are_served_in_mid_test(rig):
    served = []

    def interrupt():
        with pytest.raises(InputError, match="under way"):
            rig.unit.measure(Job())
        served.append(rig.unit.append(Override("d", "accept", "why", "who")))

    when_prompted(rig, "turn", interrupt)
    assert rig.deliver(Milk()).seq == served[0].result().seq + 1


def test_a_cancelled_test_leaves_no_record(rig):
    when_prompted(rig, "turn", rig.unit.cancel)
    with pytest.raises(CancelledError):
        rig.deliver(Milk())
    assert rig.deliver(Milk()).entry.verdict == "pass"
    assert rig.unit.journal.count(kind="result") == 1


def test_requests_to_a_stopped_unit_are_refused(rig):
    when_prompted(rig, "turn", rig.unit.stop)
    for _ in range(2):
        with pytest.raises(DeviceError, match="stopped"):
            rig.deliver(Milk())
    with pytest.raises(DeviceError, match="stopped"):
        rig.unit.self_test().result()


@pytest.mark.parametrize("bad", [{"quantity_kg": -1}, {"temperature_c": float("nan")}])
def test_an_impossible_job_is_refused(bad):
    with pytest.raises(InputError):
        Job(**bad)


def test_weight_and_analyser_values_are_kept_beside_ours(tmp_path):
    with ScaleEmulator(lambda: 12.5) as scale, EkomilkEmulator() as analyser:
        ports = {
            "scale": ScaleConfig(scale.port, 2400, timeout_s=60),
            "analyser": AnalyserConfig(analyser.port, 9600),
        }
        with Rig(tmp_path, **ports) as rig:
            record = rig.deliver(Milk()).entry
            assert (record.quantity_kg, record.analyser) == (12.5, {})
            analyser.send({"fat_pct": 3.9})
            rig.wait_for(lambda _status: rig.unit.journal.count(name="analyser"))
            *_, late = rig.unit.journal.find(delivery=record.delivery)
            assert late.entry.details["values"]["fat_pct"] == 3.9

            rig.unit.devices.analyser.poll = lambda: {"fat_pct": 4.1}
            record = rig.deliver(Milk(), quantity_kg=3).entry
            assert (record.quantity_kg, record.analyser) == (3, {"fat_pct": 4.1})


def test_a_retest_does_not_take_the_weight_of_the_next_can(tmp_path):
    on_the_scale = [0.0]
    with (
        ScaleEmulator(lambda: on_the_scale[0]) as scale,
        Rig(tmp_path, scale=ScaleConfig(scale.port, 2400, timeout_s=60)) as rig,
    ):
        first = rig.deliver(Milk()).entry
        on_the_scale[0] = 20.0
        retest = rig.deliver(Milk(), delivery=first.delivery).entry
        assert (first.quantity_kg, retest.quantity_kg) == (None, None)


def test_a_missing_scale_is_an_alert_and_screening_goes_on(tmp_path):
    with Rig(tmp_path, scale=ScaleConfig(str(tmp_path / "unplugged"), 2400)) as rig:
        record = rig.deliver(Milk()).entry
        assert (record.verdict, record.quantity_kg) == ("measured", None)
        assert "scale" in rig.unit.health().alerts
        assert rig.unit.self_test().result()["scale"] != "ok"


def test_the_button_confirms_and_starts_and_the_lights_show_the_verdict(tmp_path):
    with Rig(tmp_path, rules="demo", pins=PINS, attentive=False) as rig:
        rig.wait_for(asks("white"))
        rig.gpio.press(PINS.button)
        rig.wait_for(lambda status: status.state == "ready")
        rig.dish = Milk().watered(30)
        rig.unit.arm(Job(supplier="007"))
        rig.gpio.press(PINS.button)
        first = rig.wait_for(lambda status: status.result and not status.job).result
        assert first.entry.supplier == "007"
        assert [rig.gpio.level(pin) for pin in (PINS.red, PINS.green, PINS.lamp)] == [1, 0, 1]
        rig.gpio.press(PINS.button)
        assert rig.wait_for(lambda status: status.result != first).result.entry.supplier is None
    assert (PINS.buzzer, 1) in rig.gpio.changes and not rig.gpio.level(PINS.lamp)


def test_on_a_battery_the_lamp_sleeps_and_warms_up_for_the_next_sample(tmp_path):
    with Rig(tmp_path, rules="demo", pins=PINS, battery=True) as rig:
        rig.clock.skip(601)
        rig.wait_for(lambda status: status.asleep)
        assert not rig.gpio.level(PINS.lamp)
        lit = []
        when_prompted(rig, "settling", lambda: lit.append(rig.gpio.level(PINS.lamp)))
        assert (rig.deliver(Milk()).entry.verdict, lit) == ("pass", [1])


def test_a_low_battery_stops_the_unit_cleanly(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.instruments.pins.TICK_S", 0.001)
    with Rig(tmp_path, pins=PINS) as rig:
        rig.gpio.drive(PINS.low_battery, 0)
        rig.wait_for(lambda status: "low-battery" in status.alerts)
    assert rig.unit.low_battery and not rig.gpio.level(PINS.lamp)
    with Rig(tmp_path) as rig:
        assert alerts(rig.unit.journal) == [("low-battery", False), ("low-battery", True)]


def test_a_run_of_unfamiliar_milk_raises_an_alert(tmp_path):
    strict = [msgspec.structs.replace(d, refer_above=1e-9) for d in variant().manifest.distances]
    with Rig(tmp_path, bundles=[], rules="demo") as rig:
        rig.unit.install_bundle(variant(distances=tuple(strict)).content)
        assert {rig.deliver(Milk()).entry.verdict for _ in range(20)} == {"refer"}
        rig.wait_for(lambda status: "abnormal-milk" in status.alerts)
        assert rig.unit.health().abnormal_share == 1
