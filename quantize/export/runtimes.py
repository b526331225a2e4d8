"""A network bundle with an int8 graph for each runtime on which int8 earns its place."""

import io
import math
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
import onnx
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.core.bundle import Bundle
from edge.core.manifest import Graph
from edge.core.reading import Floats
from edge.runtimes.backend import Run, backend
from edge.runtimes.trial import milliseconds
from quantize.data.progress import Progress, silent
from quantize.export.accuracy import Rows, Score, score
from quantize.export.int8 import onnx_ops, to_int8
from quantize.export.int8_tensorrt import run_as_written, to_tensorrt
from quantize.export.layers import layers
from quantize.export.network import to_onnx
from quantize.export.network_weights import Network, known_slack

Runtime = Literal["onnxruntime", "litert", "tensorrt"]

_FILES = {
    "onnxruntime": "graphs/int8.onnx",
    "litert": "graphs/int8.tflite",
    "tensorrt": "graphs/int8-tensorrt.onnx",
}
_BLOCKS = 8  # layers are tried in at most this many groups, since each try calibrates again


class Outcome(msgspec.Struct):
    """One graph. `ms` is for one row on one core here, and None where its runtime cannot run."""

    runtime: Runtime
    precision: str
    bytes: int | None = None
    ms: float | None = None
    accuracy: dict[str, float] = {}
    loss: float | None = None
    layers: int = 0
    float_layers: int = 0
    left_out: str | None = None


class _Quantizer(NamedTuple):
    layers: list[str]
    to_int8: Callable[..., bytes]
    load: Callable[[bytes], Run]


class _Attempt(NamedTuple):
    content: bytes
    run: Run
    score: Score
    float_layers: int


def export_runtimes(
    bundle: Bundle,
    network: Network,
    runtimes: Sequence[Runtime],
    rows: Rows,
    on_progress: Progress = silent,
) -> tuple[Bundle, list[Outcome]]:
    """The bundle with these runtimes' int8 graphs made anew, and how each fared on `rows`."""
    job = _Job.of(bundle, network, rows)
    manifest, files = bundle.manifest, bundle.files()
    baseline = score(manifest, rows, job.exact, job.exact)
    ms = milliseconds(job.run, rows.inputs[0])
    outcomes = [Outcome("onnxruntime", "float32", len(job.graph), ms, baseline.accuracy, 0.0)]
    graphs = [g for g in manifest.graphs if g.precision != "int8" or g.runtime not in runtimes]
    files = {name: files[name] for name in files.keys() - {_FILES[r] for r in runtimes}}
    for done, runtime in enumerate(runtimes):
        on_progress(done / len(runtimes), runtime)
        try:
            quantizer = job.quantizer(runtime)
            attempt = job.best_attempt(quantizer)
        except Exception as error:  # each converter has its own errors for a layer that it lacks
            said = str(error).strip().partition("\n")[0] or type(error).__name__
            outcomes.append(Outcome(runtime, "int8", left_out=f"it cannot be made: {said}"))
            continue
        outcome = Outcome(
            runtime,
            "int8",
            len(attempt.content),
            None if runtime == "tensorrt" else milliseconds(attempt.run, rows.inputs[0]),
            attempt.score.accuracy,
            attempt.score.loss,
            len(quantizer.layers),
            attempt.float_layers,
            attempt.score.fault,
        )
        outcomes.append(outcome)
        if not outcome.left_out:
            files[_FILES[runtime]] = attempt.content
            graph = Graph(_FILES[runtime], runtime, "int8", job.tolerance(attempt.run))
            # Where nothing is timed, as in `screen`, the first graph is used.
            graphs.insert(0 if (outcome.ms or math.inf) < ms else len(graphs), graph)
    facts = [msgspec.to_builtins(replace(outcome, ms=None)) for outcome in outcomes]
    training = manifest.training | {"export": {"rows": len(rows.inputs), "graphs": facts}}
    manifest = replace(manifest, graphs=tuple(graphs), training=training, parent=bundle.sha256)
    return Bundle.pack(manifest, files, *bundle.known()), outcomes


