"""VC-SVM (Buoio and others, 2024): SNV, a component for each cluster of wavelengths, and an SVM."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from sklearn.svm import SVC

from edge.core.reading import Floats
from quantize.data.splits import Indices, grouped_folds
from quantize.spectra.views import Form, Linear, View

CLUSTERS = 6
_TRIALS = 20
_LOWEST, _HIGHEST = (0.01, 0.001), (5.0, 0.5)  # the paper's ranges of C and gamma
_MOST_SEARCH_ROWS = 1000
_VOTE_STEEPNESS = 4.0


@dataclass(frozen=True, eq=False)
class VcSvm:
    """Each pair of classes has a margin, `features @ weights + offsets`.

    The features are the clusters' components or, given `support` vectors, the RBF kernel of the
    components against those. `votes` is (pairs, classes): 1 for a pair's first, -1 for its second.
    """

    components: Linear
    support: Floats | None
    gamma: float
    weights: Floats
    offsets: Floats
    votes: Floats
    summary: dict[str, Any]

    def logits(self, values: Floats) -> Floats:
        """(scans, classes): one-against-one votes, softened so that near calls show."""
        features = self.components.predict(values)
        if self.support is not None:
            features = np.exp(-self.gamma * cdist(features, self.support, "sqeuclidean"))
        return np.tanh(features @ self.weights + self.offsets) @ self.votes


def fit_vc_svm(values: Floats, labels: Indices, groups: Indices) -> VcSvm:
    """Fit to classes numbered from 0. The search never splits one of `groups`."""
    view = View.fit(values, Form(), np.flatnonzero(np.ptp(values, axis=0) > 0), "snv")
    rows = view.apply(values)
    spread = np.maximum(rows.std(axis=0), 1e-12)
    loadings, explained = cluster_variables(rows / spread, CLUSTERS)
    to_components = loadings / spread[:, None]
    to_components /= (rows @ to_components).std(axis=0)
    scores = rows @ to_components
    svm = _search(scores, labels, groups).fit(scores, labels)
    weights, offsets, votes = _pairwise(svm)
    is_linear = svm.kernel == "linear"
    return VcSvm(
        Linear({view: to_components}, np.zeros(scores.shape[1])),
        None if is_linear else svm.support_vectors_,
        float(svm.gamma),
        _VOTE_STEEPNESS * (svm.support_vectors_.T @ weights if is_linear else weights),
        _VOTE_STEEPNESS * offsets,
        votes,
        {
            "kernel": svm.kernel,
            "C": round(float(svm.C), 4),
            "gamma": None if is_linear else round(float(svm.gamma), 4),
            "clusters": scores.shape[1],
            "variance_explained": round(explained, 4),
        },
    )


def cluster_variables(standard: Floats, count: int) -> tuple[Floats, float]:
    """Divide standardised columns into clusters, as SAS's VARCLUS does.

    The cluster with the largest second eigenvalue is split along its first two components,
    rotated; then each column moves to the cluster whose component it follows best.
    Returns (columns, clusters) loadings of the first components, and the variance they explain.
    """
    correlation = standard.T @ standard / len(standard)
    member = np.zeros(len(correlation), dtype=np.intp)
    for new in range(1, count):
        leading = [_leading(correlation, member == cluster) for cluster in range(new)]
        widest = int(np.argmax([variances[1] for variances, _ in leading]))
        variances, axes = leading[widest]
        if variances[1] < 1e-6:
            break
        rotated = _quartimax(axes * np.sqrt(variances))
        moving = (member == widest) & (np.abs(rotated[:, 1]) > np.abs(rotated[:, 0]))
        if moving.sum() in (0, np.sum(member == widest)):
            break
        member = _settled(correlation, np.where(moving, new, member))
    loadings, variances = _first_components(correlation, member)
    return loadings, float(variances.sum() / len(correlation))


def _leading(correlation: Floats, chosen: Any) -> tuple[Floats, Floats]:
    """The two largest eigenvalues of the chosen columns, and their axes among all columns."""
    size = int(chosen.sum())
    found, vectors = eigh(
        correlation[np.ix_(chosen, chosen)], subset_by_index=(max(size - 2, 0), size - 1)
    )
    variances, axes = np.zeros(2), np.zeros((len(correlation), 2))
    variances[:size], axes[chosen, :size] = np.maximum(found[::-1], 0), vectors[:, ::-1]
    return variances, axes


def _quartimax(loadings: Floats) -> Floats:
    """Two columns of loadings, turned so that each row lies as near one of them as can be."""
    points = loadings[:, 0] + 1j * loadings[:, 1]
    points = points * np.exp(-1j * np.angle(np.sum(points**4)) / 4)
    return np.column_stack([points.real, points.imag])


def _first_components(correlation: Floats, member: Indices) -> tuple[Floats, Floats]:
    leading = [_leading(correlation, member == cluster) for cluster in range(member.max() + 1)]
    return (
        np.column_stack([axes[:, 0] for _, axes in leading]),
        np.array([variances[0] for variances, _ in leading]),
    )


def _settled(correlation: Floats, member: Indices) -> Indices:
    for _ in range(20):
        loadings, variances = _first_components(correlation, member)
        best = np.argmax((correlation @ loadings) ** 2 / variances, axis=1)
        if np.array_equal(best, member) or len(np.unique(best)) < len(variances):
            break
        member = best
    return member


def _search(scores: Floats, labels: Indices, groups: Indices) -> SVC:
    """Of 20 settings of each kernel, the most accurate on held-out groups.

    The paper picks on its validation half, which flatters that half. Ties go to the linear
    kernel, and then to the larger C.
    """
    design = qmc.scale(qmc.Halton(2, scramble=False).random(_TRIALS), _LOWEST, _HIGHEST)
    candidates = [
        SVC(kernel=kernel, C=cost, gamma=gamma)
        for kernel in ("linear", "rbf")
        for cost, gamma in sorted(design.tolist(), reverse=True)
    ]
    some = np.random.default_rng(0).permutation(len(scores))[:_MOST_SEARCH_ROWS]
    scores, labels, groups = scores[some], labels[some], groups[some]
    folds = grouped_folds(groups, strata=labels) if np.ptp(groups) else []
    folds = [(train, test) for train, test in folds if np.ptp(labels[train])]

    def hits(svm: SVC) -> int:
        return sum(
            np.sum(svm.fit(scores[train], labels[train]).predict(scores[test]) == labels[test])
            for train, test in folds
        )

    return max(candidates, key=hits)


def _pairwise(svm: SVC) -> tuple[Floats, Floats, Floats]:
    """libsvm's packed coefficients as (support vectors, pairs), with offsets and votes."""
    owner = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    pairs = list(combinations(range(len(svm.classes_)), 2))
    weights = np.zeros((len(owner), len(pairs)))
    votes = np.zeros((len(pairs), svm.classes_.max() + 1))
    for pair, (first, second) in enumerate(pairs):
        weights[owner == first, pair] = svm.dual_coef_[second - 1, owner == first]
        weights[owner == second, pair] = svm.dual_coef_[first, owner == second]
        votes[pair, svm.classes_[[first, second]]] = 1, -1
    sign = -1 if len(pairs) == 1 else 1  # scikit-learn turns the sign for two classes only
    return sign * weights, sign * svm.intercept_, votes
