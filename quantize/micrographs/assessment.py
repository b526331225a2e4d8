"""What the held-out fields of a study say: figures, honest probabilities and distance limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.manifest import Classes, Distance
from edge.core.reading import Floats
from quantize.data.metrics import Figures, Predictions, beats_chance, class_figures, fit_sharpness
from quantize.data.splits import first_rows, means_by
from quantize.micrographs.judging import Answers, answers, groups_beat_chance
from quantize.micrographs.study import Study

_REFER_MARGIN = 1.25  # over what 99 held-out slides in 100 stay under
_INVALID_MARGIN = 1.4  # over the limit for referring


@dataclass(frozen=True, eq=False)
class Assessment:
    """`outputs` are each split's network's, for that split's test fields."""

    study: Study
    outputs: Sequence[Floats]

    def by_split(self, target: int) -> list[Answers]:
        pairs = zip(self.study.splits, self.outputs, strict=True)
        each = [answers(self.study.data, split.test, outputs, target) for split, outputs in pairs]
        return [part for part in each if len(part.truth)]

    def pooled(self, target: int) -> Answers:
        """Every tested field, once."""
        rows = np.concatenate([split.test for split in self.study.splits])
        once = first_rows(rows)
        return answers(self.study.data, rows[once], np.concatenate(self.outputs)[once], target)

    def har5(self, target: int) -> float:
        return self.pooled(target).in_sets(self.study.data.spec.fields).har()

    def predictions(self, target: int) -> Predictions:
        """One for each slide, from its first five fields."""
        data = self.study.data
        sets = self.pooled(target).in_sets(data.spec.fields)
        first, classes = first_rows(sets.slides), np.array(data.classes[target])
        samples = [data.fields[row].sample for row in first_rows(data.slides)[sets.slides[first]]]
        called = sets.logits[first].argmax(axis=1)
        return Predictions(
            data.targets[target], samples, classes[sets.truth[first]], classes[called]
        )

    def figures(self, target: int) -> Figures:
        """The slides' figures, and HAR and HAR₅ over the splits as the paper gives them."""
        fields, splits = self.study.data.spec.fields, self.by_split(target)
        figures = self.predictions(target).figures()
        for name, count in (("har1", 1), ("har5", fields)):
            values = [split.in_sets(count).har() for split in splits]
            figures[f"{name}_mean"] = round(float(np.mean(values)), 4)
            figures[f"{name}_sd"] = round(float(np.std(values, ddof=1)), 4) if values[1:] else None
        return figures

    def target(self, target: int) -> Classes:
        data, found, fields = self.study.data, self.predictions(target), self.pooled(target)
        # One sample under three microscopes is still one piece of evidence.
        once = first_rows(list(zip(found.samples, found.truth, strict=True)))
        truth, called = np.asarray(found.truth)[once], np.asarray(found.predicted)[once]
        group_of = dict(zip((field.sample for field in data.fields), data.groups, strict=True))
        groups = [group_of[found.samples[row]] for row in once]
        sets = map(fields.in_sets, range(1, data.spec.fields + 1))
        return Classes(
            found.name,
            data.classes[target],
            sharpness=tuple(fit_sharpness(each.logits, each.truth) for each in sets),
            false_accusation=class_figures(truth, called)["false_accusation"],
            reported=beats_chance(truth, called) and groups_beat_chance(truth, called, groups),
        )

    def distance(self) -> Distance:
        """Limits from held-out fields, which lie farther out than the training ones."""
        slides = np.concatenate([self.study.data.slides[split.test] for split in self.study.splits])
        distances = np.concatenate(self.outputs)[:, -1]
        refer = _REFER_MARGIN * max(1.0, float(np.quantile(means_by(slides, distances), 0.99)))
        return Distance("texture", refer, _INVALID_MARGIN * refer)
