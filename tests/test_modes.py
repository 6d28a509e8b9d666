"""Classes with several modes, several sources, target labels, and faults that the source lacks."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import skfd
from benchmarks import real_transfer
from skfd import MOTLClassifier, WDAClassifier
from skfd.modes._clusters import find_modes
from skfd.modes._transport import _FRESH, _log_total
from tests.helpers import blobs, needs_data

NAMES = np.array(["normal", "inner", "outer", "ball"])
CENTRES = np.random.default_rng(0).normal(0, 1, (4, 1, 2, 20))
CENTRES = CENTRES + np.random.default_rng(1).normal(0, 0.7, (4, 2, 2, 20))  # at two loads


def machine(seed, classes=(0, 1, 2, 3), offset=1.5, rows=20):
    """Return spectra of these classes at two loads, from a sensor with an offset of its own."""
    rng = np.random.default_rng(seed)
    centres = CENTRES[list(classes)].reshape(-1, 2, 20) + rng.normal(0, offset, (2, 20))
    X = centres.repeat(rows, axis=0)
    return X + rng.normal(0, 0.25, X.shape), NAMES[list(classes)].repeat(2 * rows)


X, y = machine(0, offset=0)


def wda(**settings):
    return WDAClassifier(random_state=0, **settings)


@pytest.mark.parametrize("n_values", [2, 6, 200])
@pytest.mark.parametrize("seed", range(3))
def test_modes_are_the_clusters_whatever_their_sizes(seed, n_values):
    rng = np.random.default_rng(seed)
    truth = np.arange(3).repeat([150, 40, 6])
    points = 30 * np.array([0, 1, -1])[truth, None] + rng.normal(size=(len(truth), n_values))
    assert adjusted_rand_score(truth, find_modes(points[:, None], None)) > 0.9


@pytest.mark.parametrize(("n_target", "n_source"), [(1, 3), (3, 2), (4, 4)])
def test_the_priors_total_equals_a_sum_over_every_plan(n_target, n_source):
    plans = product(range(n_source), repeat=n_target)
    total = sum(np.exp(_FRESH * len(set(plan))) for plan in plans)
    assert _log_total(n_target, n_source) == pytest.approx(np.log(total))


@pytest.mark.parametrize("classes", [(0, 1, 2, 3), (0, 2), (0,)])
def test_a_second_load_is_no_fault(classes):
    target, truth = machine(1, classes)
    model = wda().fit(X, y, target)
    assert model.score(target, truth) == 1
    assert_allclose(model.target_proportions_, [np.mean(truth == c) for c in model.classes_])


def test_a_second_source_does_not_switch_adaptation_off():
    other, target = machine(2, offset=4)[0], machine(1)[0]
    domains = np.repeat(["a", "b"], len(X))
    model = wda().fit(np.r_[X, other], np.r_[y, y], target, source_domains=domains)
    assert model.adaptation_["aligned"] and model.score(target, y) == 1
    with pytest.raises(ValueError, match="source_domains has shape"):
        model.fit(X, y, target, source_domains=domains)


def test_two_equal_namings_share_the_probability_until_a_label_settles_it():
    rng = np.random.default_rng(0)
    names = np.repeat(["left", "right"], 60)
    source, target = rng.normal(0, 0.1, (2, 120, 1, 30))
    source[:, 0, 0] += np.where(names == "left", -3, 3)
    target[:, 0, 1] += np.where(names == "left", -3, 3)  # at right angles to the source's classes
    model = wda().fit(source, names, target)
    assert model.predict_proba(target).max() < 0.75
    assert model.adaptation_["doubt"] > 0.25 and not model.adaptation_["mix_trusted"]
    for truth in names, names[::-1]:
        model.fit(source, names, target, np.where(np.arange(120) == 0, truth, None))
        assert_array_equal(model.predict(target), truth)
        assert model.adaptation_["doubt"] < 0.01 and model.adaptation_["mix_trusted"]


def test_healthy_labels_alone_carry_the_faults_over():
    target, truth = machine(1, offset=6)
    healthy = truth == "normal"
    assert wda().fit(X, y).score(target, truth) < 0.95
    assert wda().fit(X, y, target[healthy], truth[healthy]).score(target, truth) > 0.99
    with pytest.raises(ValueError, match="y_target holds .'cage'.*MOTLClassifier"):
        wda().fit(X, y, target[:2], ["cage", None])


@pytest.mark.parametrize("method", [WDAClassifier, MOTLClassifier])
def test_a_fault_that_the_source_lacks_scores_low(method, tmp_path):
    (target, truth), known = machine(1), y != "ball"
    model = method(random_state=0).fit(X[known], y[known], target)
    scores = model.score_samples(target)
    assert roc_auc_score(truth == "ball", -scores) == 1
    assert abs(np.median(scores[truth != "ball"])) < 0.3
    skfd.save(model, tmp_path / "model")
    assert_array_equal(skfd.load(tmp_path / "model").score_samples(target), scores)


def test_such_a_fault_is_neither_aligned_nor_named_surely():
    (target, truth), known = machine(1), y != "ball"
    model = wda().fit(X[known], y[known], target)
    sure = model.predict_proba(target).max(axis=1) > 0.9
    assert_array_equal(sure, truth != "ball")
    assert model.adaptation_["unexplained"] == 0.25


def test_a_fit_that_does_not_align_says_so_and_can_be_made_to():
    source, labels = blobs()
    target = blobs((200, 0, 0), shift=np.array([0, 0, 0, 9, 0, 0]), seed=1)[0]
    with pytest.warns(UserWarning, match="did not align"):
        model = wda().fit(source, labels, target)
    assert not model.history_[-1].get("alignment_loss")
    model = wda(always_align=True).fit(source, labels, target)
    assert model.adaptation_["aligned"] and model.history_[-1]["alignment_loss"] > 0


@pytest.mark.parametrize("side", [np.less, np.less_equal, np.greater])
def test_another_part_of_a_population_is_not_a_linear_map(side):
    table, labels = load_breast_cancer(return_X_y=True)
    rows, table = side(table[:, 0], np.median(table[:, 0])), table[:, 1:]
    plain, model = (wda().fit(table[rows], labels[rows], given) for given in (None, table[~rows]))
    assert model.adaptation_["shift"] != "linear map"
    assert (
        model.score(table[~rows], labels[~rows]) >= plain.score(table[~rows], labels[~rows]) - 0.02
    )


@needs_data
@pytest.mark.parametrize("task", ["600 → 1800 rpm", "DE and BA → FE"])
def test_real_speeds_and_sensors(task):
    case = real_transfer.Case(task, seed=0)
    assert case.adapted.score(case.X_test, case.y_test) > 0.9
