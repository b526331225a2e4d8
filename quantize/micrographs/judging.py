"""From the logits of single fields to the paper's figures for samples."""

from dataclasses import dataclass

import numpy as np

from edge.core.reading import Floats
from quantize.data.metrics import har
from quantize.data.splits import Indices, codes, first_rows, means_by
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


def answers(data: FieldSet, rows: Indices, outputs: Floats, target: int) -> Answers:
    """A target's part of a graph's `outputs` for `rows`, where its class is known."""
    start = sum(len(classes) for classes in data.classes[:target])
    known = data.labels[rows, target] >= 0
    logits = outputs[known, start : start + len(data.classes[target])]
    return Answers(logits, data.labels[rows[known], target], data.slides[rows[known]])
