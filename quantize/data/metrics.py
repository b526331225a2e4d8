"""How good predictions are, and how far to trust the next one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from edge.core.reading import Floats
from quantize.data.splits import Indices, Labels, codes, means_by

Figures = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Predictions:
    """One target's known and predicted values, a pair for each sample: numbers, or classes.

    `half_width` is that of the 95 % intervals, for all samples or for each.
    """

    name: str
    samples: Sequence[str]
    truth: Labels
    predicted: Labels
    half_width: float | Floats | None = None

    @property
    def numeric(self) -> bool:
        return np.asarray(self.truth).dtype.kind in "fiu"

    @property
    def errors(self) -> Floats:
        """Predicted less known, for numbers."""
        errors: Floats = np.subtract(self.predicted, self.truth, dtype=float)
        return errors

    def without(self, samples: Collection[str]) -> "Predictions":
        unwanted = set(samples)
        kept = [n for n, sample in enumerate(self.samples) if sample not in unwanted]
        width = self.half_width
        return Predictions(
            self.name,
            [self.samples[n] for n in kept],
            np.asarray(self.truth)[kept],
            np.asarray(self.predicted)[kept],
            width[kept] if isinstance(width, np.ndarray) else width,
        )

    def figures(self) -> Figures:
        """Plain JSON values. A figure that these samples cannot give is None."""
        if not self.numeric:
            return class_figures(self.truth, self.predicted)
        figures = regression_figures(self.truth, self.predicted)
        if self.half_width is not None:
            figures["half_width"] = _plain(np.mean(self.half_width))
            figures["coverage"] = _plain(np.mean(np.abs(self.errors) <= self.half_width))
        return figures


def rmse(errors: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def robust_sd(errors: ArrayLike) -> float:
    """The SD about zero that the median error implies, which a few blunders cannot move."""
    return float(1.4826 * np.median(np.abs(errors)))


def regression_figures(truth: Labels, predicted: Labels) -> Figures:
    """Bias is predicted less known; SEP is the SD about it; slope is of known on predicted."""
    known, guess = np.asarray(truth, dtype=float), np.asarray(predicted, dtype=float)
    errors = guess - known
    with np.errstate(divide="ignore", invalid="ignore"):
        sep = np.sqrt(errors.var() * len(errors) / (len(errors) - 1))
        return {
            "n": len(errors),
            "bias": _plain(errors.mean()),
            "sep": _plain(sep),
            "rmsep": _plain(rmse(errors)),
            "slope": _plain(np.mean((guess - guess.mean()) * known) / guess.var()),
            "r2": _plain(1 - np.mean(errors**2) / known.var()),
            "rpd": _plain(known.std() / errors.std()),
        }


def confusion(truth: Labels, predicted: Labels) -> tuple[list[str], Indices]:
    """The classes, and counts with a row for each actual class and a column for each predicted."""
    both = np.concatenate([np.asarray(truth).astype(str), np.asarray(predicted).astype(str)])
    classes, numbers = np.unique(both, return_inverse=True)
    matrix = np.zeros((len(classes), len(classes)), dtype=np.intp)
    np.add.at(matrix, (numbers[: len(truth)], numbers[len(truth) :]), 1)
    return classes.tolist(), matrix


def class_figures(truth: Labels, predicted: Labels) -> Figures:
    """Accuracy and HAR, and each class against all others.

    `false_accusation` is the exact upper 95 % bound (Clopper and Pearson) on 1 - specificity.
    """
    classes, matrix = confusion(truth, predicted)
    hit = np.diag(matrix).astype(float)
    missed, false = matrix.sum(axis=1) - hit, matrix.sum(axis=0) - hit
    cleared = matrix.sum() - hit - missed - false
    spread = np.sqrt((hit + false) * (hit + missed) * (cleared + false) * (cleared + missed))
    with np.errstate(divide="ignore", invalid="ignore"):
        by_class = {
            "sensitivity": hit / (hit + missed),
            "specificity": cleared / (cleared + false),
            "mcc": (hit * cleared - false * missed) / spread,
            "false_accusation": np.where(
                cleared > 0, special.betaincinv(false + 1, cleared, 0.95), 1
            ),
        }
    return {
        "n": len(truth),
        "accuracy": _plain(hit.sum() / len(truth)),
        "har": _plain(har(truth, predicted)),
        "classes": classes,
        "confusion": matrix.tolist(),
        **{
            name: dict(zip(classes, map(_plain, values), strict=True))
            for name, values in by_class.items()
        },
    }


def har(truth: Labels, predicted: Labels) -> float:
    """The harmonic average of the recalls of the classes that occur in `truth`."""
    matrix = confusion(truth, predicted)[1]
    totals = matrix.sum(axis=1)
    recalls = np.diag(matrix)[totals > 0] / totals[totals > 0]
    return float(1 / np.mean(1 / recalls)) if recalls.all() else 0.0


def beats_chance(truth: Labels, predicted: Labels) -> bool:
    """Whether shuffled predictions reach this mean recall less than one time in twenty."""
    known, guess = np.asarray(truth).astype(str), np.asarray(predicted).astype(str)
    numbers = codes(np.concatenate([known, guess]))
    actual, called = numbers[: len(known)], numbers[len(known) :]
    weights = 1 / np.bincount(actual)[actual]
    shuffled = np.random.default_rng(0).permuted(np.tile(called, (999, 1)), axis=1)
    as_good = (shuffled == actual) @ weights >= (called == actual) @ weights - 1e-9
    return bool(as_good.sum() < 50)


def cluster_figures(truth: Labels, assigned: Labels) -> Figures:
    """Accuracy under the best matching of clusters to classes, NMI and ARI."""
    from scipy.optimize import linear_sum_assignment
    from sklearn import metrics

    matrix = metrics.cluster.contingency_matrix(truth, assigned)
    return {
        "acc": _plain(matrix[linear_sum_assignment(matrix, maximize=True)].sum() / len(truth)),
        "nmi": _plain(metrics.normalized_mutual_info_score(truth, assigned)),
        "ari": _plain(metrics.adjusted_rand_score(truth, assigned)),
    }


def half_width(residuals: ArrayLike, margin: float = 1.0, *, samples: int | None = None) -> float:
    """The half-width of a 95 % interval, from the errors on held-out samples.

    It is the wider of the conformal quantile, which needs 19 errors, and Student's interval
    times `margin`, for which gross blunders are clipped. Repeats add no degrees of freedom, so
    give the number of `samples` if there are any.
    """
    sizes = np.sort(np.abs(np.ravel(residuals)))
    rank = int(np.ceil(0.95 * (len(sizes) + 1)))
    conformal = float(sizes[min(rank, len(sizes)) - 1])
    student = special.stdtrit(samples or len(sizes), 0.975) * rmse(np.minimum(sizes, 2 * conformal))
    return max(conformal, margin * float(student))


def repeat_sd(predicted: NDArray[Any], samples: Labels) -> float:
    """The pooled SD between the rows of one sample; 0 where no sample has repeats."""
    numbers = codes(samples)
    freedom = len(numbers) - int(numbers.max()) - 1
    squares = np.sum((predicted - means_by(numbers, predicted)[numbers]) ** 2)
    return float(np.sqrt(squares / freedom)) if freedom else 0.0


def fit_sharpness(logits: Floats, truth: Indices) -> float:
    """The factor on held-out `logits` (samples, classes) that makes their softmax honest.

    Temperature scaling, with Platt's softened labels: a few samples cannot show certainty.
    """
    from scipy.optimize import minimize_scalar

    count, classes = logits.shape
    wanted = (np.eye(classes)[truth] * count + 1) / (count + classes)
    unit = float(np.std(logits - logits.mean(axis=1, keepdims=True))) or 1.0

    def loss(log_factor: float) -> float:
        scaled = logits * (np.exp(log_factor) / unit)
        return float(-np.sum(wanted * special.log_softmax(scaled, axis=1)))

    return float(np.exp(minimize_scalar(loss, bounds=(-6, 8), method="bounded").x) / unit)


def _plain(figure: Any) -> float | None:
    return float(f"{figure:.6g}") if np.isfinite(figure) else None
