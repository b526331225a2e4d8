"""`train photos`, each of its methods, and `screen` with what it makes."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn import decomposition, linear_model, neighbors, pipeline, svm

from benchmarks.photos import assay_of
from edge.cli.main import cli
from edge.core.bundle import load_bundle
from edge.core.errors import InputError
from edge.core.photo_input import PhotoInput
from edge.files.images import read_photo
from edge.files.labels import read_labels
from edge.sim.dish import PATCH, LightBox, dish_photo, write_photos
from edge.sim.milk import Milk, milking, random_cow
from quantize.data.metrics import rmse
from quantize.photos import paper
from quantize.photos.calibration import calibrate, kennard_stone_test
from quantize.photos.dataset import photo_set
from quantize.photos.ensemble import SPANS, block_shares, fit_ensemble
from quantize.photos.models import INT8_STEP, to_int8
from quantize.photos.search import tuned
from tests.support.command import lactoscreen, objects

WATER = "added_water_pct"
LEVELS = (0, 35, 70)
PINK = (170, 160, 215)


def run(*words):
    """The command in this process, which saves importing scikit-learn for each test."""
    result = CliRunner().invoke(cli, [*map(str, words), "--format", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def train(table, out, *options, target=WATER):
    (figures,), notes = run("train", "photos", table, "--target", target, "--out", out, *options)
    return figures, notes


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng = np.random.default_rng(0)
    cows = [random_cow(rng) for _ in range(8)]
    milks = [(f"c{n}", milking(cow, rng).watered(w)) for n, cow in enumerate(cows) for w in LEVELS]
    return write_photos(tmp_path_factory.mktemp("photos"), milks, rng, LightBox())


@pytest.fixture(scope="module")
def amounts(table):
    return photo_set(read_labels(table), WATER, PhotoInput("paper"), group="cow")


@pytest.fixture(scope="module")
def bundle(table):
    train(table, table.with_name("water.bundle"), "--group", "cow", "--patch", *PATCH)
    return table.with_name("water.bundle")


def saved(path, milk, seed=1, change=lambda pixels: pixels):
    cv2.imwrite(str(path), change(dish_photo(milk, np.random.default_rng(seed)).pixels))
    return path


@pytest.mark.parametrize("method", [*paper.REGRESSORS, *paper.CLASSIFIERS])
def test_each_method_of_the_paper_learns_and_runs_on_a_unit(amounts, method):
    classes = method in paper.CLASSIFIERS
    data = replace(amounts, truth=amounts.truth.astype(str)) if classes else amounts
    fit = calibrate(data, method)
    figures = fit.predictions.figures()
    assert figures["accuracy"] > 0.55 if classes else figures["r2"] > 0.5

    found = assay_of(data, fit).measure([read_photo(data.files[2])]).findings[WATER].value
    assert float(found) == pytest.approx(70, abs=15)


def test_the_models_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    x, new = (to_int8(rng.normal(size=(rows, 6))) * INT8_STEP for rows in (60, 20))
    y = x[:, 0] - x[:, 1] + 0.2 * rng.normal(size=60)
    level, groups = np.digitize(y, [-0.7, 0.7]), np.arange(60)

    def ours(fit, setting, wanted):
        return tuned(fit, [setting])(x, wanted, groups).predict(new)

    pcr = pipeline.make_pipeline(decomposition.PCA(3), linear_model.LinearRegression())
    svr = svm.SVR(C=10 * y.std(), gamma=0.2 / 6, epsilon=0.1 * y.std())
    for fit, setting, peer in [
        (paper._support_vectors, (10, 0.2), svr),
        (paper._least_squares, 3, pcr),
        (paper._least_squares, None, linear_model.LinearRegression()),
        (paper._neighbours, 3, neighbors.KNeighborsRegressor(3)),
    ]:
        expected = peer.fit(x, y).predict(new)
        np.testing.assert_allclose(ours(fit, setting, y[:, None])[:, 0], expected, atol=0.01)
    called = ours(paper._support_vectors, (10, 0.2), np.eye(3)[level]).argmax(axis=1)
    assert np.mean(called == svm.SVC(C=10, gamma=0.2 / 6).fit(x, level).predict(new)) >= 0.95


@pytest.mark.parametrize("block", ["colour", "streaks"])
def test_the_default_finds_the_block_that_holds_the_signal(block):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(100, 1))
    x = rng.normal(size=(100, SPANS["patterns"].stop))
    x[:, SPANS[block]] = 0.3 * x[:, SPANS[block]] + y
    model = fit_ensemble(x[:50], y[:50], np.arange(50) // 5)
    shares = block_shares(model)
    assert max(shares, key=shares.get) == block
    assert np.std(model.predict(x[50:]) - y[50:]) < 0.3


def test_a_label_that_only_names_the_cow_is_not_learnt_from_her_other_photos(amounts):
    rng = np.random.default_rng(0)
    looks = rng.normal(size=(8, 125))[amounts.groups] + 0.05 * rng.normal(size=(24, 125))
    data = replace(amounts, features=looks, truth=rng.normal(size=8)[amounts.groups])
    assert calibrate(data, "plsr").predictions.figures()["r2"] < 0.3
    assert calibrate(replace(data, groups=np.arange(24)), "plsr").predictions.figures()["r2"] > 0.9


def test_kennard_stone_holds_out_whole_groups(amounts):
    tested = np.isin(
        amounts.samples, kennard_stone_test(amounts, calibrate(amounts, "pcr")).samples
    )
    assert tested.sum() == 6
    assert set(amounts.groups[tested]).isdisjoint(amounts.groups[~tested])


def test_the_default_bundle_is_quantized_and_has_its_report(bundle):
    manifest = load_bundle(str(bundle)).manifest
    assert [graph.precision for graph in manifest.graphs] == ["int8"]
    assert manifest.input == PhotoInput("appearance", PATCH)
    assert manifest.validation[WATER]["r2"] > 0.85
    assert "PCA scores" in bundle.with_suffix(".html").read_text()


def test_the_paper_method_compares_its_classifiers(table, tmp_path):
    options = "--method", "paper", "--levels", "--split", "kennard-stone"
    figures, _ = train(table, tmp_path / "levels.bundle", *options)
    assert figures["n"] == 5
    report = (tmp_path / "levels.html").read_text()
    assert all(f">{method}<" in report for method in paper.CLASSIFIERS)


def test_images_given_alone_are_samples_named_after_their_files(bundle, tmp_path):
    files = [
        saved(tmp_path / "watered.png", Milk().watered(60)),
        saved(tmp_path / "empty.jpg", None),
        saved(tmp_path / "honest.tif", Milk()),
        saved(
            tmp_path / "pink.png", Milk(), change=lambda p: cv2.circle(p, (320, 240), 150, PINK, -1)
        ),
    ]
    watered, empty, honest, pink = objects("screen", *files, "--model", bundle)
    assert [r["sample"] for r in (watered, empty, honest)] == ["watered", "empty", "honest"]
    for record, truth in (watered, 60), (honest, 0):
        assert record["verdict"] == "measured"
        assert record["findings"][WATER]["low"] < truth < record["findings"][WATER]["high"]
    assert (empty["verdict"], empty["findings"]) == ("invalid", {})
    assert "No dish" in empty["reasons"][0]
    assert pink["verdict"] in ("refer", "invalid")


def test_a_tables_photos_of_one_sample_are_screened_together(bundle, tmp_path):
    for seed in range(3):
        saved(tmp_path / f"{seed}.png", Milk().watered(30), seed)
    (tmp_path / "today.csv").write_text("file,sample\n0.png,b\n1.png,007\n2.png,b\n")
    together, _ = run("screen", tmp_path / "today.csv", "--model", bundle)
    apart, _ = run("screen", tmp_path / "today.csv", "--model", bundle, "--each")
    assert [record["sample"] for record in together] == ["b", "007"]
    first, _, third = (record["findings"][WATER]["value"] for record in apart)
    assert together[0]["findings"][WATER]["value"] == pytest.approx((first + third) / 2, abs=0.1)


def test_screening_a_cut_off_photo_is_one_message(bundle, tmp_path):
    path = saved(tmp_path / "dish.jpg", Milk())
    path.write_bytes(path.read_bytes()[:9000])
    done = lactoscreen("screen", path, "--model", bundle, status=2)
    assert "dish.jpg is cut off" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("name", ["dish.png", "dish.jpg"])
def test_the_demos_bundle_judges_only_simulated_photos(tmp_path, name):
    path = saved(tmp_path / name, Milk().watered(40))
    (refused,), _ = run("screen", path, "--model", "demo-photos")
    (judged,), _ = run("screen", path, "--model", "demo-photos", "--simulated")
    assert (refused["verdict"], judged["verdict"]) == ("invalid", "measured")
    assert judged["findings"][WATER]["low"] < 40 < judged["findings"][WATER]["high"]


def test_close_ups_train_and_a_useless_one_is_left_out_by_name(table, tmp_path):
    for number, file in enumerate(read_labels(table).files):
        middle = cv2.imread(str(file))[130:350, 210:430]
        cv2.imwrite(str(tmp_path / file.name), middle if number else middle // 5)
    (tmp_path / "labels.csv").write_bytes(table.read_bytes())
    figures, notes = train(tmp_path / "labels.csv", tmp_path / "close.bundle", "--group", "cow")
    assert figures["n"] == 23
    assert figures["r2"] > 0.7
    assert "close-ups" in notes
    assert "s0001.tif: The photo is underexposed" in notes
    (record,), _ = run("screen", tmp_path / "s0003.tif", "--model", tmp_path / "close.bundle")
    assert record["verdict"] == "measured"


def test_photos_are_not_left_out_when_a_third_of_them_are_framed_too_tightly(table, tmp_path):
    for number, file in enumerate(read_labels(table).files):
        pixels = cv2.imread(str(file))
        cv2.imwrite(str(tmp_path / file.name), pixels if number % 3 else pixels[130:350, 210:430])
    (tmp_path / "labels.csv").write_bytes(table.read_bytes())
    photos = photo_set(read_labels(tmp_path / "labels.csv"), WATER, PhotoInput("paper"))
    assert (photos.spec.close_up, photos.refused) == (True, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "fat_pct"], "fat_pct"),
        (["--target", "cow", "--method", "svr"], "holds classes"),
        (["--target", WATER, "--patch", 0.9, 0.1, 0.2, 0.1], "within the frame"),
        (["--target", WATER, "--patch", 0.9, 0.9, 0.05, 0.05], "most photos.*reference patch"),
    ],
)
def test_what_cannot_be_trained_is_refused(table, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run("train", "photos", table, *options, "--out", tmp_path / "a.bundle")
    assert not list(tmp_path.iterdir())


def test_measured_dishes_are_dated_and_an_unseen_one_is_not_refused(data, tmp_path):
    header, *rows = (data / "dish-photos/labels.csv").read_text().splitlines()
    for name, unseen in ("seen.csv", False), ("unseen.csv", True):
        own = [str(data / "dish-photos" / row) for row in rows if ("apr-3" in row) == unseen]
        (tmp_path / name).write_text("\n".join([header, *own]))
    out = tmp_path / "age.bundle"
    figures, _ = train(tmp_path / "seen.csv", out, "--group", "dish", target="storage_h")
    assert figures["rmsep"] < 6.5
    records, _ = run("screen", tmp_path / "unseen.csv", "--model", out)
    assert {record["verdict"] for record in records} == {"measured"}
    hours = [record["findings"]["storage_h"]["value"] for record in records]
    assert rmse(hours - np.arange(0, 49, 6)) < 5

    copies = [tmp_path / file.name for file in sorted(data.glob("dish-photos/apr-3-*"))]
    for copy in copies:
        half = cv2.imread(str(data / "dish-photos" / copy.name), cv2.IMREAD_REDUCED_COLOR_2)
        cv2.imwrite(str(copy), half, [cv2.IMWRITE_JPEG_QUALITY, 75])
    records, _ = run("screen", *copies, "--model", out)
    assert (
        rmse([record["findings"]["storage_h"]["value"] for record in records] - np.array(hours)) < 4
    )
