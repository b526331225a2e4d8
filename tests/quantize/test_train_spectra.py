"""`train spectra`, as a user runs it."""

from dataclasses import replace

import numpy as np
import pytest

from edge.core.bundle import load_bundle
from edge.files.export import csv_text
from edge.screening.assay import Assay
from quantize.data.metrics import rmse
from tests.support import raw_milk
from tests.support.command import lactoscreen, objects
from tests.support.spectra_sets import milks, outcomes, scanned, write_spectra

AXIS = np.linspace(1350, 2550, 100)


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("real") / "milk.bundle"
    raw_milk.train(data, path)
    return path


def test_later_weeks_are_measured_well_and_within_their_intervals(data, real):
    records = objects("screen", data / "raw-milk/weeks5-6.csv", "--model", real)
    later = raw_milk.later_weeks(data)
    assert [record["sample"] for record in records] == later.samples
    assert len(records) == 250
    assert np.mean([record["verdict"] != "measured" for record in records]) <= 0.05
    for name, worst, least in zip(
        raw_milk.TARGETS, (0.092, 0.06, 0.11), (0.9, 0.9, 0.88), strict=True
    ):
        truth = later.columns.numbers(name)
        value, low, high = np.array(
            [[r["findings"][name][key] for r in records] for key in ("value", "low", "high")]
        )
        assert rmse(value - truth) <= worst
        assert least <= np.mean((low <= truth) & (truth <= high)) <= 0.99


def test_the_graph_agrees_with_the_trained_model(real):
    agreement = load_bundle(real).manifest.training["graph_agreement"]
    assert max(agreement[name] for name in raw_milk.TARGETS) <= 1e-4


def test_milk_mixed_toward_another_shape_is_flagged(data, real):
    assay, later = Assay(load_bundle(real)), raw_milk.later_weeks(data)
    for shape in raw_milk.other_shapes(data, later).values():
        found = outcomes(assay, replace(later, values=0.9 * later.values + 0.1 * shape))
        assert np.mean([bool(one.unusable or one.unfamiliar) for one in found]) >= 0.95


def test_damaged_spectra_are_never_measured(data, real):
    assay, later = Assay(load_bundle(real)), raw_milk.later_weeks(data)
    milk, channel = later.values, np.arange(256)
    for values in (
        np.ones_like(milk),
        np.zeros_like(milk),
        np.where(channel == 40, np.nan, milk),
        np.where(channel > 200, 0, milk),
        milk[:, np.maximum(channel - 2, 0)],
        -np.log10(np.maximum(milk, 1e-4)),
        100 * milk,
    ):
        found = outcomes(assay, replace(later, values=values))
        assert all(one.unusable or one.unfamiliar for one in found)


def test_the_report_names_wrong_values_and_needs_no_other_file(real):
    page = real.with_suffix(".html").read_text()
    assert "m0104" in page
    assert page.count("<img") == page.count('src="data:image/png') == 5
    assert b"m0104" not in load_bundle(real).read("manifest.json")


def test_a_table_of_spectra_trains_with_a_separate_laboratory_table(data, tmp_path):
    folder = data / "handhelds"
    (figures,) = objects(
        *("train", "spectra", folder / "Micronir1700rep1.CSV", "--lab", folder / "References.csv"),
        *("--target", "TS", "--signal", "absorbance", "--out", tmp_path / "sugar.bundle"),
    )
    assert 55 <= figures["n"] <= 57
    assert figures["rmsep"] < 4.5


def test_a_folder_of_exports_trains_with_repeats_matched_by_sample_id(tmp_path):
    made, folder = milks(25), tmp_path / "exports"
    folder.mkdir()
    for repeat in (1, 2):
        for number, row in enumerate(scanned(made, AXIS, seed=repeat).values):
            lines = [f"{nm}\t{100 * value}" for nm, value in zip(AXIS, row, strict=True)]
            header = "x_Axis:Wavelength (nm)\ty_Axis:%Reflectance"
            (folder / f"{number:03d}_Perc_{repeat}.Spectrum").write_text(
                "\n".join([header, *lines])
            )
    rows = [(f"{number:03d}", milk.fat_pct) for number, milk in enumerate(made)]
    (folder / "lab.csv").write_text(csv_text(["Sample", "Fat_pct"], reversed(rows[1:])))
    out = tmp_path / "milk.bundle"
    (figures,) = objects(
        "train", "spectra", folder, "--lab", folder / "lab.csv", "--target", "fat_pct", "--out", out
    )
    manifest = load_bundle(out).manifest
    assert (figures["n"], manifest.training["scans"]) == (24, 48)
    assert figures["rmsep"] < 0.12
    assert (manifest.instrument, manifest.input.signal) == ("neospectra", "reflectance")
    assert 0 < manifest.targets[0].repeat_sd < manifest.targets[0].half_width


def test_classes_and_numbers_share_a_bundle_and_names_stay_text(tmp_path):
    kinds = {"<b>skimmed</b>": 0.2, "semi": 1.6, "whole $x$": 3.6}
    classes = list(kinds) * 20
    made = [milk.packed(kinds[classes[n]] + n / 300) for n, milk in enumerate(milks(60))]
    scans, out = scanned(made, AXIS, fat_class=classes), tmp_path / "packs.bundle"
    lactoscreen(
        *("train", "spectra", write_spectra(tmp_path / "packs.csv", scans, slice(45))),
        *("--target", "fat_class,fat_pct", "--signal", "reflectance", "--out", out),
    )
    found = outcomes(Assay(load_bundle(out)), scans)[45:]
    assert [one.findings["fat_class"].value for one in found] == classes[45:]
    fat = np.array([one.findings["fat_pct"].value for one in found])
    assert rmse(fat - scans.columns.numbers("fat_pct")[45:]) < 0.1
    assert "<b>" not in out.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("--target fat_pct", "give --signal"),
        ("--target fett --signal reflectance", "has no column 'fett'"),
        ("--target fat_pct --signal reflectance --group farm", "two samples or groups"),
        ("--target fat_pct --signal reflectance --method vc-svm", "name a column of classes"),
        ("--target fat_pct --signal reflectance --report milk.csv", "would destroy"),
    ],
)
def test_a_job_that_cannot_be_done_is_one_message_and_no_bundle(tmp_path, options, why):
    write_spectra(tmp_path / "milk.csv", scanned(milks(40), AXIS, farm=["ours"] * 40))
    command = ["train", "spectra", "milk.csv", *options.split(), "--out", "milk.bundle"]
    assert why in lactoscreen(*command, status=2, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["milk.csv"]
