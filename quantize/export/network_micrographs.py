"""A micrograph study as a bundle, with an int8 graph where that has earned its place."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
from msgspec.structs import replace

from edge.core.bundle import Bundle
from edge.core.manifest import Graph, Manifest
from edge.core.reading import Floats, Pixels
from edge.vision.fields import MID_GRAY
from quantize.data.progress import Progress, silent
from quantize.data.splits import Indices
from quantize.export.graph import run_graph
from quantize.export.int8 import to_int8
from quantize.export.network import to_onnx
from quantize.export.write import check_agreement, make_bundle, with_graph
from quantize.micrographs.assessment import Assessment
from quantize.micrographs.dataset import FieldSet
from quantize.micrographs.networks import FieldNetwork
from quantize.micrographs.study import Study
from quantize.micrographs.training import predict

_CALIBRATION_FIELDS = 32
_MAX_LOSS = 0.01  # of HAR₅
_TILE_PX = 64


@dataclass(frozen=True, eq=False)
class Exported:
    """The bundle, the held-out results of the graph that leads it, and int8's calibration rows."""

    bundle: Bundle
    assessment: Assessment
    calibration: Pixels


def calibration_rows(data: FieldSet, rows: Indices) -> Pixels:
    return data.prepared(np.random.default_rng(0).permutation(rows)[:_CALIBRATION_FIELDS])


def graphs_of(network: FieldNetwork, calibration: Pixels) -> tuple[bytes, bytes]:
    """The float graph and the int8 one."""
    graph = to_onnx(network, calibration)
    return graph, to_int8(graph, calibration)


def run_fields(graph: bytes, data: FieldSet, rows: Indices) -> Floats:
    return np.concatenate([run_graph(graph, batch) for batch in data.batches(rows, 16)])


def export_study(
    study: Study, make_manifest: Callable[..., Manifest], on_progress: Progress = silent
) -> Exported:
    """Each split's network is quantized too, so that int8's figures are held out like float's."""
    data, targets = study.data, range(len(study.data.targets))
    exact, rounded = [], []
    for number, (split, fit) in enumerate(zip(study.splits, study.fits, strict=True)):
        on_progress(number / (len(study.fits) + 1), f"split {number + 1}")
        exact.append(predict(fit.network, data, split.test))
        int8 = graphs_of(fit.network, calibration_rows(data, split.train))[1]
        rounded.append(run_fields(int8, data, split.test))
    in_float, in_int8 = Assessment(study, exact), Assessment(study, rounded)
    earned = all(
        in_float.har5(target) - in_int8.har5(target) <= _MAX_LOSS
        for target in targets
        if in_float.target(target).reported
    )
    assessment = in_int8 if earned else in_float
    manifest = make_manifest(
        input=data.spec,
        targets=tuple(map(assessment.target, targets)),
        distances=(assessment.distance(),),
        validation={
            name: assessment.figures(target) | _int8_figures(in_float, in_int8, target)
            for target, name in enumerate(data.targets)
        },
        training={**asdict(study.recipe), "epochs": study.final.epochs, "fields": len(data.fields)},
    )
    everything = np.arange(len(data.fields))
    calibration = calibration_rows(data, everything)
    graph, int8 = graphs_of(study.final.network, calibration)
    expected = predict(study.final.network, data, everything[:2])
    check_agreement(graph, data.prepared(range(2)), expected, 1e-2 * max(1, np.abs(expected).max()))
    bundle = make_bundle(manifest, graph, _known_inputs(calibration), tolerance=1e-2)
    return Exported(_led_by(bundle, int8) if earned else bundle, assessment, calibration)


def _int8_figures(in_float: Assessment, in_int8: Assessment, target: int) -> dict[str, float]:
    exact, rounded = (each.pooled(target).logits.argmax(axis=1) for each in (in_float, in_int8))
    return {
        "float_har5": round(in_float.har5(target), 4),
        "int8_har5": round(in_int8.har5(target), 4),
        "int8_agreement": round(float(np.mean(exact == rounded)), 4),
    }


def _led_by(bundle: Bundle, int8: bytes) -> Bundle:
    """Elsewhere, int8 may miss the known answers by twice what it does here, and a little."""
    inputs, answers = bundle.known()
    allowed = 2 * np.abs(run_graph(int8, inputs) - answers).max(axis=0)
    allowed += 0.02 * max(1, np.abs(answers).max())
    graph = Graph("graphs/int8.onnx", "onnxruntime", "int8", tuple(allowed.tolist()))
    both = with_graph(bundle, graph, int8)
    manifest = replace(both.manifest, graphs=both.manifest.graphs[::-1])
    return Bundle.pack(manifest, both.files(), inputs, answers)


def _known_inputs(fields: Pixels) -> Pixels:
    """Two tilings of noise with the fields' mean spectrum: nobody's picture, and they compress."""
    side_px, middle = fields.shape[1], slice(fields.shape[1] // 2 - _TILE_PX // 2, None)
    tiles = fields[:, middle, middle][:, :_TILE_PX, :_TILE_PX].astype(float) - MID_GRAY
    amplitude = np.sqrt(np.mean(np.abs(np.fft.rfft2(tiles, norm="ortho")) ** 2, axis=0))
    amplitude[0, 0] = 0
    noise = np.random.default_rng(0).normal(size=(2, _TILE_PX, _TILE_PX))
    tiles = (np.fft.irfft2(np.fft.rfft2(noise) * amplitude) + MID_GRAY).clip(0, 255)
    repeats = -(-side_px // _TILE_PX)
    return np.tile(tiles.astype(np.uint8), (1, repeats, repeats))[:, :side_px, :side_px].copy()
