"""Making a bundle from a manifest and a graph, and one bundle from another."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.core.bundle import Bundle
from edge.core.errors import LactoscreenError
from edge.core.manifest import Graph, Manifest
from edge.core.reading import Floats
from quantize.export.graph import run_graph


def make_bundle(
    manifest: Manifest,
    model: bytes,
    known_inputs: NDArray[Any],
    *,
    tolerance: float | Sequence[float] = 1e-3,
    precision: Literal["float32", "int8"] = "float32",
) -> Bundle:
    """A bundle of one ONNX model, whose answers to `known_inputs` every unit must reproduce.

    `tolerance` is absolute, by column; or one number, relative for answers larger than 1.
    The inputs travel with the bundle, so they must be synthetic.
    """
    if known_inputs.dtype.kind == "f":
        known_inputs = known_inputs.astype(np.float32)
    answers = run_graph(model, known_inputs)
    if answers.shape != (len(known_inputs), manifest.width) or not np.isfinite(answers).all():
        raise LactoscreenError(f"the graph of {manifest.name} does not give what it should")
    allowed = np.asarray(tolerance, dtype=float)
    if allowed.ndim == 0:
        allowed = allowed * np.maximum(1, np.abs(answers).max(axis=0))
    graph = Graph(f"graphs/{precision}.onnx", "onnxruntime", precision, tuple(allowed.tolist()))
    manifest = replace(manifest, graphs=(graph,))
    return Bundle.pack(manifest, {graph.file: model}, known_inputs, answers)


def with_graph(bundle: Bundle, graph: Graph, content: bytes) -> Bundle:
    """`bundle` with one more graph, which replaces any of the same file name."""
    others = tuple(other for other in bundle.manifest.graphs if other.file != graph.file)
    manifest = replace(bundle.manifest, graphs=(*others, graph))
    return Bundle.pack(manifest, {**bundle.files(), graph.file: content}, *bundle.known())


def derive(bundle: Bundle, **changes: Any) -> Bundle:
    """A child of `bundle`: the same graphs under a changed manifest."""
    manifest = replace(bundle.manifest, parent=bundle.sha256, **changes)
    return Bundle.pack(manifest, bundle.files(), *bundle.known())


def synthetic_rows(rows: Floats, count: int = 4) -> NDArray[np.float32]:
    """Plausible inputs that give no row away: each is a random blend of all of `rows`."""
    shares = np.random.default_rng(0).dirichlet(np.full(len(rows), 0.5), count)
    return np.tensordot(shares, rows, axes=1).astype(np.float32)


def check_agreement(
    model: bytes, rows: NDArray[Any], expected: Floats, tolerance: float | Floats = 1e-4
) -> Floats:
    """The most by which each of the graph's first columns misses `expected`, the model's output.

    Raises `LactoscreenError` past `tolerance`, which may be given by column.
    """
    misses = np.abs(run_graph(model, rows)[:, : expected.shape[1]] - expected)
    if not (misses <= tolerance).all():
        raise LactoscreenError(
            f"the exported graph differs from the trained model by {misses.max():.2g}"
        )
    worst: Floats = misses.max(axis=0)
    return worst
