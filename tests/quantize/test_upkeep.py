"""`validate`, `adjust` and `transfer`."""

from dataclasses import replace

import numpy as np
import pytest

from edge.core.adjustment import fit_adjustment
from edge.core.bundle import load_bundle
from edge.core.errors import InputError, LactoscreenError
from edge.core.manifest import Classes, Quantity
from edge.screening.assay import Assay
from edge.sim.dish import write_photos
from quantize.cli.measuring import Readings
from quantize.data.calibration_set import calibration_set, read_scans
from quantize.data.metrics import Predictions, rmse
from quantize.spectra.calibration import calibrate
from quantize.upkeep.adjustment import correct
from quantize.upkeep.standards import Standards
from quantize.upkeep.transfer import transfer
from tests.support.command import lactoscreen, objects
from tests.support.raw_milk import later_weeks
from tests.support.spectra_sets import bundle_of, milks, outcomes, scanned, write_spectra
from tests.support.toy import AXIS, toy_bundle

FIRST, SECOND = np.linspace(1350, 2550, 120), 1e7 / np.linspace(7380, 3950, 100)
FAT = Quantity("fat_pct", half_width=0.1)
NEW_MILKS = milks(60, seed=1)


@pytest.fixture(scope="module")
def assay():
    made = milks(120)
    kinds = ["rich" if milk.fat_pct > 4 else "lean" for milk in made]
    data = calibration_set(scanned(made, FIRST, kind=kinds), ["fat_pct", "kind"])
    return Assay(bundle_of(calibrate(data, "auto")))


def toy_table(folder, results, known, distances=0.5, name="fat_pct", samples=None):
    """A table for which a toy bundle's columns are `results`."""
    values = np.zeros((len(known), len(AXIS)))
    results = np.reshape(results, (len(known), -1))
    values[:, : results.shape[1]], values[:, -1] = results, distances
    scans = replace(scanned(milks(len(known)), AXIS), values=values)
    columns = {"fat_pct": None, name: known, "sample": samples or scans.samples}
    return write_spectra(folder / "check.csv", scans, **columns)


def saved(folder, bundle):
    bundle.save(folder / "old.bundle")
    return folder / "old.bundle"


def fat_errors(assay, scans):
    found = outcomes(assay, scans)
    assert np.mean([bool(one.unusable or one.unfamiliar) for one in found]) <= 0.05
    return [one.findings["fat_pct"].value for one in found] - scans.columns.numbers("fat_pct")


def test_validate_gives_the_figures_and_counts_what_it_could_not_judge(tmp_path):
    results, known = [3.05, 4.05, 5.05, 6.25, 9, 4], [3, 4, 5, 6, 4, ""]
    table = toy_table(tmp_path, results, known, [0.5, 0.5, 0.5, 2, 50, 0.5])
    (figures,) = objects("validate", saved(tmp_path, toy_bundle(FAT)), table)
    assert (figures["n"], figures["invalid"], figures["unfamiliar"]) == (4, 1, 1)
    assert [figures[key] for key in ("bias", "sep", "coverage")] == pytest.approx([0.1, 0.1, 0.75])
    assert "does not look like milk" in (tmp_path / "old-validation.html").read_text()


def validation(bundle, table):
    return Readings(None, None, None, simulated=False).validation(Assay(bundle), table, None)


def test_classes_are_validated_whatever_their_letter_case(tmp_path):
    logits, known = [[3, 0], [3, 0], [0, 3], [3, 0]], ["Whole", "WHOLE", "skimmed", "skimmed"]
    bundle = toy_bundle(Classes("kind", ("whole", "skimmed")))
    (found,) = validation(bundle, toy_table(tmp_path, logits, known, name="kind")).predictions
    assert found.figures()["confusion"] == [[1, 1], [0, 2]]
    assert found.figures()["sensitivity"] == {"skimmed": 0.5, "whole": 1}


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ({"name": "protein_pct"}, "give their table with --lab"),
        ({"distances": np.nan}, "no sample could be measured"),
        ({"samples": ["a", "a"]}, "row 3: sample a has more than one fat_pct"),
    ],
)
def test_a_table_that_proves_nothing_is_refused(tmp_path, table, why):
    with pytest.raises(InputError, match=why):
        validation(toy_bundle(FAT), toy_table(tmp_path, [3, 4], [3, 4], **table))