@dataclass(frozen=True, eq=False)
class _Job:
    """`graph` is the float graph, and `exact` what it makes of `rows`."""

    bundle: Bundle
    network: Network
    rows: Rows
    graph: bytes
    run: Run
    exact: Floats

    @classmethod
    def of(cls, bundle: Bundle, network: Network, rows: Rows) -> "_Job":
        graph = to_onnx(network.module, network.calibration)
        run = _loader("onnxruntime")(graph)
        return cls(bundle, network, rows, graph, run, _outputs(run, rows.inputs))

    def quantizer(self, runtime: Runtime) -> _Quantizer:
        module, calibration = self.network
        if runtime == "litert":
            # The converter's libraries chatter on both streams, from their import on.
            os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                from quantize.export.int8_litert import LiteConverter

                converter = LiteConverter(module, calibration)
            return _Quantizer(converter.layers, converter.to_int8, _loader(runtime))
        names = layers(onnx_ops(onnx.load_from_string(self.graph)))
        if runtime == "tensorrt":
            return _Quantizer(names, partial(to_tensorrt, self.graph, calibration), run_as_written)
        return _Quantizer(names, partial(to_int8, self.graph, calibration), _loader(runtime))

    def best_attempt(self, quantizer: _Quantizer) -> _Attempt:
        """Plain int8 or, if that loses too much, with more and more sensitive layers left float."""
        if not quantizer.layers:
            raise ValueError("the network has no layer with weights")
        attempt = self._attempt(quantizer, [])
        if attempt.score.fault and len(quantizer.layers) > 1:
            groups = np.array_split(quantizer.layers, min(_BLOCKS, len(quantizer.layers)))
            blocks: list[list[str]] = [group.tolist() for group in groups]
            blocks.sort(key=partial(self._damage, quantizer), reverse=True)
            for count in range(1, len(blocks)):
                attempt = self._attempt(quantizer, [n for block in blocks[:count] for n in block])
                if not attempt.score.fault:
                    break
        return attempt

    def tolerance(self, run: Run) -> tuple[float, ...]:
        """Another processor rounds otherwise, by about as much as int8 differs from float here."""
        inputs, answers = self.bundle.known()
        misses = [np.abs(self._misses(run, rows)) for rows in (inputs, self.network.calibration)]
        allowed = 1.5 * np.vstack(misses).max(axis=0)
        return tuple((allowed + known_slack(answers)).tolist())

    def _attempt(self, quantizer: _Quantizer, keep_float: Collection[str]) -> _Attempt:
        content = quantizer.to_int8(keep_float=keep_float)
        run = quantizer.load(content)
        found = _outputs(run, self.rows.inputs)
        judged = score(self.bundle.manifest, self.rows, self.exact, found)
        return _Attempt(content, run, judged, len(keep_float))

    def _damage(self, quantizer: _Quantizer, block: list[str]) -> float:
        """How far the outputs for the training inputs move with only `block` in int8."""
        run = quantizer.load(quantizer.to_int8(keep_float=set(quantizer.layers) - set(block)))
        calibration = self.network.calibration
        spread = _outputs(self.run, calibration).var(axis=0) + 1e-12
        return float(np.mean(self._misses(run, calibration) ** 2 / spread))

    def _misses(self, run: Run, inputs: NDArray[Any]) -> Floats:
        return _outputs(run, inputs) - _outputs(self.run, inputs)


def _loader(runtime: Runtime) -> Callable[[bytes], Run]:
    return partial(backend(runtime), threads=1, cache_dir=None)


def _outputs(run: Run, inputs: NDArray[Any]) -> Floats:
    return np.concatenate([run(row[None]) for row in inputs])
