# ruff: noqa: E402 (the imports need torch)
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from tests.support.needs import need_module

need_module("timm")

import torch

from edge.core.errors import InputError
from edge.core.reading import Micrograph
from quantize.data.metrics import beats_chance
from quantize.export.graph import run_graph
from quantize.export.network_micrographs import graphs_of
from quantize.micrographs import augment, distributions, training
from quantize.micrographs.architectures import COMPACT, STOCK
from quantize.micrographs.dataset import Field, gather
from quantize.micrographs.judging import Answers, groups_beat_chance
from quantize.micrographs.loss import gini_loss
from quantize.micrographs.networks import build_network
from quantize.micrographs.recipe import Recipe
from quantize.micrographs.study import fit_taught, random_splits, run_study
from quantize.upkeep import explain


def field(group, *labels, number=0, side=96, blur=1.0):
    rng = np.random.default_rng([group, number, len("".join(labels))])
    pixels = cv2.GaussianBlur(rng.integers(40, 220, (side, side, 3), np.uint8), (0, 0), blur)
    sample = f"{group}{labels}"
    return Field(f"{sample}{number}", Micrograph(pixels, None), sample, str(group), labels)


def paired(groups):
    return [field(g, spun, "ab"[g % 2]) for g in range(groups) for spun in ("no", "yes")]


def gathered(fields):
    return gather(fields, ["spun", "herd"], 0.27)


@pytest.fixture(scope="module")
def small():
    return gathered(paired(4))


def fit(data, folder, validation=None, **choices):
    on_progress = choices.pop("on_progress", lambda *_: None)
    recipe = Recipe(**{"epoch_crops": 8, **choices}).settled(data.spec.side_px, len(data.fields))
    return fit_taught(data, recipe, np.arange(len(data.fields)), validation, folder, on_progress)


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


@pytest.mark.parametrize("arch", [COMPACT, *STOCK])
def test_every_architecture_trains_a_step_and_exports(arch, small, tmp_path, monkeypatch):
    monkeypatch.setattr(training.torch, "save", lambda *_: None)  # half a gigabyte for some
    done = fit(small, tmp_path, arch=arch, max_epochs=1, epoch_crops=2)
    assert done.losses[0] > 0
    assert done.network.power_set == (arch in ("maxvit", "coatnet"))
    rows = small.prepared(range(2))
    exact, rounded = (run_graph(graph, rows) for graph in graphs_of(done.network, rows))
    expected = training.predict(done.network, small, np.arange(2))
    np.testing.assert_allclose(exact[:, :4], expected[:, :4], rtol=1e-2, atol=1e-2)
    assert rounded.shape == (2, 5)
    assert np.isfinite(rounded).all()


def test_an_interrupted_run_goes_on_to_the_same_network(small, tmp_path):
    def interrupt(_, stage):
        if stage == "epoch 3":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(small, tmp_path / "cut", max_epochs=4, on_progress=interrupt)
    stages = []
    resumed = fit(small, tmp_path / "cut", max_epochs=4, on_progress=lambda _, s: stages.append(s))
    assert stages == ["epoch 3", "epoch 4"]
    assert same_weights(resumed.network, fit(small, tmp_path / "whole", max_epochs=4).network)


def test_epochs_double_every_four_and_stop_four_after_the_best(small, tmp_path, monkeypatch):
    assert [Recipe(epoch_crops=6400).steps(epoch) for epoch in (0, 1, 4, 8)] == [100, 119, 200, 400]
    scores = iter([0.5, 0.9, 0.8, 0.7, 0.8, 0.6, 1.0])
    monkeypatch.setattr(training, "_score", lambda *_: next(scores))
    done = fit(small, tmp_path, np.arange(0), max_epochs=20)
    assert (done.epochs, len(done.scores)) == (2, 6)
    assert same_weights(done.network, fit(small, tmp_path, max_epochs=2).network)


def test_a_teacher_changes_what_the_compact_network_learns(small, tmp_path):
    taught = fit(small, tmp_path, teacher="mobilenetv3-small", max_epochs=1)
    alone = fit(small, tmp_path, max_epochs=1)
    assert taught.losses[0] > alone.losses[0]
    assert not same_weights(taught.network, alone.network)


def test_the_gini_loss_is_cross_entropy_when_labelled_and_entropy_when_not():
    logits = torch.tensor([[0.8, 0.2]]).log().repeat(2, 1)
    loss = gini_loss(logits, torch.tensor([[0.0, 1.0], [0.5, 0.5]]))
    assert loss.tolist() == pytest.approx([-np.log(0.2), -0.8 * np.log(0.8) - 0.2 * np.log(0.2)])


