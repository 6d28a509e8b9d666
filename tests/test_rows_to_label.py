import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC

import skfd
from skfd import make_pipeline, rows_to_label
from tests.helpers import blobs, simulated

X, y = blobs()


def test_each_cluster_gives_its_middle_row_and_the_largest_comes_first():
    rng = np.random.default_rng(0)
    centres, sizes = np.array([[0, 0], [9, 0], [0, 9]]), [3, 100, 20]
    offsets = [rng.normal(scale=0.3, size=(size, 2)) for size in sizes]
    # Each cluster is symmetric about its first row.
    target = np.vstack([c + np.r_[[[0, 0]], o, -o] for c, o in zip(centres, offsets, strict=True)])
    assert_array_equal(target[rows_to_label(SVC(), target, 3)], centres[[1, 2, 0]])


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("n", [1, 7, 120, 180])
def test_the_choice_does_not_depend_on_the_order(container, n):
    model = make_pipeline(GaussianRandomProjection(4), StandardScaler(), SVC())
    order = np.random.default_rng(0).permutation(len(X))
    chosen = rows_to_label(model, container(X), n)
    assert len(set(chosen)) == n
    assert_array_equal(order[rows_to_label(model, container(X[order]), n)], chosen)


def test_the_rows_are_compared_after_the_transformers():
    rng = np.random.default_rng(0)
    rare = np.arange(200) < 4
    target = np.c_[rare + rng.normal(scale=0.01, size=200), rng.choice([-9, 9], (200, 1)) * X[0]]
    model = make_pipeline(FunctionTransformer(lambda X: X[:, :1]), SVC())
    assert rare[rows_to_label(model, target, 2)].tolist() == [False, True]
    assert not rare[rows_to_label(SVC(), target, 2)].any()


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(skfd.EnvelopeTransformer(flatten=True), SVC()),
        lambda: skfd.GridSearchCV(make_pipeline(skfd.EnvelopeTransformer(flatten=True), SVC()), {}),
        lambda: skfd.BearingDiagnoser(max_epochs=1),
        lambda: skfd.WDAClassifier(max_epochs=1),
    ],
)
def test_any_model_finds_every_class_of_windows_and_is_left_alone(make, fitted):
    W, labels = simulated(0)
    model = make().fit(W, labels) if fitted else make()
    before = pickle.dumps(model)
    chosen = rows_to_label(model, W, 6)
    assert pickle.dumps(model) == before
    assert set(labels[chosen]) == set(labels)
    assert_array_equal(len(W) - 1 - rows_to_label(model, W[::-1], 6), chosen)


def test_repeated_rows_come_last():
    target = np.repeat([[0.0, 1], [5, 2]], [6, 3], axis=0)
    chosen = rows_to_label(SVC(), target, 5)
    assert len(set(chosen)) == 5 and target[chosen[:2], 0].tolist() == [0, 5]
    assert sorted(rows_to_label(SVC(), np.ones((3, 2)), 3)) == [0, 1, 2]
    assert rows_to_label(SVC(), X[:1], 1).tolist() == [0]


@pytest.mark.parametrize("n", [0, -1, 181, 2.5, True, None, "3"])
def test_a_bad_count_is_refused(n):
    with pytest.raises(ValueError, match="rows to label, must be .* at most 180"):
        rows_to_label(SVC(), X, n)


def test_other_bad_input_is_refused():
    with pytest.raises(ValueError, match="on the source first"):
        rows_to_label(make_pipeline(SelectKBest(k=2), SVC()), X, 3)
    with pytest.raises(ValueError, match="X_target contains NaN"):
        rows_to_label(SVC(), X * np.nan, 3)
    with pytest.raises(ValueError, match="X_target must hold"):
        rows_to_label(SVC(), X[:0], 1)
    with pytest.raises(TypeError, match="model must be"):
        rows_to_label(X, SVC(), 3)
