"""The paper's methods, which picture a spectrum or embed it with a network. They need torch."""

import re
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edge.core.reading import Floats
from quantize.data.progress import Progress, portion, silent
from quantize.spectra.clusters.deep import train_embedding, train_vae
from quantize.spectra.clusters.network import ClusterNetwork, Pictures, build_network, encoder
from quantize.spectra.clusters.partitions import (
    Partition,
    kmeans,
    nearest,
    principal_axes,
    principal_scores,
    spectral,
)
from quantize.spectra.clusters.plan import Clustering, Plan, in_order
from quantize.spectra.clusters.preprocessing import Recipe
from quantize.spectra.clusters.stability import Candidate, judge
from quantize.spectra.screen import Screen

_MARKOV_POOLING = 4
_CHUNK = 500


@dataclass(frozen=True, eq=False)
class Network:
    """`module` is `build_network(**options)`, trained."""

    module: ClusterNetwork
    options: dict[str, Any]

    def merging(self, members: list[list[int]]) -> "Network":
        """The same network, with one logit for each list of clusters."""
        options = self.options | {"members": members}
        module = build_network(**options)
        module.load_state_dict(self.module.state_dict())
        return Network(module.eval(), options)


def cluster_with_network(
    values: Floats,
    recipes: dict[str, Recipe],
    plan: Plan,
    screen: Screen,
    on_progress: Progress = silent,
) -> Clustering[Network]:
    """Picture the scans in the way that clusters best, and fit the plan's method to that."""
    torch.set_num_threads(1)  # the steps are too small to share out
    torch.manual_seed(plan.seed)
    scans = torch.tensor(values, dtype=torch.float32)
    candidates = _candidates(scans, recipes, plan, portion(on_progress, 0, 0.2))
    best = candidates[0]
    front, options = _pictures(scans, recipes[best.preprocessing], best.field, plan.side)
    pictures = front(scans)
    kind, encode, partition = _embed(pictures, plan, portion(on_progress, 0.2, 1))
    points = _array(encode(pictures))
    partition = in_order(partition, points)
    options = {
        "pictures": options,
        "kind": kind,
        "dim": points.shape[1],
        "clusters": len(partition.offsets),
        "screen_form": (screen.form.step, screen.form.floor),
        "screen_shape": (*screen.projection.shape, screen.sums.shape[1]),
    }
    module = build_network(**options)
    module.pictures, module.encoder = front, encode
    _set(module.head, partition.weights, partition.offsets)
    _set(module.to_scores, screen.projection, screen.offset)
    _set(module.to_distances, screen.sums)

    def logits(rows: Floats) -> Floats:
        chunks = torch.tensor(rows, dtype=torch.float32).split(_CHUNK)
        return partition.logits(np.vstack([_array(encode(front(chunk))) for chunk in chunks]))

    network = Network(module.eval(), options)
    return Clustering(network, logits, points, partition.assign(points), candidates)


def _candidates(
    scans: Tensor, recipes: dict[str, Recipe], plan: Plan, on_progress: Progress
) -> list[Candidate]:
    """K-means on the pictures stands in for the method: training for each would take minutes."""
    gramians = [plan.field] if plan.field else ["gasf", "gadf"]
    fields = {"gaf": gramians, "mtf": ["mtf"], "vae": [""]}[plan.method[:3]]
    # A picture does not change with the spectrum's offset or scale, so scatter correction adds
    # no candidate.
    names = [
        name for name in recipes if plan.method == "vae" or not re.search("snv|msc", name)
    ] or list(recipes)
    some = scans[plan.search_rows(len(scans)).tolist()]
    candidates = []
    for done, (name, field) in enumerate(product(names, fields)):
        on_progress(done / len(names) / len(fields), f"trying {name}")
        flat = _array(_pictures(some, recipes[name], field, plan.side)[0](some).flatten(1))
        (judged,) = judge(name, principal_scores(flat), ["kmeans"], plan.clusters)
        candidates.append(replace(judged, method=plan.method, field=field))
    return sorted(candidates, key=lambda candidate: -candidate.merit)


def _pictures(
    scans: Tensor, recipe: Recipe, field: str, side: int
) -> tuple[Pictures, dict[str, Any]]:
    """The front of the network, fitted to `scans`, and the options that build it."""
    view, bands = recipe.view, recipe.to_bands.shape[1]
    length = {"": bands, "mtf": _MARKOV_POOLING * side}.get(field, side)
    scatter = "none" if field else view.scatter
    to_series = recipe.to_bands @ _piecewise_means(bands, length)
    if scatter == "none":
        to_series = np.eye(scans.shape[1])[:, view.channels] @ to_series
    options: dict[str, Any] = {
        "form": (view.form.step, view.form.floor),
        "channels": len(to_series),
        "scatter": scatter,
        "length": length,
        "field": field,
        "side": side,
    }
    front = Pictures(**options)
    if scatter != "none":
        front.channels[:], front.slope[:, 0] = torch.tensor(view.channels), torch.tensor(view.slope)
    _set(front.to_series, to_series)
    raw = front(scans)
    front.mean[:] = raw.mean(0)
    front.gain.fill_(1 / max(float((raw - front.mean).std()), 1e-12))
    return front, options


def _piecewise_means(count: int, length: int) -> Floats:
    """(count, length) weights that average `length` equal stretches, whole or not."""
    edges = np.linspace(0, count, length + 1)
    weights: Floats = np.diff(np.clip(edges - np.arange(count)[:, None], 0, 1)) * length / count
    return weights


def _embed(
    pictures: Tensor, plan: Plan, on_progress: Progress
) -> tuple[str, nn.Sequential, Partition]:
    """The kind of encoder, the encoder, and the clusters of what it gives."""
    how = plan.method.rpartition("-")[2]
    if how in ("dec", "convduc"):
        encode, centres = train_embedding(
            pictures,
            plan.dim,
            plan.clusters,
            plan.steps,
            plan.seed,
            on_progress,
            convduc=how == "convduc",
        )
        return "conv", encode, nearest(_array(encode(pictures)), centres)
    if how == "vae":
        kind, encode = "dense", train_vae(pictures, plan.dim, 2 * plan.steps, on_progress)
    else:
        axes = principal_axes(_array(pictures.flatten(1)), plan.dim)
        kind, encode = "linear", encoder("linear", pictures.shape[1:], axes.shape[1])
        _set(encode[1], axes, np.zeros(axes.shape[1]))
    divide = spectral if how == "spectral" else kmeans
    return kind, encode, divide(_array(encode(pictures)), plan.clusters, plan.seed)


def _set(layer: nn.Module, weights: Floats, offsets: Floats | None = None) -> None:
    """Make a linear layer `rows @ weights + offsets`."""
    arrays = {"weight": weights.T} if offsets is None else {"weight": weights.T, "bias": offsets}
    layer.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().double().numpy()
