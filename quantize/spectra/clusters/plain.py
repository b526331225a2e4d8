"""Clustering on the preprocessed spectra themselves, which needs no torch."""

from edge.core.reading import Floats
from quantize.data.progress import Progress, silent
from quantize.spectra.clusters.partitions import (
    REFINEMENTS,
    kmeans,
    principal_axes,
    principal_scores,
)
from quantize.spectra.clusters.plan import Clustering, Plan, in_order
from quantize.spectra.clusters.preprocessing import Recipe
from quantize.spectra.clusters.stability import judge
from quantize.spectra.views import Linear


def cluster_plainly(
    values: Floats, recipes: dict[str, Recipe], plan: Plan, on_progress: Progress = silent
) -> Clustering[Linear]:
    """The best of the plan's methods and `recipes`; its model gives the clusters' logits."""
    methods = list(REFINEMENTS) if plan.method == "auto" else [plan.method]
    some = values[plan.search_rows(len(values))]
    candidates = []
    for done, (name, recipe) in enumerate(recipes.items()):
        on_progress(done / len(recipes), f"trying {name}")
        candidates += judge(name, principal_scores(recipe.bands(some)), methods, plan.clusters)
    candidates.sort(key=lambda candidate: -candidate.merit)
    recipe, refine = recipes[candidates[0].preprocessing], REFINEMENTS[candidates[0].method]
    bands = recipe.bands(values)
    axes = principal_axes(bands)
    points = bands @ axes
    partition = in_order(refine(points, kmeans(points, plan.clusters, plan.seed)), points)
    model = Linear({recipe.view: recipe.to_bands @ axes @ partition.weights}, partition.offsets)
    return Clustering(model, model.predict, points, partition.assign(points), candidates)
