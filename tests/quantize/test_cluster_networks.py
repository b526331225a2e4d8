"""GAF-ConvDuc and the paper's baselines."""

import os

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from edge.core.bundle import load_bundle
from edge.runtimes import choose_runner
from quantize.cli.train_clusters import clusters
from quantize.data.metrics import cluster_figures
from tests.support.command import lactoscreen, objects
from tests.support.needs import need_module
from tests.support.shop import three_kinds

need_module("torch")

import torch  # noqa: E402

from quantize.export.network_weights import load_network  # noqa: E402
from quantize.spectra.clusters.deep import (  # noqa: E402
    margin_loss,
    soft_assignment,
    target_distribution,
)
from quantize.spectra.clusters.network import decoder, encoder, gramian, markov  # noqa: E402

OPTIONS = ["--clusters", 3, "--signal", "reflectance", "--simulated", "--steps", 40]


@pytest.fixture
def milk(tmp_path):
    table = three_kinds(np.random.default_rng(1), 5)
    table["known"] = table["sample"].map({"s1": "lean", "s2": "creamy", "s3": "creamy"})
    table.to_csv(tmp_path / "milk.csv", index=False)
    return tmp_path / "milk.csv"


def test_gramian_fields_follow_their_definitions():
    series = np.random.default_rng(0).normal(size=(3, 12))
    low, high = series.min(axis=1, keepdims=True), series.max(axis=1, keepdims=True)
    angles = np.arccos(2 * (series - low) / (high - low) - 1)
    rows, columns = angles[:, :, None], angles[:, None]
    assert np.allclose(gramian(torch.tensor(series), difference=False), np.cos(rows + columns))
    assert np.allclose(gramian(torch.tensor(series), difference=True), np.sin(rows - columns))


def test_the_markov_field_follows_its_definition():
    series = np.random.default_rng(0).normal(size=32).astype(np.float32)
    state = series.argsort().argsort() // 4
    steps = np.zeros((8, 8))
    np.add.at(steps, (state[:-1], state[1:]), 1)
    field = (steps / steps.sum(axis=1, keepdims=True))[np.ix_(state, state)]
    pooled = field.reshape(8, 4, 8, 4).mean(axis=(1, 3))
    assert np.allclose(markov(torch.tensor(series[None]), 8)[0], pooled)


@pytest.mark.parametrize("side", [20, 40, 80])
def test_the_decoder_gives_back_a_picture_of_each_size(side):
    shape = (1, side, side)
    embedded = encoder("conv", shape, 16)(torch.zeros(2, *shape))
    assert decoder("conv", shape, 16)(embedded).shape == (2, *shape)


def test_the_target_sharpens_students_t():
    soft = soft_assignment(torch.tensor([[0.0], [2.0]]), torch.tensor([[0.0], [2.0]]))
    assert np.allclose(soft, [[5 / 6, 1 / 6], [1 / 6, 5 / 6]])
    assert np.allclose(target_distribution(soft), [[25 / 26, 1 / 26], [1 / 26, 25 / 26]])


def test_the_margin_loss_is_bounded_and_rewards_tight_clusters_but_not_scale():
    labels = torch.arange(30) % 3
    noise = torch.randn(30, 3, generator=torch.Generator().manual_seed(0))
    exact, tight, loose = (torch.eye(3)[labels] + spread * noise for spread in (0, 0.1, 0.6))
    assert 0 == margin_loss(exact, labels) < margin_loss(tight, labels) < margin_loss(loose, labels)
    assert np.isclose(margin_loss(100 * loose, labels), margin_loss(loose, labels))


def test_gaf_convduc_assigns_new_milk_in_int8_from_a_small_bundle(milk):
    need_module("umap")
    out = milk.with_suffix(".bundle")
    options = [*OPTIONS, "--method", "gaf-convduc", "--field", "gasf", "--names", "known"]
    # Compiling UMAP takes far longer than interpreting it for 60 scans.
    interpreted = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    lactoscreen("train", "clusters", milk, *options, "--out", out, env=interpreted)
    bundle = load_bundle(out)
    assert choose_runner(bundle).graph.precision == "int8"
    assert out.stat().st_size < 1e6
    inputs, answers = bundle.known()
    rebuilt = load_network(out).module(torch.tensor(inputs)).detach()
    assert np.allclose(rebuilt, answers, atol=bundle.manifest.graphs[1].tolerance)
    three_kinds(np.random.default_rng(2), 3).to_csv(milk, index=False)
    records = objects("screen", milk, "--model", out, "--simulated")
    assert [r["findings"]["cluster"]["value"] for r in records] == ["lean", "creamy", "creamy"] * 3


@pytest.mark.parametrize(
    ("method", "preprocessing"),
    [
        ("gaf-dec", "light"),
        ("mtf-dec", "light"),
        ("vae", "light-snv"),
        ("vae", "light-emsc"),
        ("gaf-kmeans", "paper"),
        ("mtf-kmeans", "light"),
        ("gaf-spectral", "absorbance-detrend"),
        ("mtf-spectral", "light"),
    ],
)
def test_each_baselines_graph_assigns_as_its_training_did(milk, method, preprocessing):
    out = milk.with_suffix(".bundle")
    options = [*OPTIONS, "--method", method, "--preprocessing", preprocessing, "--truth", "kind"]
    arguments = list(map(str, [milk, *options, "--out", out]))
    CliRunner().invoke(clusters, arguments, catch_exceptions=False)
    bundle, table = load_bundle(out), pd.read_csv(milk)
    logits = choose_runner(bundle).run(table.iloc[:, 2:-1].to_numpy(np.float32).copy())
    accuracy = cluster_figures(table["kind"], logits[:, :3].argmax(axis=1))["acc"]
    assert accuracy == pytest.approx(bundle.manifest.validation["cluster"]["acc"], abs=0.02)
    if not method.startswith("mtf"):  # which sees only the order of a spectrum's values
        assert accuracy >= 0.95