def test_power_set_labels_and_their_marginals():
    network = build_network(COMPACT, [2, 3], 96, power_set=True)
    (targets,) = network.head_targets(torch.tensor([[1, 2], [-1, 0]]))
    assert targets.tolist() == [[0, 0, 0, 0, 0, 1], [0.5, 0, 0, 0.5, 0, 0]]
    network.head.bias.data = torch.tensor([0.1, 0.1, 0.1, 0.1, 0.2, 0.4]).log()
    marginals = network.outputs(torch.zeros(1, network.head.in_features))[0, :5].exp()
    assert marginals.tolist() == pytest.approx([0.3, 0.7, 0.2, 0.3, 0.5])


def test_unpaired_blurred_and_tiny_pictures_are_left_out_by_name():
    odd = [
        field(20, "no", "a"),
        field(1, "no", "b", number=1, blur=2.5),
        field(21, "", "", side=40),
    ]
    data = gathered([*paired(10), *odd, field(22, "", "")])
    reasons = [data.left_out[each.name] for each in odd]
    for word, reason in zip(["Unpaired", "out of focus", "pixels across"], reasons, strict=True):
        assert word in reason
    assert len(data.fields) == 21
    assert data.labels[-1].tolist() == [-1, -1]


def test_a_rare_smooth_class_is_not_taken_for_blur():
    smooth = [field(group, "yes", blur=2.5) for group in range(6)]
    data = gather([*(field(group, "no") for group in range(6, 80)), *smooth], ["spun"], 0.27)
    assert not data.left_out


def test_small_pictures_train_the_compact_network_only(tmp_path):
    data = gather([field(g, "ab"[g % 2], side=70) for g in range(4)], ["herd"], 0.27)
    network = fit(data, tmp_path, max_epochs=1).network
    assert np.isfinite(training.predict(network, data, np.arange(4))).all()
    with pytest.raises(InputError, match="leave out --arch"):
        fit(data, tmp_path, arch="inception-v3")


def test_splits_keep_groups_whole_and_test_each_once():
    data = gathered([*paired(12), field(3, "", ""), field(30, "", "")])
    splits = list(islice(random_splits(data, 0), 6))
    for split in splits:
        train, validation, test = (set(data.groups[rows]) for rows in split)
        assert (len(train), len(validation), len(test), len(train | validation | test)) == (
            9,
            2,
            2,
            13,
        )
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(24))


@pytest.mark.parametrize(("classes", "groups"), [("ab", 4), ("ab", 5), ("abc", 6), ("abc", 8)])
def test_a_few_groups_of_one_class_each_always_train_every_class(classes, groups):
    data = gather([field(g, classes[g % len(classes)]) for g in range(groups)], ["herd"], 0.27)
    assert not data.left_out
    for train, validation, test in islice(random_splits(data, 0), 6):
        assert len(set(data.labels[train, 0])) == len(classes)
        assert validation is None or len(set(data.labels[validation, 0])) > 1
        assert not set(train) & set(test)


def test_two_paired_groups_test_each_other():
    data = gather([field(g, spun) for g in (0, 1) for spun in ("no", "yes")], ["spun"], 0.27)
    splits = list(islice(random_splits(data, 0), 2))
    assert sorted((*s.train, s.validation, *s.test) for s in splits) == [
        (0, 1, None, 2, 3),
        (2, 3, None, 0, 1),
    ]


def test_a_class_that_is_one_group_is_refused_before_training():
    data = gather([field(0, "a"), field(1, "a"), field(2, "b")], ["herd"], 0.27)
    with pytest.raises(InputError, match="herd cannot be tested"):
        next(random_splits(data, 0))


def test_dropping_unpaired_groups_never_loses_a_class():
    pairs = [field(group, spun) for group in range(6) for spun in ("no", "yes")]
    lone = field(6, "no")
    data = gather([*pairs, lone, field(7, "twice"), field(8, "twice")], ["spun"], 0.27)
    assert data.classes == [("no", "twice", "yes")]
    assert list(data.left_out) == [lone.name]


def test_a_copy_under_another_name_is_left_out():
    fields = paired(4)
    data = gathered([*fields, replace(fields[0], name="copy", sample="9", group="9")])
    assert data.left_out == {"copy": f"It is a copy of {fields[0].name}."}


@pytest.mark.parametrize(
    ("right", "skill"),
    [
        ([20, 20, 20, 0], False),
        ([20, 20, 20, 20, 20, 20, 0, 0], False),
        ([20, 18, 15, 19], True),
        ([16, 15, 17, 14, 18, 15, 16, 9], True),
    ],
)
def test_luck_with_a_few_cows_is_not_skill_on_their_many_pictures(right, skill):
    cows = np.repeat(np.arange(len(right)), 20)
    truth = cows % 2
    called = np.where(np.concatenate([np.arange(20) < n for n in right]), truth, 1 - truth)
    assert beats_chance(truth, called)
    assert groups_beat_chance(truth, called, cows) == skill


