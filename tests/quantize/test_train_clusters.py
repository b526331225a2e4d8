"""`train clusters` by its default method, and the shipped bundle for blends."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from edge.core.bundle import load_bundle
from edge.core.errors import InputError
from edge.sim.milk import Milk
from edge.sim.spectra import Spectrometer
from quantize.cli.train_clusters import clusters
from quantize.data.metrics import cluster_figures
from quantize.export.clusters import assigned
from quantize.spectra.clusters.naming import name_clusters
from quantize.spectra.clusters.plain import cluster_plainly
from quantize.spectra.clusters.plan import Plan
from quantize.spectra.clusters.preprocessing import recipes
from tests.support.command import lactoscreen, objects
from tests.support.shop import scanned, three_kinds

SIMULATED = ["--signal", "reflectance", "--simulated"]
QUICK = ["--preprocessing", "light-snv"]
NOT_CREAMY = 'name = "x"\nversion = "1"\n[forbidden]\ncluster = { classes = ["creamy"] }\n'


@pytest.fixture
def table():
    return three_kinds(np.random.default_rng(1), 6)


def train(table, folder, *options):
    table.to_csv(folder / "milk.csv", index=False)
    out = folder / "milk.bundle"
    arguments = [folder / "milk.csv", "--clusters", 3, *SIMULATED, "--out", out, *options]
    done = CliRunner().invoke(clusters, list(map(str, arguments)), catch_exceptions=False)
    return out, done.output


def screen(table, bundle, *options):
    path = bundle.with_name("new.csv")
    table.to_csv(path, index=False)
    return objects("screen", path, "--model", bundle, "--simulated", *options)


def found(records):
    return [record["findings"]["cluster"]["value"] for record in records]


def test_three_known_samples_name_the_clusters_of_new_milk_without_torch(table, tmp_path):
    table.drop(columns="kind").to_csv(tmp_path / "milk.csv", index=False)
    (tmp_path / "known.csv").write_text("sample,kind\ns1,skimmed\ns2,semi\ns3,<whole>\n")
    bundle = tmp_path / "milk.bundle"
    done = lactoscreen(
        *("train", "clusters", tmp_path / "milk.csv", "--clusters", 3, *SIMULATED),
        *("--lab", tmp_path / "known.csv", "--names", "kind", "--out", bundle),
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sklearn" in imported
    assert not imported & {"torch", "umap", "safetensors"}
    records = screen(three_kinds(np.random.default_rng(2), 3), bundle)
    assert found(records) == ["skimmed", "semi", "<whole>"] * 3
    assert {record["verdict"] for record in records} == {"measured"}
    assert "&lt;whole&gt;" in bundle.with_suffix(".html").read_text()


def test_labels_have_no_part_in_the_clusters(table, tmp_path):
    bare = load_bundle(train(table.drop(columns="kind"), tmp_path, *QUICK)[0])
    told = load_bundle(train(table, tmp_path, *QUICK, "--truth", "kind")[0])
    assert told.files() == bare.files()
    assert told.manifest.targets[0].classes == ("1", "2", "3")
    assert told.manifest.validation["cluster"]["acc"] == 1


def held_as_creamy(bundle, tmp_path):
    """Check that lean milk passes and all richer milk is held, and give the latter's records."""
    milks = [({}, Milk().packed(fat)) for fat in (0.3, *np.linspace(1.6, 3.6, 41))]
    rules = tmp_path / "rules.toml"
    rules.write_text(NOT_CREAMY)
    first, *rest = screen(scanned(milks, np.random.default_rng(3)), bundle, "--rules", rules)
    assert first["verdict"] == "pass"
    assert {record["verdict"] for record in rest} == {"refer"}
    return rest


def test_clusters_of_one_name_are_one_class_so_a_scan_between_them_is_held(table, tmp_path):
    table["known"] = table["sample"].map({"s1": "fine", "s2": "creamy", "s3": "creamy"})
    bundle, _ = train(table, tmp_path, *QUICK, "--names", "known")
    assert load_bundle(bundle).manifest.targets[0].classes == ("fine", "creamy")
    rest = held_as_creamy(bundle, tmp_path)
    assert all(r["findings"]["cluster"] == {"value": "creamy", "probability": 1} for r in rest)


def test_milk_past_a_forbidden_cluster_is_held_though_its_own_has_no_name(table, tmp_path):
    table["known"] = table["sample"].map({"s1": "fine", "s2": "creamy"})
    bundle, said = train(table, tmp_path, *QUICK, "--names", "known")
    assert "No known sample lies in cluster 3." in said
    rest = held_as_creamy(bundle, tmp_path)
    assert rest[-1]["reasons"][0].startswith("No known sample is like this milk")


def test_the_repeats_of_an_empty_dish_take_no_cluster(table, tmp_path):
    empty = scanned([({"sample": "empty"}, None)], np.random.default_rng(0), scans=4)
    bundle, said = train(pd.concat([table, empty]), tmp_path, *QUICK, "--truth", "kind")
    assert "shaped no cluster: empty (4)." in said
    assert load_bundle(bundle).manifest.validation["cluster"]["acc"] == 1
    assert screen(empty, bundle)[0]["verdict"] == "invalid"


