"""The report on a clustering."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.core.manifest import Manifest
from quantize.data.calibration_set import CalibrationSet
from quantize.data.splits import Labels, means_by
from quantize.report.page import Report
from quantize.report.plots import lines_plot, scores_plot
from quantize.spectra.clusters.naming import Naming
from quantize.spectra.clusters.partitions import principal_scores
from quantize.spectra.clusters.plan import Clustering, Plan

_STABLE = 0.8
_SHOWN = 8
_MEANINGS = {
    "stability": "How alike the clusters are when found from half of the scans. 1 is the same.",
    "sc": "Silhouette: near 1 for tight clusters far apart, near 0 for overlapping ones.",
    "acc": "The share of scans in the cluster that best matches their true class.",
    "nmi": "Normalised mutual information with the true classes. 1 is perfect.",
    "ari": "Adjusted Rand index against the true classes. 1 is perfect and 0 is chance.",
    "int8_agreement": "The share of scans that the int8 encoder assigns as the float one does.",
}


def warnings(
    manifest: Manifest, plan: Plan, naming: Naming, unusable: Sequence[str], strays: Sequence[str]
) -> list[str]:
    """What the technician should know before using the bundle."""
    figures, notes = manifest.validation["cluster"], list(naming.doubts)
    if naming.unnamed:
        notes.append(
            f"No known sample lies in {', '.join(naming.unnamed)}. Rules that forbid a name hold"
            " such milk too, until a sample of it is named."
        )
    if unusable:
        notes.append(f"Scans left out for gaps or no signal: {_members(unusable)}.")
    if strays:
        notes.append(f"Scans like no others, which shaped no cluster: {_members(strays)}.")
    if figures["clusters"] < plan.clusters:
        notes.append(f"Only {figures['clusters']} of the {plan.clusters} clusters got any scans.")
    if figures["stability"] < _STABLE:
        notes.append(
            "Random halves of the scans give other clusters, so do not rely on these: "
            "try another number of clusters, or more scans."
        )
    if "int8_agreement" in figures and len(manifest.graphs) == 1:
        notes.append("The encoder stays float, since int8 moved too many scans to another cluster.")
    return notes


def cluster_report(
    manifest: Manifest,
    data: CalibrationSet,
    fit: Clustering[Any],
    names: Sequence[str],
    notes: Sequence[str],
) -> Report:
    """`data` holds the scans that `fit` was made from."""
    report = Report(f"Clusters {manifest.name}", manifest)
    figures = manifest.validation["cluster"]
    report.heading("The clusters")
    report.text(
        f"{len(fit.labels)} scans fell into {len(names)} clusters. A cluster shows that spectra"
        " differ, not why: a brand, a batch or a day can make one."
    )
    for note in notes:
        report.text(note)
    titles = np.array([n if names.count(n) == 1 else f"{n} ({i + 1})" for i, n in enumerate(names)])
    report.figure(
        scores_plot(principal_scores(fit.points, 2), titles[fit.labels]),
        "Each mark is a scan, along the two directions in which the scans differ most.",
    )
    report.table(
        ["Cluster", "Scans", "Samples in it (scans)"],
        [
            (title, int(np.sum(fit.labels == label)), _members(data.samples[fit.labels == label]))
            for label, title in enumerate(titles.tolist())
        ],
    )
    differences = means_by(fit.labels, data.values - data.values.mean(axis=0))
    report.figure(
        lines_plot(data.wavelength_nm, differences, "Wavelength, nm", data.signal, titles),
        "Each cluster's mean spectrum, less the mean of all.",
    )
    report.table(
        ["Figure", "Value", "Meaning"],
        [
            (key.replace("_", " "), figures[key], meaning)
            for key, meaning in _MEANINGS.items()
            if key in figures
        ],
    )
    report.heading("What was tried")
    report.text(
        f"Of {len(fit.candidates)} tried, the first was used. No label had a part in the choice."
    )
    report.table(
        ["Preprocessing", "Method", "Stability", "Separation, in SDs"],
        [
            (each.preprocessing, f"{each.method} {each.field}", each.stability, each.separation)
            for each in fit.candidates[:_SHOWN]
        ],
    )
    return report


def _members(samples: Labels) -> str:
    counts = Counter(samples)
    listed = ", ".join(f"{name} ({scans})" for name, scans in counts.most_common(_SHOWN))
    return listed + (f" and {len(counts) - _SHOWN} more" if len(counts) > _SHOWN else "")
