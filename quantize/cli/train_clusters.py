"""`lactoscreen train clusters`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from edge.core.errors import InputError
from edge.core.manifest import Classes, SpectrumInput
from edge.core.reading import SIGNALS, Signal
from edge.files.spectra import Scans
from quantize.cli.options import EXISTING, Training, train_options
from quantize.cli.progress import progress
from quantize.data.calibration_set import (
    MIN_SAMPLES,
    CalibrationSet,
    calibration_set,
    read_classes,
    read_scans,
)
from quantize.data.metrics import Figures, cluster_figures
from quantize.data.splits import Indices, grouped_folds
from quantize.export.clusters import (
    MOST_INT8_LOSS,
    assigned,
    cluster_bundle,
    network_graphs,
    plain_graph,
)
from quantize.report.clusters import cluster_report, warnings
from quantize.spectra.clusters.naming import name_clusters
from quantize.spectra.clusters.plain import cluster_plainly
from quantize.spectra.clusters.plan import (
    NETWORK_METHODS,
    PLAIN_METHODS,
    Clustering,
    Plan,
    some_rows,
)
from quantize.spectra.clusters.preprocessing import Recipe, recipes
from quantize.spectra.clusters.strays import stray_scans
from quantize.spectra.screen import Screen, fit_screen

_MOST_SCANS = 4000  # more would not move a centre, and Ward's start is quadratic
_LEAST_SCANS_EACH = 3


@click.command()
@click.argument("table", type=EXISTING)
@click.option("--clusters", type=click.IntRange(2, 50), required=True, help="How many to find.")
@click.option("--signal", type=click.Choice(SIGNALS), help="Needed unless the files state it.")
@click.option(
    "--method",
    type=click.Choice([*PLAIN_METHODS, *NETWORK_METHODS]),
    default="auto",
    show_default=True,
    help="Those from gaf-convduc on need the nets extra.",
)
@click.option("--preprocessing", metavar="NAME", help="Such as light-snv.  [default: the best]")
@click.option("--names", metavar="COL", help="Filled for a few samples, which name their clusters.")
@click.option("--truth", metavar="COL", help="True classes, only to report ACC, NMI and ARI.")
@click.option("--lab", type=EXISTING, help="A table by sample that holds those columns.")
@click.option("--group", metavar="COL", help="Rows that belong together.  [default: sample]")
@click.option(
    "--field", type=click.Choice(["gasf", "gadf"]), help="Of a gaf method.  [default: the best]"
)
@click.option(
    "--size",
    type=click.Choice(["20", "40", "80"]),
    default="40",
    show_default=True,
    help="A picture's side.",
)
@click.option(
    "--dim",
    type=click.IntRange(2, 256),
    default=Plan.dim,
    show_default=True,
    help="The embedding's length.",
)
@click.option(
    "--steps",
    type=click.IntRange(2),
    default=Plan.steps,
    show_default=True,
    help="Batches of pre-training.",
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Of the random starts.")
@train_options
def clusters(
    table: Path,
    signal: Signal | None,
    names: str | None,
    truth: str | None,
    lab: Path | None,
    group: str | None,
    size: str,
    training: Training,
    **choices: Any,
) -> None:
    """Group the spectra in TABLE without labels. The bundle assigns new scans to the groups.

    \b
    Example:
      lactoscreen train clusters blends.csv --clusters 9 --signal reflectance --out blends.bundle
    """
    plan = Plan(side=int(size), **choices)
    if plan.field and not plan.method.startswith("gaf"):
        raise InputError("--field is for the methods that start with gaf; choose one with --method")
    scans = read_scans(table, lab, signal)
    everything = _usable(scans, group, {"names": names, "truth": truth}, plan)
    with threadpool_limits(1):  # Thousands of tiny steps lose more to threads than they gain.
        data, stray = _learnable(everything)
        screen = _screen(data)
        fit = _fit(data, plan, screen)

    labels = fit.logits(everything.values).argmax(axis=1)
    known = np.where(stray, "", everything.targets["names"]).tolist()
    naming = name_clusters(labels, known, everything.samples.tolist(), int(fit.labels.max()) + 1)
    figures = _figures(fit, labels, everything.targets["truth"])
    network = None
    if plan.method in PLAIN_METHODS:
        graph, int8 = plain_graph(fit.model, naming.members, screen), None
    else:
        network = fit.model.merging(naming.members) if naming.classes != naming.names else fit.model
        graph, int8 = network_graphs(network, data.values)
    if int8 is not None:
        exact, rough = (assigned(g, data.values, len(naming.classes)) for g in (graph, int8))
        figures["int8_agreement"] = round(float(np.mean(exact == rough)), 4)
        int8 = int8 if figures["int8_agreement"] >= 1 - MOST_INT8_LOSS else None
    manifest = training.manifest(
        source=scans,
        input=SpectrumInput(tuple(data.wavelength_nm.tolist()), data.signal),
        targets=(Classes("cluster", naming.classes, unnamed=naming.unnamed),),
        distances=screen.distances,
        validation={"cluster": figures},
        training={"method": plan.method, "seed": plan.seed},
    )
    bundle = cluster_bundle(manifest, graph, int8, data.values)
    if network:
        from quantize.export.network_weights import save_network

        rows = data.values[plan.search_rows(len(data.values))].astype(np.float32)
        save_network(training.out, "clusters", network.options, network.module, rows)
    strays = everything.samples[stray].tolist()
    notes = warnings(bundle.manifest, plan, naming, everything.unusable, strays)
    training.finish(bundle, cluster_report(bundle.manifest, data, fit, naming.names, notes))
    for note in notes:
        click.echo(note, err=True)


def _usable(
    scans: Scans, group: str | None, columns: dict[str, str | None], plan: Plan
) -> CalibrationSet:
    """The scans without gaps, with the text of `columns` as their targets."""
    data = calibration_set(scans, [], group)
    least = max(_LEAST_SCANS_EACH * plan.clusters, 10)
    if (distinct := len({row.tobytes() for row in data.values})) < least:
        raise InputError(
            f"{scans.columns.source} has {distinct} different usable scans;"
            f" {plan.clusters} clusters need at least {least}"
        )
    targets = {
        role: read_classes(scans.columns, name)[data.rows] if name else np.full(len(data.rows), "")
        for role, name in columns.items()
    }
    for role, name in columns.items():
        if name and not any(targets[role]):
            raise InputError(f"{name} is empty for every scan; fill it in, or leave out --{role}")
    return replace(data, targets=targets)


def _learnable(data: CalibrationSet) -> tuple[CalibrationSet, NDArray[np.bool_]]:
    """Enough scans to learn from, and which of all are left out as strays."""
    count = len(data.values)
    chosen = np.isin(np.arange(count), some_rows(count, _MOST_SCANS))
    stray = np.zeros(count, dtype=bool)
    stray[chosen] = stray_scans(data.values[chosen], data.signal)
    return data.without(stray | ~chosen), stray


def _screen(data: CalibrationSet) -> Screen:
    """With a handful of samples, one held out is a whole cluster, and no limit would bind."""
    enough = len(set(data.groups)) >= MIN_SAMPLES
    folds = grouped_folds(data.groups if enough else np.arange(len(data.groups)))
    return fit_screen(data.wavelength_nm, data.values, data.signal, folds)


def _recipes(data: CalibrationSet, name: str | None) -> dict[str, Recipe]:
    known = recipes(data.values, data.signal)
    if name is not None and name not in known:
        raise InputError(f"--preprocessing is one of: {', '.join(known)}")
    return known if name is None else {name: known[name]}


def _fit(data: CalibrationSet, plan: Plan, screen: Screen) -> Clustering[Any]:
    tried = _recipes(data, plan.preprocessing)
    with progress("Clustering") as advance:
        if plan.method in PLAIN_METHODS:
            return cluster_plainly(data.values, tried, plan, advance)
        from quantize.spectra.clusters.pictured import cluster_with_network

        return cluster_with_network(data.values, tried, plan, screen, advance)


def _figures(fit: Clustering[Any], labels: Indices, truth: NDArray[np.str_]) -> Figures:
    """`labels` and `truth` are of every usable scan, strays too."""
    best = fit.candidates[0]
    figures: Figures = {
        "scans": len(labels),
        "clusters": int(fit.labels.max()) + 1,
        "method": f"{best.method} {best.field}".strip(),
        "preprocessing": best.preprocessing,
        "stability": round(best.stability, 4),
        "sc": round(float(silhouette_score(fit.points, fit.labels)), 4),
    }
    if (checked := truth != "").any():
        figures |= cluster_figures(truth[checked], labels[checked])
    return figures