def test_odd_scans_take_no_cluster_and_are_named_and_never_pass_for_milk(table, tmp_path):
    spectrum = table.columns[2:]
    table.loc[0, spectrum] = Spectrometer().scan(None, np.random.default_rng(0)).values
    table.loc[5, spectrum] *= np.linspace(1.5, 0.5, len(spectrum))
    table.loc[9, spectrum[3]] = np.nan
    table.loc[0, "known"] = "pure"
    bundle, said = train(table, tmp_path, *QUICK, "--names", "known")
    assert "pure" not in load_bundle(bundle).manifest.targets[0].classes
    assert "shaped no cluster: s1 (1), s2 (1)." in said
    assert "gaps or no signal: s3 (1)." in said
    records = screen(table, bundle, "--each")
    assert records[0]["verdict"] == records[9]["verdict"] == "invalid"
    assert records[5]["verdict"] in ("refer", "invalid")
    assert cluster_figures(table["kind"][10:], found(records[10:]))["acc"] == 1


def test_scans_of_one_milk_are_said_to_have_no_stable_clusters(tmp_path):
    alike = scanned([({}, Milk())], np.random.default_rng(0), scans=60)
    assert "do not rely on these" in train(alike, tmp_path, "--preprocessing", "light-snv-d2")[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[:9], [], "has 9 different usable scans; 3 clusters need at least 10"),
        (lambda t: pd.concat([t[:2]] * 20), [], "has 2 different usable scans"),
        (lambda t: t.assign(kind=""), ["--names", "kind"], "kind is empty for every scan"),
        (lambda t: t, ["--truth", "brand"], "brand"),
        (lambda t: t, ["--preprocessing", "best"], "--preprocessing is one of: absorbance, "),
        (lambda t: t, ["--field", "gadf"], "--field is for the methods that start with gaf"),
    ],
)
def test_what_cannot_be_clustered_is_refused_with_its_cause(
    table, tmp_path, change, options, message
):
    with pytest.raises(InputError, match=message):
        train(change(table), tmp_path, *options)
    assert not (tmp_path / "milk.bundle").exists()


def test_the_choice_finds_the_preprocessing_that_a_tilting_baseline_needs():
    rng = np.random.default_rng(0)
    milks = [({}, replace(Milk().packed(1.6), lactose_pct=each)) for each in (0, 2.4, 4.8)]
    table = scanned(milks, rng, scans=20)
    values = table.to_numpy()[:, 1:].astype(float)
    values += rng.normal(0, 0.01, (60, 1)) * np.linspace(0, 2, values.shape[1])
    known = recipes(values, "reflectance")

    def accuracy(tried):
        fit = cluster_plainly(values, tried, Plan(3))
        assert np.array_equal(fit.logits(values).argmax(axis=1), fit.labels)
        return cluster_figures(table["sample"], fit.labels)["acc"]

    assert accuracy({"light-snv": known["light-snv"]}) < 0.8
    assert accuracy(known) == 1


def test_a_known_sample_counts_however_many_others_of_its_name_lie_elsewhere():
    labels = np.array([0] * 20 + [1] * 2 + [2] * 5)
    known = ["blended"] * 24 + ["pure"] * 3
    naming = name_clusters(labels, known, list("a" * 10 + "b" * 10 + "ccddeee"), 3)
    assert naming.names == ("blended", "blended", "pure")
    (doubt,) = naming.doubts
    assert doubt.startswith('2 of the 24 scans known as "blended" lie in the cluster called "pure"')


@pytest.mark.parametrize("samples", ["aaaaaaaaaabbbcc", "abcdefghijklmno"])
def test_a_stray_scan_names_no_cluster_and_two_names_in_one_cluster_are_reported(samples):
    labels = np.array([0] * 9 + [1] + [2] * 5)
    naming = name_clusters(labels, ["pure"] * 10 + ["half"] * 3 + ["third"] * 2, samples, 3)
    assert naming.names == ("pure", "cluster 2", "half")
    (doubt,) = naming.doubts
    assert doubt.startswith('2 of the 2 scans known as "third" lie in the cluster called "half"')


def test_the_nine_measured_blends_are_found_without_labels(data, tmp_path):
    table = pd.read_csv(data / "lactose-free/blends.csv")
    table.iloc[::2, 3:].to_csv(tmp_path / "blends.csv", index=False)
    options = ["--clusters", 9, "--signal", "reflectance", "--out", tmp_path / "blends.bundle"]
    lactoscreen("train", "clusters", tmp_path / "blends.csv", *options)
    bundle = load_bundle(tmp_path / "blends.bundle")
    graph = bundle.files()[bundle.manifest.graphs[0].file]
    labels = assigned(graph, table.iloc[:, 3:].to_numpy(), 9)
    assert cluster_figures(table["sample"], labels)["acc"] >= 0.99


def test_the_shipped_bundle_fails_every_blend_and_never_calls_milk_lactose_free(data):
    options = ["--model", "lactose-free", "--rules", "lactose-free"]
    pure, *blends = objects("screen", data / "lactose-free/blends.csv", *options)
    assert pure["verdict"] == "pass"
    assert pure["reasons"][0].startswith("Regular milk: not detected above")
    for step, blend in enumerate(blends, 1):
        finding = blend["findings"]["regular_milk_pct"]
        assert blend["verdict"] == "fail"
        assert finding["low"] < 12.5 * step < finding["high"]
