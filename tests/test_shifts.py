"""Adaptation away from the envelope: it helps, or it leaves the model alone, and says which."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.metrics import balanced_accuracy_score

import skfd
from benchmarks.tables import make_task
from skfd import MOTLClassifier, WDAClassifier
from skfd.adaptation import find_common_shift
from skfd.adaptation._mixture import ClassMixture
from skfd.datasets import fetch_hit_sm
from skfd.utils import column_scales
from tests.helpers import blobs, needs_data

X, y = blobs()
NUMBERS = np.unique(y, return_inverse=True)[1]


def test_the_mixture_equals_scipys_density_and_has_its_gradients():
    rng = np.random.default_rng(0)
    model, points, mix = (
        ClassMixture(X, NUMBERS),
        rng.normal(size=(4, 6)),
        np.array([0.5, 0.3, 0.2]),
    )
    covariances = model.axes * (model.variances[:, None] + 0.3) @ model.axes.swapaxes(1, 2)
    parts = [
        multivariate_normal(m, c).pdf(points) for m, c in zip(model.means, covariances, strict=True)
    ]
    found = model.explain(points, np.log(mix), 0.3)
    assert_allclose(found.log_likelihoods, np.log(mix @ parts) + 3 * np.log(2 * np.pi))

    def mean(flat):
        return model.explain(flat[1:].reshape(4, 6), np.log(mix), flat[0]).log_likelihoods.mean()

    slopes = approx_fprime(np.r_[0.3, points.ravel()], mean)
    assert_allclose(np.r_[found.by_noise, found.by_point.ravel()], slopes, atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_an_offset_and_a_gain_are_recovered_whatever_the_mix_and_units(seed):
    rng = np.random.default_rng(seed)
    counts, gain, units = rng.integers(60, 130, 3), rng.uniform(0.4, 2), 10 ** rng.uniform(-3, 3, 6)
    offset = rng.normal(0, 4, 6)
    target = gain * blobs(counts, seed=seed + 1)[0] + offset
    shift = find_common_shift(X * units, NUMBERS, target * units, 3)
    assert shift.kind == "offset and gain" and shift.gain == pytest.approx(gain, rel=0.1)
    assert_allclose(shift.offset / units, offset, atol=0.6 * gain)
    assert_allclose(shift.mix, counts[[1, 0, 2]] / counts.sum(), atol=0.01)


@pytest.mark.parametrize("counts", [(100, 100, 100), (280, 10, 10), (0, 200, 0)])
def test_another_mix_is_no_shift(counts):
    source, labels = blobs((300, 300, 300))
    numbers = np.unique(labels, return_inverse=True)[1]
    assert find_common_shift(source, numbers, blobs(counts, seed=1)[0], 3).kind == "none"


def test_the_units_of_columns():
    rng = np.random.default_rng(0)
    table = np.c_[rng.normal(0, 1e-3, 1000), np.arange(1000) < 2, np.full(1000, 7.0)]
    smooth, rare, constant = column_scales(table)
    assert smooth == pytest.approx(table[:, 0].std()) and rare > 1 and constant > 1e20


@pytest.mark.parametrize("kind", [WDAClassifier, MOTLClassifier])
def test_noise_in_nearly_constant_columns_does_no_harm(kind):
    digits, labels = load_digits(return_X_y=True)
    noisy = digits[1::2] + np.random.default_rng(0).normal(0, 2, (898, 64))
    for target in None, noisy:
        model = kind(random_state=0).fit(digits[::2], labels[::2], X_target=target)
        assert model.score(noisy, labels[1::2]) > 0.92


@pytest.mark.parametrize(
    ("task", "mix", "shift", "least"),
    [
        ("conditional shift, binary", "given", "offset and gain", 0.9),
        ("conditional shift, multiclass", "skewed", "offset and gain", 0.85),
        ("moons, 30°", "skewed", "linear map", 0.97),
        ("digits, gain", "one class", "offset and gain", 0.95),
        ("target shift, multiclass", "given", "none", 0.95),
    ],
)
def test_large_shifts_are_found_and_the_search_sees_it(task, mix, shift, least):
    source, labels, target, truth = make_task(task, mix, seed=8)
    grid = {"alignment_weight": [0, "auto"]}
    search = skfd.GridSearchCV(WDAClassifier(random_state=0), grid).fit(source, labels, target)
    model = WDAClassifier(random_state=0).fit(source, labels, target)
    for fitted in model, search:
        assert (
            np.mean([np.mean(fitted.predict(target[truth == c]) == c) for c in set(truth)]) > least
        )
    assert model.adaptation_["shift"] == shift
    shares = [np.mean(truth == label) for label in model.classes_]
    assert_allclose(model.target_proportions_, shares, atol=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_map_does_not_spread_one_class_over_many(seed):
    source, labels, target, _ = make_task("digits, 20°", "one class", seed)
    assert (
        np.mean(WDAClassifier(random_state=0).fit(source, labels, target).predict(target) == 0)
        > 0.8
    )


def test_where_nothing_explains_the_target_the_model_is_the_source_only_one():
    moons, labels = make_moons(400, noise=0.1, random_state=0)
    target = np.random.default_rng(0).uniform(-3, 3, (300, 2)) ** 3 / 5
    model, plain = (WDAClassifier(random_state=0).fit(moons, labels, T) for T in (target, None))
    assert_array_equal(model.predict_proba(target), plain.predict_proba(target))
    assert not model.adaptation_["aligned"] and not model.adaptation_["mix_trusted"]
    assert "cannot be trusted" in model.adaptation_["summary"] and plain.adaptation_ is None


@pytest.mark.parametrize("shape", [(6,), (1, 6)])
def test_two_faulty_rows_among_thousands_are_not_explained_away(shape):
    target, truth = blobs((4000, 2, 0), shift=0.7, seed=1)
    source, target = X.reshape(-1, *shape), target.reshape(-1, *shape)
    assert_array_equal(
        WDAClassifier(random_state=0).fit(source, y, target).predict(target[-2:]), truth[-2:]
    )


@pytest.mark.parametrize("seed", range(3))
def test_one_distant_cluster_keeps_its_name_and_is_not_trusted(seed):
    target, truth = blobs((200, 0, 0), shift=np.array([0, 0, 0, 9, 0, 0]), seed=seed + 1)
    model = WDAClassifier(random_state=0).fit(X, y, target)
    plain = WDAClassifier(random_state=0).fit(X, y)
    assert model.score(target, truth) >= plain.score(target, truth) - 0.02
    assert not model.adaptation_["mix_trusted"]


def test_the_distance_grows_with_the_shift():
    wine, labels = load_wine(return_X_y=True)
    source, target = (wine[::2], labels[::2]), wine[1::2]
    near, far = (
        WDAClassifier(max_epochs=2)
        .fit(*source, target + k * wine.std(axis=0))
        .adaptation_["distance"]
        for k in (0, 3)
    )
    assert near < 1 and far > 3


@pytest.mark.parametrize("seed", [7, 20, 21, 22])  # with 7, two mixes fit equally well
def test_a_wrong_mix_is_not_called_trusted(seed):
    source, labels, target, truth = make_task("conditional shift, binary", "given", seed)
    model = WDAClassifier(max_epochs=10, random_state=0).fit(source, labels, target)
    error = abs(model.target_proportions_[0] - np.mean(truth == 0))
    assert error < 0.1 or not model.adaptation_["mix_trusted"]


@needs_data
def test_a_mostly_healthy_machine_at_another_speed():
    def images(rpm):
        recordings = fetch_hit_sm(rig="mfs", rpm=rpm, download_if_missing=False)
        windows, _ = skfd.make_windows(recordings, duration=0.5, hop=0.08, fs=12_000)
        names = np.array([name.split("_")[0] for name in windows["name"]])
        return skfd.STFTTransformer().fit_transform(windows), names

    (source, labels), (target, truth) = images(1200), images(600)
    healthy = np.char.startswith(truth, "N")
    few = healthy | (np.arange(len(truth)) % 11 == 0)
    plain, on_healthy, on_few = (
        WDAClassifier(random_state=0).fit(source, labels, given).predict(target)
        for given in (None, target[healthy], target[few])
    )
    stated = WDAClassifier(target_proportions={truth[healthy][0]: 1}, random_state=0)
    on_stated = stated.fit(source, labels, target[healthy]).predict(target)
    missed = [np.char.startswith(p[~healthy], "N").mean() for p in (plain, on_healthy, on_stated)]
    assert max(missed[1:]) <= missed[0] + 0.02
    assert balanced_accuracy_score(truth, on_few) > 0.85
