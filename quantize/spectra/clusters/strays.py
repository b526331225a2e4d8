"""Scans that are like no others. Each would take a cluster for itself, and two real ones merge."""

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from edge.core.reading import Floats, Signal
from quantize.spectra.clusters.partitions import principal_scores
from quantize.spectra.clusters.preprocessing import recipes
from quantize.spectra.suspects import foreign_scans

_NEIGHBOURS = 2  # so three scans that are alike are a cluster
_TIMES = 4  # the reach of nine scans in ten


def stray_scans(values: Floats, signal: Signal) -> NDArray[np.bool_]:
    """Which scans lie far from their neighbours, in level or in shape, or are not of milk."""
    stray = foreign_scans(values)  # the repeats of an empty dish are each other's neighbours
    known = recipes(values, signal)
    for name in ("absorbance", "absorbance-snv"):
        points = principal_scores(known[name].bands(values))
        reach = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(points).kneighbors()[0][:, -1]
        usual = np.quantile(reach, 0.9)
        stray |= (reach > _TIMES * usual) & (usual > 0)
    return stray
