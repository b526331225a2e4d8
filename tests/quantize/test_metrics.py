"""The figures and splits of validation, with the papers' tables as test vectors."""

import numpy as np
import pytest
from sklearn import metrics

from quantize.data.metrics import (
    beats_chance,
    class_figures,
    cluster_figures,
    half_width,
    har,
    regression_figures,
)
from quantize.data.splits import forward_folds, grouped_folds, kennard_stone, linked_groups

FAT_CLASSES = ["whole", "no class", "semi-skimmed", "skimmed"]
# The fat-class paper's Table 2, validation set: a row for each actual class.
FAT_TABLE = [[10, 0, 0, 0], [0, 2, 1, 1], [0, 0, 17, 0], [0, 0, 0, 5]]
# The micrograph paper's Table 1: healthy or mastitis, then unprocessed or centrifuged.
MICROGRAPH_CLASSES = ["HU", "HC", "MU", "MC"]
MICROGRAPH_TABLE = [[5, 10, 6, 9], [10, 13, 3, 5], [12, 6, 6, 9], [14, 16, 0, 4]]


def pairs(classes, table):
    cells = np.repeat(np.arange(np.size(table)), np.ravel(table))
    return [np.array(classes)[numbers] for numbers in np.divmod(cells, len(classes))]


def test_the_fat_class_papers_confusion_matrix():
    figures = class_figures(*pairs(FAT_CLASSES, FAT_TABLE))
    assert figures["n"] == 36
    assert round(100 * figures["accuracy"], 1) == 94.4
    assert [round(figures["mcc"][name], 3) for name in FAT_CLASSES] == [1, 0.686, 0.946, 0.898]
    assert figures["sensitivity"]["no class"] == 0.5


def test_the_fat_class_papers_table_6_has_actual_and_predicted_swapped():
    figures = class_figures(*reversed(pairs(FAT_CLASSES, FAT_TABLE)))
    printed = {"sensitivity": [100, 100, 94.4, 83.3], "specificity": [100, 94.1, 100, 100]}
    for key, column in printed.items():
        assert [round(100 * figures[key][name], 1) for name in FAT_CLASSES] == column


@pytest.mark.parametrize(
    ("part", "printed"), [(slice(None), 0.179), (slice(1, 2), 0.515), (slice(0, 1), 0.390)]
)
def test_the_micrograph_papers_harmonic_averages(part, printed):
    classes = [name[part] for name in MICROGRAPH_CLASSES]
    assert round(har(*pairs(classes, MICROGRAPH_TABLE)), 3) == printed


def test_a_missed_class_takes_the_harmonic_average_to_zero():
    assert har(["a", "a", "b"], ["a", "a", "a"]) == 0


def test_no_false_accusation_in_300_proves_under_one_percent_and_in_100_does_not():
    def bound(honest):
        truth = ["honest"] * honest + ["watered"] * 5
        return class_figures(truth, truth)["false_accusation"]["watered"]

    assert bound(300) < 0.01 < bound(100)


def test_regression_figures_by_hand():
    figures = regression_figures([1, 2, 3, 4], [1.5, 2.1, 3.5, 4.1])
    assert figures["bias"] == pytest.approx(0.3)
    assert figures["sep"] == pytest.approx(np.sqrt(0.16 / 3), abs=1e-5)
    assert figures["rmsep"] == pytest.approx(np.sqrt(0.13), abs=1e-5)
    assert figures["slope"] == pytest.approx(4.6 / 4.36, abs=1e-5)
    assert figures["rpd"] == pytest.approx(np.sqrt(5 / 0.16), abs=1e-4)
    assert figures["r2"] == pytest.approx(metrics.r2_score([1, 2, 3, 4], [1.5, 2.1, 3.5, 4.1]))


def test_one_sample_gives_no_spread_and_no_nan():
    figures = regression_figures([3.0], [3.5])
    assert (figures["bias"], figures["sep"], figures["slope"]) == (0.5, None, None)


def test_clusters_are_matched_to_classes_whatever_their_numbers():
    assert cluster_figures(list("aabbcc"), [2, 2, 0, 0, 1, 1]) == {"acc": 1, "nmi": 1, "ari": 1}
    assert cluster_figures(list("aabb"), [0, 1, 0, 1])["acc"] == 0.5


def test_always_calling_the_commonest_class_is_no_better_than_chance():
    truth = ["a"] * 45 + ["b"] * 5
    assert beats_chance(truth, truth)
    assert not beats_chance(truth, ["a"] * 50)


@pytest.mark.parametrize("count", [8, 30, 500])
def test_intervals_hold_the_next_error(count):
    errors = np.random.default_rng(0).standard_t(6, (1000, count + 1))
    assert 0.93 <= np.mean([abs(row[-1]) <= half_width(row[:-1]) for row in errors]) <= 0.985


def test_repeats_do_not_pass_for_more_samples():
    errors = np.array([-1.0, 1.0] * 3)
    assert half_width(np.repeat(errors, 50), samples=6) == pytest.approx(half_width(errors))


def test_no_split_divides_a_sample_or_a_group():
    samples, cows = list("aabbccddee"), list("1122233445")
    groups = linked_groups(samples, cows)
    assert groups.tolist() == [0, 0, 1, 1, 1, 1, 1, 1, 1, 1]
    folds = grouped_folds(samples, 3)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(10))
    for train, test in folds:
        assert {samples[row] for row in train}.isdisjoint(samples[row] for row in test)


def test_forward_folds_never_train_on_the_future():
    times = np.random.default_rng(0).integers(0, 20, 100)
    folds = forward_folds(times, np.arange(100))
    assert len(folds) == 4
    assert all(times[train].max() < times[test].min() for train, test in folds)


def test_kennard_stone_takes_the_ends_and_then_the_middle():
    assert kennard_stone(np.array([[0.0], [1], [5], [9], [10]]), 3).tolist() == [0, 4, 2]
