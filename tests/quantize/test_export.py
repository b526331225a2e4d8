import json

import numpy as np
import onnx
import pytest
import torch
from msgspec.structs import replace
from torch import nn

from edge.core.bundle import load_bundle
from edge.core.errors import InputError
from edge.core.manifest import Classes, Distance, Manifest, Quantity, SpectrumInput
from edge.runtimes.trial import proven
from quantize.cli.export import export as command
from quantize.export import network_weights
from quantize.export.accuracy import Rows, labelled_rows, score
from quantize.export.network import to_onnx
from quantize.export.network_weights import Network, load_network, save_network
from quantize.export.runtimes import export_runtimes
from quantize.export.write import make_bundle, synthetic_rows
from tests.support.needs import need_module
from tests.support.networks import ROWS, pretend_jetson

RUNTIMES = ["onnxruntime", "litert", "tensorrt"]
TRAINING = np.random.default_rng(2).uniform(-1, 1, (100, 64)).astype(np.float32)
QUANTITY = Manifest(
    name="net",
    input=SpectrumInput(tuple(range(1000, 1064)), "absorbance"),
    targets=(Quantity("fat_pct", 0.2),),
    data="simulated",
)


@pytest.fixture(params=RUNTIMES)
def runtime(request, tmp_path, monkeypatch):
    if request.param == "litert":
        need_module("litert_torch")
    if request.param == "tensorrt":
        pretend_jetson(monkeypatch, tmp_path)
    return request.param


def convolutional(*, outlier=1.0):
    """`outlier` swells one channel of the first layer, and leaves the float network as it was."""
    torch.manual_seed(0)
    first, second = nn.Conv2d(1, 8, 3), nn.Conv2d(8, 8, 3)
    with torch.no_grad():
        first.weight[0] *= outlier
        first.bias[0] *= outlier
        second.weight[:, 0] /= outlier
    stages = [first, nn.ReLU(), second, nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU()]
    return nn.Sequential(nn.Unflatten(1, (1, 8, 8)), *stages, nn.Flatten(), nn.Linear(32, 1))


def export(module, runtime, half_width):
    manifest = replace(QUANTITY, targets=(Quantity("fat_pct", half_width),))
    bundle = make_bundle(manifest, to_onnx(module, ROWS), synthetic_rows(TRAINING))
    exported, outcomes = export_runtimes(bundle, Network(module, TRAINING), [runtime], Rows(ROWS))
    assert exported.manifest.parent == bundle.sha256
    return exported, outcomes[1]


@pytest.mark.parametrize("dense", [False, True])
def test_each_runtime_gets_a_graph_that_gives_the_known_answers(runtime, dense, tmp_path):
    torch.manual_seed(0)
    perceptron = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1))
    bundle, outcome = export(perceptron if dense else convolutional(), runtime, 0.1)
    assert (outcome.left_out, outcome.layers, outcome.float_layers) == (None, 2 if dense else 3, 0)
    (graph,) = (graph for graph in bundle.manifest.graphs if graph.precision == "int8")
    inputs, answers = bundle.known()
    assert 0 < np.abs(proven(bundle, graph, 1, tmp_path)(inputs) - answers).max() < 0.01


def test_sensitive_layers_stay_float(runtime):
    _, outcome = export(convolutional(outlier=3000), runtime, 0.01)
    assert outcome.left_out is None and outcome.loss <= 1
    assert 1 <= outcome.float_layers < outcome.layers


def test_a_graph_that_still_loses_a_point_is_left_out():
    bundle, outcome = export(convolutional(), "onnxruntime", 1e-6)
    assert "points of fat_pct" in outcome.left_out
    assert [graph.precision for graph in bundle.manifest.graphs] == ["float32"]
    assert list(bundle.files()) == ["graphs/float32.onnx"]