def test_adjust_removes_a_bias_past_a_blunder_and_unfamiliar_milk(tmp_path):
    results, known = [3.7, 4.22, 4.68, 4.0, 3.5, 4.2, 5.5], [3.5, 4.0, 4.5, 3.8, 3.3, 2.4, 5.0]
    table = toy_table(tmp_path, results, known, [0.5] * 6 + [2])
    old, new = saved(tmp_path, toy_bundle(FAT)), tmp_path / "new.bundle"
    (found,) = objects("adjust", old, table, "--out", new)
    assert (found["kind"], found["n"], found["left_out"]) == ("bias", 6, ["s5"])
    assert load_bundle(new).manifest.parent == load_bundle(old).sha256
    (after,) = validation(load_bundle(new), table).predictions
    assert after.predicted[:2] == pytest.approx([3.5, 4.02])
    assert "s5" in new.with_suffix(".html").read_text()


def test_adjust_changes_nothing_without_proof(tmp_path):
    table = toy_table(tmp_path, [3.53, 4.0, 4.46, 3.85, 3.31], [3.5, 4.0, 4.5, 3.8, 3.3])
    old, new = saved(tmp_path, toy_bundle(FAT)), tmp_path / "new.bundle"
    assert "Not corrected" in lactoscreen("adjust", old, table, "--out", new).stdout
    assert new.read_bytes() == old.read_bytes()


def test_a_sound_calibration_is_seldom_adjusted():
    errors = np.random.default_rng(0).normal(0, 0.05, (1000, 5))
    kinds = [fit_adjustment(4 + row, [4] * 5, sep=0.05).kind for row in errors]
    assert kinds.count("none") >= 940


def corrected(target, known, results):
    return correct(target, Predictions("fat_pct", list(map(str, known)), known, results))


def test_a_slope_needs_samples_that_differ_widely():
    rng = np.random.default_rng(0)
    wide, narrow = np.linspace(1, 6, 12), rng.normal(4, 0.05, 200)
    earlier = Quantity("fat_pct", 0.1, slope=1.1, offset=0.2)
    results = 0.9 * wide + 0.3 + rng.normal(0, 0.02, 12)
    target = corrected(earlier, wide, results).target
    assert rmse(target.slope * (results - 0.2) / 1.1 + target.offset - wide) < 0.03
    assert corrected(FAT, narrow, narrow + rng.normal(0, 0.04, 200)).target.slope == 1


def test_scatter_that_no_correction_mends_widens_the_interval():
    known = np.linspace(3, 5, 30)
    found = corrected(FAT, known, known + np.random.default_rng(0).normal(0, 0.3, 30))
    assert found.scattered
    assert found.target.half_width > 0.45


def test_ten_picked_samples_carry_a_bundle_to_another_axis_and_signal(assay, tmp_path):
    made, out = milks(40, seed=2), tmp_path / "second.bundle"
    first = write_spectra(tmp_path / "first.csv", scanned(made, FIRST), fat_pct=None)
    old = saved(tmp_path, assay.bundle)
    picked = [int(one["sample"][1:]) for one in objects("transfer", old, first, "--pick", 10)]

    def on_second(some):
        scans = scanned(some, SECOND, instrument=3, seed=5)
        return replace(scans, values=-np.log10(scans.values), signal="absorbance")

    second = write_spectra(tmp_path / "second.csv", on_second(made), picked, fat_pct=None)
    options = ["--signal", "absorbance", "--serial", "007", "--out", out]
    figures = objects("transfer", old, first, second, *options)
    assert [(each["target"], each["n"]) for each in figures] == [("fat_pct", 10), ("kind", 10)]
    carried, new = Assay(load_bundle(out)), on_second(NEW_MILKS)
    errors, (fat, kind) = fat_errors(carried, new), carried.manifest.targets
    assert rmse(errors) < 1.5 * rmse(fat_errors(assay, scanned(NEW_MILKS, FIRST)))
    assert np.mean(abs(errors) <= fat.half_width) >= 0.9
    assert (carried.manifest.serial, kind.false_accusation) == ("007", {})
    mirrored = outcomes(carried, replace(new, values=new.values[:, ::-1]))
    assert all(one.unusable for one in mirrored)
    assert "interval grows" in out.with_suffix(".html").read_text()


