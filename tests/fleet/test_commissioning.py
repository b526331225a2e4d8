"""From boxes to verdicts, and a year on. benchmarks/commissioning.py has twenty units."""

import time

import msgspec
import pytest

from edge.core.bundle import load_bundle
from edge.core.messages import Calibration
from edge.core.record import LabResult
from fleet.control.accuracy import Agreement, Pair
from fleet.control.review import review
from fleet.hub.ingest import ingest
from fleet.store import schema
from fleet.store.database import open_database, writing
from fleet.store.totals import fold_all
from fleet.store.units import health_of
from tests.support.commissioning import Sites
from tests.support.fleet import Fleet, bundle_variant, invoke, rows
from tests.support.traffic import heartbeat, message, record


def test_units_are_commissioned_and_one_that_drifts_is_flagged_and_mended(tmp_path):
    with Fleet(tmp_path, "a", "b") as fleet, Sites(fleet, seed=1) as sites:
        sites.send_round("ab")
        assert "b" in sites.not_accepted("all")
        assert {row.state for row in sites.adjust("all")} == {"done"}
        assert "needs 10 samples measured since" in fleet.manage("accept", "b", status=1)
        assert (sites.accept("ab")[-1], fleet.alerts()) == ([], set())

        sites.shift_nm["b"] = 2.0
        sites.audit("ab")
        assert {(unit, code.partition(":")[0]) for unit, code in fleet.alerts()} == {("b", "bias")}
        sites.adjust("b")
        assert (sites.accept("b")[-1], fleet.alerts()) == ([], set())

        # A new master that reads fat 0.5 higher: the correction is fitted again for it.
        fat, *others = load_bundle("demo-spectra").manifest.targets
        targets = (msgspec.structs.replace(fat, offset=0.5), *others)
        before = fleet.health("b").corrections
        fleet.carry_out("install", bundle_variant(tmp_path, "second", targets=targets))
        sites.wait_reviewed()
        after = fleet.health("b").corrections
        assert after["fat_pct"][1] == pytest.approx(before["fat_pct"][1] - 0.5, abs=0.1)
        assert after["lactose_pct"][1] == pytest.approx(before["lactose_pct"][1], abs=0.15)

        fleet.broker.kill()
        fleet.manage("roll-back", "b")
        outcomes = {row["outcome"] for row in fleet.objects("adjust", "b")}
        assert outcomes == {"its bundle is about to change; adjust after that"}


def test_a_bundle_is_transferred_from_the_hub_s_readings_and_goes_to_its_unit_alone(tmp_path):
    with Fleet(tmp_path, "master", "a") as fleet, Sites(fleet, seed=1) as sites:
        sites.send_round(fleet.names)
        tables = [
            fleet.manage("readings", tmp_path / f"{name}-samples", "--unit", name).strip()
            for name in fleet.names
        ]
        own, serial = tmp_path / "own.bundle", fleet.health("a").spectrometer
        invoke("transfer", "demo-spectra", *tables, "--serial", serial, "--out", own, "--simulated")
        assert [(row.unit, row.state) for row in fleet.carry_out("install", own)] == [("a", "done")]
        assert sites.accept("a")[-1] == []
        said = fleet.manage("install", bundle_variant(tmp_path, "second"))
        assert "a is left out: its bundle was transferred" in said


@pytest.mark.parametrize(
    ("drawn", "days_ago", "expected"),
    [
        (True, 0, {"bias:fat_pct"}),
        (True, 40, {"bias:fat_pct", "overdue:audit"}),
        (False, 0, {"overdue:commissioning"}),
    ],
)
def test_only_samples_drawn_at_random_show_a_bias(tmp_path, drawn, days_ago, expected):
    now, batch = time.time(), []
    for number in range(1, 11):
        test = record(number, audit=drawn, verdict="refer")
        lower = LabResult(test.sample, {"fat_pct": test.findings["fat_pct"].value - 0.4})
        at = now - days_ago * schema.DAY_S
        batch += [message("a", 2 * number - 1, test, at=at), message("a", 2 * number, lower, at=at)]
    master = Calibration("5c1e09a7".ljust(64, "0"), "", {"fat_pct": (1.0, 0.0)}, False)
    health = heartbeat("a", 21, spectrometer="SIM0000", calibrations=[master])
    with open_database(tmp_path / "hub.sqlite") as engine:
        ingest(engine, [*batch, message("a", 21, at=now), health])
        fold_all(engine)
        with writing(engine) as db:
            review(db, "a", health_of(db, "a"), now)
        assert {alert.code for alert in rows(engine, schema.alerts)} == expected


def test_one_absurd_laboratory_value_is_no_bias_and_does_not_stop_the_hub():
    assert not Agreement.of([Pair(4.0, 1e308, 0.1), *[Pair(4.0, 4.0, 0.1)] * 9]).is_biased