def test_the_tensorrt_graph_keeps_its_rules(tmp_path, monkeypatch):
    pretend_jetson(monkeypatch, tmp_path)
    import tensorrt

    model = onnx.load_from_string(
        export(convolutional(), "tensorrt", 0.1)[0].read("graphs/int8-tensorrt.onnx")
    )
    onnx.checker.check_model(model, full_check=True)
    assert list(tensorrt.breaches(model)) == []
    makers = {node.output[0]: node for node in model.graph.node}
    shapes = {tensor.name: list(tensor.dims) for tensor in model.graph.initializer}
    convolutions = [node.input for node in model.graph.node if node.op_type == "Conv"]
    assert len(convolutions) == 3
    for maps, weights, bias in convolutions:
        assert makers[maps].op_type == makers[weights].op_type == "DequantizeLinear"
        assert shapes[makers[weights].input[1]] == shapes[bias] == [8]


def test_points_are_lost_against_labels_or_else_against_float():
    manifest = replace(
        QUANTITY, targets=(Classes("frozen", ("no", "yes")),), distances=(Distance("Q", 10, 99),)
    )
    exact = np.tile([1.0, 0.0, 5.0], (100, 1))
    found, truth = exact.copy(), np.zeros(100)
    found[:2, 1] = 2
    assert score(manifest, Rows(exact), exact, found).fault == "it loses 2.0 points of frozen"
    truth[0] = 1
    assert score(manifest, Rows(exact, {"frozen": truth}), exact, found) == (
        {"frozen": 99},
        0,
        None,
    )
    assert "Q by 10%" in score(manifest, Rows(exact), exact, exact + np.array([0, 0, 1])).fault
    assert score(manifest, Rows(exact), exact, exact * np.nan).fault


def build_network(width):
    return nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 3))


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """A bundle with its weights beside it, and a table labelled with its own answers."""
    monkeypatch.setitem(network_weights._BUILDERS, "test", __name__)
    torch.manual_seed(1)
    module, path = build_network(width=8), tmp_path / "net.bundle"
    manifest = replace(
        QUANTITY, targets=(Classes("cluster", ("a", "b")),), distances=(Distance("Q", 10, 99),)
    )
    make_bundle(manifest, to_onnx(module, ROWS), synthetic_rows(TRAINING)).save(path)
    save_network(path, "test", {"width": 8}, module, TRAINING)
    names = np.array(["A", "b"])[module(torch.tensor(ROWS))[:, :2].argmax(1)]
    lines = [["sample", "cluster", *range(1000, 1064)]]
    lines += [[number, names[number], *row] for number, row in enumerate(ROWS)]
    (tmp_path / "check.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


def test_the_command_prints_size_time_and_accuracy(trained, tmp_path, capsys):
    out, only = tmp_path / "out.bundle", ["--runtime", "onnxruntime", "--runtime", "tensorrt"]
    words = [trained, "--check", tmp_path / "check.csv", "--out", out, *only, "--format", "json"]
    command(list(map(str, words)), standalone_mode=False)
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["runtime"], line["precision"], line["ms"] is None) for line in lines] == [
        ("onnxruntime", "float32", False),
        ("onnxruntime", "int8", False),
        ("tensorrt", "int8", True),
    ]
    for line in lines:
        assert line["bytes"] > 0 and line["accuracy"] == {"cluster": 100}
        assert (line["rows"], line["labelled"], line["data"]) == (12, ["cluster"], "simulated")
    assert len(load_bundle(out).manifest.graphs) == 3 and out.with_suffix(".safetensors").exists()


def test_what_cannot_be_exported_is_refused(trained, tmp_path):
    out = tmp_path / "out.bundle"
    with pytest.raises(InputError, match="float weights"):
        command(["raw-milk", "--out", str(out)], standalone_mode=False)
    with pytest.raises(InputError, match="would destroy"):
        command([str(trained), "--out", str(trained)], standalone_mode=False)
    table = tmp_path / "check.csv"
    table.write_text(table.read_text().replace("\n0,A", "\n0,c").replace("\n0,b", "\n0,c"))
    with pytest.raises(InputError, match="row 2: cluster is c, not one of a, b"):
        labelled_rows(load_bundle(trained), table)
    make_bundle(QUANTITY, to_onnx(convolutional(), ROWS), ROWS).save(trained)
    with pytest.raises(InputError, match="another training run"):
        load_network(trained)