def test_real_milk_with_an_opaque_band_survives_a_change_of_instrument(data):
    assay, first = Assay(load_bundle("raw-milk")), later_weeks(data)
    axis = np.linspace(965, 1685, 200)
    values = np.array([np.interp(axis + 2, first.wavelength_nm, row) for row in first.values])
    values = values * np.linspace(0.5, 0.8, 200)
    values += np.random.default_rng(0).normal(0, 1e-4, values.shape)
    second = replace(first, wavelength_nm=axis, values=values)
    standards = Standards.of(assay, first)
    ten = standards.take(np.flatnonzero(np.isin(standards.samples, standards.pick(10))))
    carried = Assay(transfer(assay.bundle, ten, second, "second").bundle)
    assert rmse(fat_errors(carried, second)) < 1.3 * rmse(fat_errors(assay, first))


def test_the_table_of_the_calibration_improves_a_transfer_between_unlike_instruments(data):
    first, second = (
        read_scans(data / "handhelds" / name, data / "handhelds/References.csv", "absorbance")
        for name in ("Nirscan_nano.CSV", "Tellspec.CSV")
    )
    assay = Assay(bundle_of(calibrate(calibration_set(first, ["CP"]), "auto")))
    standards = Standards.of(assay, first)
    picked = np.isin(standards.samples, standards.pick(10))
    ten = replace(second, values=np.where(picked[:, None], second.values, np.nan))

    def error(given):
        carried = Assay(transfer(assay.bundle, given, ten, "second").bundle)
        results = [one.findings["CP"].value for one in outcomes(carried, second)]
        return rmse((results - second.columns.numbers("CP"))[~picked])

    assert error(standards) < 0.95 * error(standards.take(np.flatnonzero(picked)))


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"samples": list("abcdefghijkl")}, "the same name in both"),
        ({"wavelength_nm": FIRST - 600}, "train a bundle on this instrument"),
        ({"signal": "absorbance"}, "check --signal"),
        ({"samples": [f"s{(n + 5) % 12}" for n in range(12)]}, "agree on kind for only"),
    ],
)
def test_a_transfer_that_cannot_work_is_refused(assay, change, why):
    standards = Standards.of(assay, scanned(NEW_MILKS[:12], FIRST))
    second = replace(scanned(NEW_MILKS[:12], FIRST, instrument=1), **change)
    with pytest.raises(LactoscreenError, match=why):
        transfer(assay.bundle, standards, second, "second")


def test_a_bundle_for_photos_is_validated_on_a_table_of_labels(tmp_path):
    watered = [("cow", milk.watered(10 * n)) for n, milk in enumerate(NEW_MILKS[:4])]
    labels = write_photos(tmp_path, watered, np.random.default_rng(0))
    photos, readings = Assay(load_bundle("demo-photos")), Readings(None, None, None, simulated=True)
    (found,) = readings.validation(photos, labels, None).predictions
    assert list(found.truth) == pytest.approx([0, 10, 20, 30])
    assert found.predicted[0] < found.predicted[3]
    with pytest.raises(InputError, match="trained on simulated milk"):
        replace(readings, simulated=False).validation(photos, labels, None)