def test_a_class_lost_to_bad_pictures_says_why():
    with pytest.raises(InputError, match=r"two classes.*pixels across"):
        gather([field(0, "no"), field(1, "yes", side=40)], ["spun"], 0.27)


def test_a_target_that_no_split_tests_is_refused_before_training(tmp_path):
    # Groups are dealt out in the order of their labels, so the first split tests no herd.
    fields = [field(group, "a", "") for group in range(8)]
    fields += [field(group, "b", "ab"[group % 2]) for group in range(8, 12)]
    with pytest.raises(InputError, match="no split would test herd"):
        run_study(gathered(fields), Recipe(repeats=1), tmp_path)


def test_drawing_is_even_over_classes_and_samples():
    common = [field(group, "no", number=n) for group, n in [(0, 0), (0, 1), (0, 2), (1, 0)]]
    data = gather([*common, field(2, "yes"), *(field(g, "") for g in range(3, 8))], ["spun"], 0.27)
    odds = training.balanced_odds(data, np.arange(10))
    assert odds == pytest.approx([1 / 16] * 3 + [3 / 16, 3 / 8] + [1 / 20] * 5)


def test_five_fields_are_judged_together():
    logits = np.c_[np.zeros(13), [-1, -1, 9, -1, -1, -2, 3, 3, 3, 3, 3, 9, -2]]
    slides = np.array([7] * 5 + [2] + [7] * 6 + [2])
    sets = Answers(logits, (slides == 7).astype(int), slides).in_sets(5)
    assert (sets.logits[:, 1].tolist(), sets.slides.tolist()) == ([1, -2, 3], [7, 2, 7])
    assert sets.har() == 1


def test_the_augmentations_do_what_they_say():
    square = np.arange(9, dtype=np.uint8).reshape(3, 3)
    assert len({augment.symmetry(square, number).tobytes() for number in range(8)}) == 8
    assert augment.gray_weights(5000, 0) == pytest.approx([0.114, 0.587, 0.299])
    assert augment.gray_weights(5000, 0.3).sum() == pytest.approx(1)
    warm, cold = (augment.gray_weights(kelvin, 0) for kelvin in (3000, 9000))
    assert warm[2] / warm[0] > 2 * cold[2] / cold[0]
    dot = np.zeros((64, 64, 3), np.uint8)
    dot[0, 40] = 255
    assert augment.chromatic_aberration(dot, (0, 0), 0.05)[0].argmax(axis=0).tolist() == [
        42,
        40,
        38,
    ]
    shadow = 128 - augment.dusted(
        np.full((192, 192), 128, np.uint8), np.random.default_rng(1)
    ).astype(int)
    assert shadow.min() == 0 < shadow.max()
    assert np.abs(np.diff(shadow)).max() <= 1


def test_the_baselines_find_a_difference_in_size_and_only_that():
    data, rng = gathered(paired(12)), np.random.default_rng(0)
    histograms = rng.poisson(40, (24, 20)) + 200 * np.eye(20)[np.where(data.labels[:, 0], 5, 15)]
    counts = np.c_[histograms[:, :13].sum(1), histograms[:, 13:].sum(1)]
    sizes = distributions.Sizes(histograms, counts, np.ones((24, 8)))
    folds = [(np.arange(12), np.arange(12, 24))]
    spun, herd = (distributions.baseline_figures(data, sizes, target, folds) for target in (0, 1))
    assert min(spun.values()) > 0.9
    assert max(herd.values()) < 0.76
    one_sd_each = distributions.overlap_har(np.array([-1, 0, 1, 1, 2, 3.0]), np.repeat([0, 1], 3))
    assert one_sd_each == pytest.approx(0.8413, abs=1e-4)


def test_explanations_find_what_a_known_model_looks_at():
    wave = torch.cos(torch.arange(96) * 2 * torch.pi / 6)
    levels = np.full((96, 192), 128, np.uint8)
    levels[:, 96:] += (20 * (1 + wave.numpy())).astype(np.uint8)

    def stripes(window):
        return ((window - 128) * wave).mean((1, 2))

    activation = explain.activation_map(lambda w: w.std((1, 2)), levels, 96)
    assert activation[48, 0] == 0
    assert activation[48, -1] > 10
    gradient = explain.gradient_map(stripes, levels, 96)
    assert gradient[0, 0] > 0 > gradient[0, 3]
    gradient[::8] += 10 * gradient.max()  # the marks of a stride
    assert explain.radial_power(gradient[:, :96]).argmax() + 1 == 96 / 6
    dotted = np.full((96, 96), 128, np.uint8)
    dotted[40, 40] = 100
    sums, weights = explain.point_sums(dotted, (dotted < 128) * -1.0)
    assert (sums[0, :, 15, 15] / weights[0]).tolist() == pytest.approx([-1, -28], rel=1e-3)
