import gc
import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge.core.bundle import load_bundle
from edge.core.errors import DeviceError
from edge.runtimes import choose_runner
from edge.runtimes.backend import backend, installation
from edge.runtimes.trial import proven
from quantize.export.graph import run_graph
from quantize.export.int8 import to_int8
from quantize.export.int8_tensorrt import to_tensorrt
from tests.support.needs import lacking
from tests.support.networks import EXPORTED, ROWS, bundle_of, pretend_jetson, small_network

FLOAT = small_network()
FOR_TENSORRT = to_tensorrt(FLOAT, ROWS)
EXPECTED = run_graph(FLOAT, ROWS)


def on_cpu(content, precision="float32"):
    return "onnxruntime", precision, content


def test_the_fastest_right_graph_wins_and_each_other_has_its_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "edge.runtimes.trial.installation", lambda r: None if r == "tensorrt" else r
    )
    bundle = bundle_of(
        on_cpu(small_network(idle_layers=20)),
        on_cpu(small_network(gain=2), "int8"),
        on_cpu(b"not a graph"),
        ("tensorrt", "int8", FOR_TENSORRT),
        on_cpu(FLOAT),
    )
    runner = choose_runner(bundle, cache_dir=tmp_path)
    assert runner.graph.file == "g4"
    for reason in (" ms", "int8: it misses the known", "it does not run", "not installed"):
        assert reason in runner.why
    assert choose_runner(bundle).graph.file == "g0"


def test_the_choice_is_remembered_until_the_machine_changes(tmp_path, monkeypatch):
    timed = []
    monkeypatch.setattr("edge.runtimes.choice.milliseconds", lambda *_: timed.append(1) or 1.0)
    bundle = bundle_of(on_cpu(FLOAT))
    first = choose_runner(bundle, cache_dir=tmp_path)
    assert (choose_runner(bundle, cache_dir=tmp_path).why, len(timed)) == (first.why, 1)
    monkeypatch.setattr("edge.runtimes.choice.installation", lambda runtime: "updated")
    choose_runner(bundle, cache_dir=tmp_path)
    assert len(timed) == 2
    (remembered,) = tmp_path.iterdir()
    remembered.write_text("{")
    choose_runner(bundle, cache_dir=tmp_path)
    assert len(timed) == 3
    assert choose_runner(bundle, cache_dir=remembered / "not a folder").graph == first.graph


@pytest.mark.parametrize("gain", [2, np.nan])
def test_a_bundle_with_no_right_graph_is_a_fault(gain, tmp_path):
    for cache_dir in (None, tmp_path):
        with pytest.raises(DeviceError, match="no graph of bundle small gives its known answers"):
            choose_runner(bundle_of(on_cpu(small_network(gain))), cache_dir=cache_dir)


@pytest.fixture(params=["onnxruntime", "litert", "tensorrt"])
def network(request, tmp_path, monkeypatch):
    """A loaded graph, some rows, their answers and the tolerance."""
    if request.param == "litert" and not installation("litert"):
        lacking("needs ai-edge-litert or tflite-runtime")
    pretend_jetson(monkeypatch, tmp_path)
    bundle = load_bundle(EXPORTED)
    graph = next(graph for graph in bundle.manifest.graphs if graph.runtime == request.param)
    return proven(bundle, graph, 1, tmp_path), *bundle.known(), graph.tolerance


def test_every_backend_takes_any_rows_from_any_thread(network):
    run, rows, answers, tolerance = network
    together = run(rows)
    assert together.dtype == np.float32 and (np.abs(together - answers) <= tolerance).all()
    with ThreadPoolExecutor(3) as threads:
        singly = list(threads.map(lambda row: run(np.asfortranarray(row[None])), [*rows] * 5))
    assert np.concatenate(singly) == pytest.approx(np.tile(together, (5, 1)), abs=1e-4)


def test_no_thread_outlives_loading_a_small_graph_so_no_telemetry_is_sent():
    program = (
        "import os; from edge.core.bundle import load_bundle; from edge.runtimes import *;"
        "runner = choose_runner(load_bundle('raw-milk')); print(len(os.listdir('/proc/self/task')))"
    )
    environment = {"OPENBLAS_NUM_THREADS": "1", "PATH": os.environ["PATH"]}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"1\n"


@pytest.mark.parametrize("version", ["10.3.0", "11.1.0"])
def test_an_engine_is_built_once_in_a_child_and_frees_the_gpu(version, tmp_path, monkeypatch):
    builds = pretend_jetson(monkeypatch, tmp_path, version)
    bundle = bundle_of(("tensorrt", "int8", FOR_TENSORRT))
    for _ in range(2):
        assert choose_runner(bundle, cache_dir=tmp_path).run(ROWS) == pytest.approx(
            EXPECTED, abs=0.1
        )
    assert builds() == 1 and str(os.getpid()) not in (tmp_path / "builds").read_text().split()
    gc.collect()
    cudart = sys.modules["cuda.cudart"]
    assert not cudart.memory and not cudart.streams


def test_another_graph_version_or_gpu_or_a_damaged_engine_is_built_anew(tmp_path, monkeypatch):
    builds = pretend_jetson(monkeypatch, tmp_path)

    def load(content=FOR_TENSORRT):
        backend("tensorrt")(content, threads=1, cache_dir=tmp_path)
        return builds(), len(list(tmp_path.glob("*.engine")))

    assert load() == (1, 1)
    next(tmp_path.glob("*.engine")).write_bytes(b"cut off")
    assert load() == (2, 1)
    assert load(to_tensorrt(small_network(2), ROWS)) == (3, 2)
    monkeypatch.setenv("GPU", "Thor")
    assert load() == (4, 3)
    pretend_jetson(monkeypatch, tmp_path, "10.16.2")
    assert load() == (5, 4)


@pytest.mark.parametrize(
    ("content", "environment", "reason"),
    [
        (to_int8(FLOAT, ROWS), {}, "the zero point must be an int8 0"),
        (FLOAT, {}, "the builder gave up"),
        (FOR_TENSORRT, {"GPU": ""}, "cudaErrorNoDevice"),
        (FOR_TENSORRT, {"BUILDER": "hangs"}, "no engine was built within 1 s"),
    ],
    ids=["the CPU's int8", "free batch", "no GPU", "hang"],
)
def test_the_cpu_takes_over_when_tensorrt_fails(
    content, environment, reason, tmp_path, monkeypatch
):
    pretend_jetson(monkeypatch, tmp_path)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    if "BUILDER" in environment:
        monkeypatch.setattr(importlib.import_module("edge.runtimes.tensorrt_backend"), "BUILD_S", 1)
    runner = choose_runner(
        bundle_of(("tensorrt", "int8", content), on_cpu(FLOAT)), cache_dir=tmp_path
    )
    assert runner.graph.runtime == "onnxruntime" and reason in runner.why
