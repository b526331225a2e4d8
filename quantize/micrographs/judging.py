"""From the logits of single fields to the paper's figures for samples."""

from dataclasses import dataclass

import numpy as np

from edge.core.reading import Floats
from quantize.data.metrics import har
from quantize.data.splits import Indices, Labels, codes, first_rows, means_by
from quantize.micrographs.dataset import FieldSet


@dataclass(frozen=True, eq=False)
class Answers:
    """One target's logits (fields, classes), with each field's true class and slide."""

    logits: Floats
    truth: Indices
    slides: Indices

    def in_sets(self, count: int) -> "Answers":
        """The mean logits of each run of `count` fields of a slide.

        A slide's last few are dropped, unless they are all that it has.
        """
        numbers = codes(self.slides)
        sizes = np.bincount(numbers)
        place = np.argsort(np.argsort(numbers, kind="stable")) - (np.cumsum(sizes) - sizes)[numbers]
        run = place // count
        kept = run < np.maximum(1, sizes[numbers] // count)
        sets = (numbers * len(numbers) + run)[kept]
        first = np.flatnonzero(kept)[first_rows(sets)]
        return Answers(means_by(sets, self.logits[kept]), self.truth[first], self.slides[first])

    def har(self) -> float:
        return har(self.truth, self.logits.argmax(axis=1))


def groups_beat_chance(truth: Labels, called: Labels, groups: Labels) -> bool:
    """Where each group has one class, whether the calls beat shuffling whole groups' classes.

    One cow's samples are right or wrong together, so luck with a few cows looks like skill on
    many samples. Too few groups can never beat 19 shuffles in 20; each must then be called right.
    """
    numbers = codes(groups)
    known, guess = codes([*truth, *called]).reshape(2, -1)
    own = known[first_rows(numbers)]
    if len(own) == len(known) or (own[numbers] != known).any():
        return True
    shares = means_by(numbers, np.eye(max(known.max(), guess.max()) + 1)[guess])
    shuffled = np.random.default_rng(0).permuted(np.tile(own, (999, 1)), axis=1)
    each = np.vstack([own, shuffled])
    recalls = (shares[np.arange(len(own)), each] / np.bincount(own)[each]).sum(axis=1)
    as_good = np.count_nonzero(recalls[1:] >= recalls[0] - 1e-9)
    return bool(as_good < 50 or (shares[np.arange(len(own)), own] > 0.5).all())


def answers(data: FieldSet, rows: Indices, outputs: Floats, target: int) -> Answers:
    """A target's part of a graph's `outputs` for `rows`, where its class is known."""
    start = sum(len(classes) for classes in data.classes[:target])
    known = data.labels[rows, target] >= 0
    logits = outputs[known, start : start + len(data.classes[target])]
    return Answers(logits, data.labels[rows[known], target], data.slides[rows[known]])
