import csv

import cv2
import numpy as np
import pytest

from edge.core.bundle import load_bundle
from edge.core.errors import InputError
from edge.sim.micrograph import Microscope, random_microscope
from edge.sim.micrograph_study import write_study
from tests.support.command import lactoscreen, objects
from tests.support.needs import need_module

need_module("torch")

QUICK = ["--epochs", 2, "--epoch-crops", 512, "--repeats", 3]
TEXT = ["file", "sample", "cow", "microscope", "skimmed", "coin"]


def study(folder, cows, microscopes):
    """Every other cow's milk is skimmed, which is plain enough to learn in seconds."""
    table = write_study(
        folder,
        cows,
        microscopes,
        fields=2,
        side_px=192,
        treat=lambda milk, _: milk.skimmed(85) if milk.frozen else milk,
    )
    table.write_text(table.read_text().replace("frozen", "skimmed"))
    return table


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Skimming shows; the coin's tosses cannot. The last cow has no labels."""
    folder = tmp_path_factory.mktemp("micrographs")
    table = study(folder, range(22), [Microscope(), random_microscope(1)])
    rows = list(csv.DictReader(table.read_text().splitlines()))
    for row in rows:
        row["coin"] = "heads" if int(row["cow"]) // 4 % 2 else "tails"
        if row["cow"] == "21":
            row["skimmed"], row["coin"] = "N/A", ""
    rows[0] |= {"skimmed": " NO ", "microscope": "Simulated"}
    table.write_text(
        "\n".join(";".join(row) for row in [TEXT, *([r[k] for k in TEXT] for r in rows)])
    )
    return table


@pytest.fixture(scope="module")
def trained(labels):
    out = labels.with_name("scope.bundle")
    command = ["train", "micrographs", labels, "--target", "skimmed,coin", "--pixel-um", 0.27]
    return out, objects(*command, "--group", "cow", "--baselines", *QUICK, "--out", out)


def test_training_reports_held_out_figures(trained):
    out, (skimmed, coin) = trained
    assert (skimmed["target"], coin["target"], skimmed["classes"]) == (
        "skimmed",
        "coin",
        ["no", "yes"],
    )
    assert skimmed["har5_mean"] > 0.8
    assert skimmed["har5_sd"] >= 0
    assert skimmed["int8_agreement"] > 0.9
    manifest = load_bundle(out).manifest
    assert (manifest.input.side_px, manifest.input.fields) == (192, 2)
    assert set(manifest.input.contrast) == {"simulated", "simulated-1"}
    assert [graph.precision for graph in manifest.graphs] == ["int8", "float32"]
    report = out.with_suffix(".html").read_text()
    for words in (
        "could not tell coin from chance",
        "HAR₅",
        "spectral clustering",
        "data:image/png",
    ):
        assert words in report
    assert not out.with_suffix(".resume").exists()


def test_screening_new_cows_reports_only_what_beat_chance(trained, tmp_path):
    table = study(tmp_path, range(100, 108), [Microscope()])
    records = objects("screen", table, "--model", trained[0])
    judged = [record for record in records if record["verdict"] == "measured"]
    assert len(records) == 16
    assert len(judged) >= 14
    assert all(set(record["findings"]) == {"skimmed"} for record in judged)
    right = [
        (r["findings"]["skimmed"]["value"] == "yes") == int(r["sample"][:-1]) % 2 for r in judged
    ]
    assert np.mean(right) >= 0.8
    stated = np.mean([record["findings"]["skimmed"]["probability"] for record in judged])
    assert stated == pytest.approx(np.mean(right), abs=0.2)


def test_explain_draws_its_pictures(trained, labels):
    lactoscreen("explain", trained[0], labels, labels.with_name("0a-0.png"), "--pictures", 1)
    page = labels.with_name("scope-explained.html").read_text()
    assert "skimmed = yes" in page
    assert page.count("data:image/png") == 6


def test_the_weights_file_gives_the_graph_back(trained, tmp_path):
    import torch

    from quantize.export.network_weights import load_network, weights_path

    inputs, answers = load_bundle(trained[0]).known()
    module, calibration = load_network(trained[0])
    np.testing.assert_allclose(module(torch.tensor(inputs)).detach(), answers, atol=1e-2)
    assert calibration.shape[1:] == inputs.shape[1:]
    with pytest.raises(InputError, match="there is no"):
        load_network(tmp_path / "other.bundle")
    weights_path(tmp_path / "other.bundle").write_bytes(b"not weights")
    with pytest.raises(InputError, match="does not hold"):
        load_network(tmp_path / "other.bundle")


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        ("+ - ?", ["+", "-", ""]),
        ("0 1 -", ["0", "1", ""]),
        ("True FALSE true", ["True", "FALSE", "True"]),
    ],
)
def test_classes_are_read_as_people_write_them(tmp_path, cells, classes):
    from quantize.micrographs.source import read_fields

    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.zeros((8, 8), np.uint8))
    rows = [f"{number}.png,{cell}" for number, cell in enumerate(cells.split())]
    (table := tmp_path / "labels.csv").write_text("\n".join(["file,mastitis", *rows]))
    assert [field.labels[0] for field in read_fields(table, ["mastitis"])] == classes


@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [
        (slice(4), "skimmed", "two classes"),
        (slice(40), "file", "column of classes"),
        (slice(4), "mastitis", "mastitis"),
        ([0, 1, 0], "skimmed", "listed twice"),
    ],
)
def test_a_table_that_cannot_train_gets_one_message(labels, rows, target, message):
    from quantize.micrographs.dataset import gather
    from quantize.micrographs.source import read_fields

    header, *lines = labels.read_text().splitlines()
    part = labels.with_name("part.csv")
    part.write_text("\n".join([header, *np.array(lines)[rows]]))
    with pytest.raises(InputError, match=message):
        gather(read_fields(part, [target]), [target], 0.27)
