"""TensorRT on real hardware. It needs only the unit's own install and the test tools."""

from pathlib import Path

import numpy as np
import pytest

from edge.core.bundle import load_bundle
from edge.runtimes.trial import proven


@pytest.mark.skipif(not Path("/etc/nv_tegra_release").exists(), reason="needs a Jetson")
@pytest.mark.timeout(1200)
def test_tensorrt_gives_the_known_answers_from_a_new_and_a_cached_engine(tmp_path):
    bundle = load_bundle(Path(__file__).parents[1] / "fixtures/exported.bundle")
    inputs, answers = bundle.known()
    (graph,) = (graph for graph in bundle.manifest.graphs if graph.runtime == "tensorrt")
    built = proven(bundle, graph, 1, tmp_path)(inputs)
    (engine,) = tmp_path.glob("*.engine")
    made_ns = engine.stat().st_mtime_ns
    assert proven(bundle, graph, 1, tmp_path)(inputs) == pytest.approx(built)
    assert engine.stat().st_mtime_ns == made_ns
    assert (np.abs(built - answers) <= graph.tolerance).all()
