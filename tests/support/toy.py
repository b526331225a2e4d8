"""Bundles whose graph hands back its input, so that a test can dictate the findings."""

import numpy as np

from edge.core.manifest import Distance, Manifest, SpectrumInput
from edge.core.reading import Spectrum
from edge.screening.assay import Assay
from quantize.export.graph import GraphBuilder
from quantize.export.write import make_bundle

AXIS = np.linspace(1000.0, 1140.0, 8)
DISTANCE = Distance("Q", refer_above=1.0, invalid_above=10.0)


def toy_bundle(*targets, **described):
    """Its columns are a scan's first channels, and its distance the last channel."""
    manifest = Manifest(
        input=SpectrumInput(tuple(AXIS.tolist()), "reflectance"),
        targets=targets,
        distances=(DISTANCE,),
        **{"name": "toy", "data": "measured", **described},
    )
    graph = GraphBuilder(row_shape=(len(AXIS),))
    picks = np.eye(len(AXIS))[:, [*range(manifest.width - 1), -1]]
    model = graph.finish(graph.affine(graph.input, picks))
    return make_bundle(manifest, model, np.eye(2, len(AXIS), dtype=np.float32))


def toy_assay(*targets, **described):
    return Assay(toy_bundle(*targets, **described))


def toy_scan(*columns, distance=0.5, **source):
    values = np.zeros(len(AXIS))
    values[: len(columns)], values[-1] = columns, distance
    return Spectrum(AXIS, values, "reflectance", **source)
