"""VC-SVM, and fat classes against their labels."""

import numpy as np
import pytest
from sklearn.svm import SVC

from edge.sim.milk import milking, random_cow
from quantize.export.graph import GraphBuilder, run_graph
from quantize.export.vc_svm import vc_svm_nodes
from quantize.spectra.vc_svm import cluster_variables, fit_vc_svm
from tests.support.command import lactoscreen, objects
from tests.support.shop import packs, scanned


def test_columns_that_follow_one_cause_fall_into_one_cluster():
    rng = np.random.default_rng(0)
    cause = rng.permutation(np.repeat(range(4), [3, 5, 8, 12]))
    rows = rng.normal(size=(300, 4))[:, cause] * rng.choice([-1, 1], len(cause))
    rows += rng.normal(0, 0.2, rows.shape)
    loadings, explained = cluster_variables((rows - rows.mean(axis=0)) / rows.std(axis=0), 4)
    assert sorted(tuple(set(cause[column != 0])) for column in loadings.T) == [
        (0,),
        (1,),
        (2,),
        (3,),
    ]
    assert 0.95 < explained < 1


@pytest.mark.parametrize(("kernel", "classes"), [("linear", 2), ("linear", 3), ("rbf", 2)])
def test_the_search_picks_the_kernel_and_the_graph_votes_as_libsvm_does(kernel, classes):
    rng = np.random.default_rng(0)
    place = np.arange(60) % 3
    labels = place % 2 if kernel == "rbf" else np.minimum(place, classes - 1)
    axis = np.linspace(0, 6, 40)
    values = 50 * axis + (place + rng.normal(0, 0.05, 60))[:, None] * np.sin(axis)
    values += rng.normal(0, 0.01, values.shape)
    model = fit_vc_svm(values, labels, np.arange(60))
    assert model.summary["kernel"] == kernel

    scores = model.components.predict(values)
    svm = SVC(kernel=kernel, C=model.summary["C"], gamma=model.gamma).fit(scores, labels)
    graph = GraphBuilder((40,))
    logits = run_graph(graph.finish(vc_svm_nodes(graph, model)), values)
    assert np.allclose(logits, model.logits(values), atol=0.02)
    assert logits.argmax(axis=1).tolist() == svm.predict(scores).tolist() == labels.tolist()


@pytest.mark.parametrize("method", ["vc-svm", "auto"])
def test_new_packs_get_their_class_and_a_false_label_is_held(method, tmp_path):
    rng = np.random.default_rng(5)
    table, bundle = tmp_path / "packs.csv", tmp_path / "packs.bundle"
    packs(rng, averaged=4).to_csv(table, index=False)
    options = ["--signal", "reflectance", "--simulated", "--method", method, "--out", bundle]
    lactoscreen("train", "spectra", table, "--target", "fat_class", *options)
    new = packs(rng, averaged=4)
    new.to_csv(table, index=False)
    records = objects("screen", table, "--model", bundle, "--simulated", "--rules", "eu-whole")
    called = np.array([record["findings"]["fat_class"]["value"] for record in records])
    verdicts = np.array([record["verdict"] for record in records])
    assert np.mean(called == new["fat_class"]) >= 0.94
    assert np.mean(verdicts[new["fat_class"] == "whole"] == "pass") >= 0.9
    assert set(verdicts[new["fat_class"] != "whole"]) <= {"refer", "fail"}

    between = [({}, milking(random_cow(rng), rng).packed(fat)) for fat in np.linspace(2.2, 2.9, 20)]
    scanned(between, rng, averaged=4).to_csv(table, index=False)
    records = objects("screen", table, "--model", bundle, "--simulated", "--rules", "eu-whole")
    assert {record["verdict"] for record in records} == {"refer"}
