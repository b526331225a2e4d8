"""The bundle of a spectral calibration, its graph checked against the model that it came from."""

import numpy as np
from msgspec.structs import replace

from edge.core.bundle import Bundle
from edge.core.manifest import Manifest, Quantity
from edge.core.reading import Floats
from quantize.export.graph import GraphBuilder
from quantize.export.spectra import linear_nodes, screen_nodes, screened_nodes
from quantize.export.write import check_agreement, make_bundle, synthetic_rows
from quantize.spectra.calibration import Calibration
from quantize.spectra.classification import Discriminant
from quantize.spectra.gap import Gap
from quantize.spectra.mixture import Mixture

_CHECKED_ROWS = 1000
_ROUNDING = 0.02  # of an output's spread: the most that float32 may cost


def calibration_bundle(fit: Calibration, manifest: Manifest) -> Bundle:
    """The bundle of `fit`, whose `manifest` gains how well the graph agrees with the model."""
    model, agreement = calibration_graph(fit)
    # Only on data with next to no noise is rounding larger than the model's own error.
    targets = tuple(
        replace(target, half_width=max(target.half_width, 2 * agreement[target.name]))
        if isinstance(target, Quantity)
        else target
        for target in manifest.targets
    )
    training = {**manifest.training, "graph_agreement": agreement}
    manifest = replace(manifest, targets=targets, training=training)
    return make_bundle(manifest, model, synthetic_rows(fit.data.values))


def calibration_graph(fit: Calibration) -> tuple[bytes, dict[str, float]]:
    """The graph, and the most by which it misses the trained model on each target."""
    graph = GraphBuilder((len(fit.data.wavelength_nm),))
    values = fit.data.values[:: len(fit.data.values) // _CHECKED_ROWS + 1]
    if fit.model is None:
        joint, outputs = screen_nodes(graph, fit.screen), values[:, :0]
    else:
        joint, outputs = screened_nodes(graph, fit.model, fit.screen), fit.model.predict(values)

    used = len(fit.quantities)
    expected: list[Floats] = [outputs[:, [n]] for n in range(used)]
    allowed = [float(np.std(quantity.held_out.truth)) for quantity in fit.quantities]
    blocks = [graph.columns(joint, 0, used)] if used and fit.classes else []
    gaps = []
    for each in fit.classes:
        if isinstance(classifier := each.classifier, Discriminant):
            start, used = used, used + len(classifier.offsets)
            scores = graph.columns(joint, start, used)
            blocks.append(_mixture_nodes(graph, classifier.mixture, scores))
            expected.append(classifier.mixture.logits(outputs[:, start:used]))
        else:
            from quantize.export.vc_svm import vc_svm_nodes

            scores = linear_nodes(graph, classifier.components)
            blocks.append(vc_svm_nodes(graph, classifier))
            expected.append(classifier.logits(values))
        allowed += [1 + float(expected[-1].std())] * expected[-1].shape[1]
        if fit.guards_gaps:
            gaps.append(_gap_nodes(graph, each.gap, scores))
    if blocks:
        screen = graph.columns(joint, used, used + len(fit.screen.distances))
        joint = graph.concat(*blocks, screen, *gaps)
    model = graph.finish(joint)
    misses = check_agreement(model, values, np.hstack(expected), _ROUNDING * np.array(allowed))
    names = [quantity.target.name for quantity in fit.quantities]
    return model, {name: float(f"{miss:.2g}") for name, miss in zip(names, misses, strict=False)}


def _mixture_nodes(graph: GraphBuilder, mixture: Mixture, scores: str) -> str:
    shape = np.array([0, *mixture.counts.shape], dtype=np.int64)
    densities = graph.op("Reshape", graph.affine(scores, *mixture.affine()), shape)
    # The largest is taken out first, as a runtime's own ReduceLogSumExp may overflow.
    largest = graph.op("ReduceMax", densities, axes=[2])
    rest = graph.op("ReduceLogSumExp", graph.op("Sub", densities, largest), axes=[2])
    return graph.op("Flatten", graph.op("Add", largest, rest))


def _gap_nodes(graph: GraphBuilder, gap: Gap, scores: str) -> str:
    misses = graph.op("Sub", graph.affine(scores, gap.direction[:, None]), gap.marks)
    return graph.op("ReduceMin", graph.op("Mul", misses, misses), axes=[1])
