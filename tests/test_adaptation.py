import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification, make_moons

from skfd import (
    CORALClassifier,
    DANNClassifier,
    DCTLNClassifier,
    DDCClassifier,
    EnvelopeTransformer,
    STFTTransformer,
    WDAClassifier,
    make_pipeline,
    make_windows,
    presets,
)
from skfd.datasets import fetch_hit_sm, fetch_uestc, simulate_recordings
from tests.helpers import QUICK, blobs, needs_data, simulated

METHODS = pytest.mark.parametrize(
    "method", [WDAClassifier, DDCClassifier, CORALClassifier, DANNClassifier, DCTLNClassifier]
)
X, y = blobs()
SHIFT = np.array([6, 0, 0, 3, 0, 0])  # towards "normal": the source model misses faults


@METHODS
def test_adaptation_finds_faults_that_the_source_model_misses(method):
    target, truth = blobs(shift=SHIFT, seed=1)
    assert method(random_state=0).fit(X, y).score(target, truth) < 0.85
    assert method(random_state=0).fit(X, y, X_target=target).score(target, truth) > 0.97


@METHODS
def test_a_healthy_target_raises_no_false_alarms_and_faults_are_still_found(method):
    healthy, _ = blobs((200, 0, 0), shift=0.5, seed=1)
    model = method(random_state=0).fit(X, y, X_target=healthy)
    assert np.mean(model.predict(healthy) != "normal") < 0.01
    assert model.score(*blobs(shift=0.5, seed=2)) > 0.97


def test_assuming_the_sources_mix_does_raise_them():
    healthy, _ = blobs((200, 0, 0), seed=1)
    model = WDAClassifier(target_proportions="source", random_state=0).fit(X, y, X_target=healthy)
    assert np.mean(model.predict(healthy) != "normal") > 0.3


@pytest.mark.parametrize(
    "counts", [(160, 20, 20), (190, 5, 5), (100, 100, 0), (0, 0, 50), (1500, 300, 200)]
)
def test_the_mix_is_estimated(counts):
    model = WDAClassifier(random_state=0).fit(X, y, X_target=blobs(counts, shift=1, seed=1)[0])
    assert_allclose(
        model.target_proportions_[[1, 0, 2]], np.divide(counts, sum(counts)), atol=0.015
    )


def test_a_given_mix():
    target, truth = blobs((160, 40, 0), shift=SHIFT, seed=1)
    model = WDAClassifier(target_proportions={"normal": 4, "inner": 1}, random_state=0)
    assert model.fit(X, y, X_target=target).score(target, truth) > 0.97
    assert_allclose(model.target_proportions_, [0.2, 0.8, 0])
    with pytest.raises(ValueError, match="'ball'"):
        model.set_params(target_proportions={"ball": 1}).fit(X, y, X_target=target)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0, 0.1, 1])
@pytest.mark.parametrize("curved", [True, False])
def test_never_materially_worse_where_classes_are_not_clusters(curved, share, seed):
    A, b = make_moons(900, noise=0.1, random_state=seed)
    if not curved:
        A, b = make_classification(
            900, 12, n_informative=6, n_classes=3, class_sep=2.5, random_state=seed
        )
    target, truth = A[400:] + 0.1, b[400:]
    kept = (truth == 0) | (np.random.default_rng(seed).random(500) < share)
    scores = [
        WDAClassifier(random_state=0).fit(A[:400], b[:400], X_target=given).score(target, truth)
        for given in (None, target[kept])
    ]
    assert scores[1] > scores[0] - 0.03


@pytest.mark.parametrize(("n_source", "n_target"), [(3, 1), (6, 2), (180, 1), (3, 180)])
@pytest.mark.parametrize("mix", ["estimate", "source"])
def test_a_handful_of_rows(n_source, n_target, mix):
    rows = slice(None, None, 180 // n_source)
    model = WDAClassifier(target_proportions=mix, random_state=0).fit(
        X[rows], y[rows], X[:n_target]
    )
    assert model.score(X, y) > 0.5


def test_row_order_and_containers_change_nothing():
    order = np.random.default_rng(0).permutation(len(X))
    expected = WDAClassifier(**QUICK).fit(X, y, X_target=X + 1).predict_proba(X)
    table = pd.DataFrame(X, columns=list("abcdef"))
    model = WDAClassifier(**QUICK).fit(
        table.iloc[order], pd.Series(y[order]), X_target=table[::-1] + 1
    )
    assert_allclose(model.predict_proba(table), expected)
    with pytest.raises(ValueError, match="same order"):
        model.fit(table, y, X_target=table[list("fedcba")])


def test_a_weight_of_zero_is_the_source_only_model():
    found, expected = (
        WDAClassifier(alignment_weight=0, **QUICK).fit(X, y, T) for T in (X + 9, None)
    )
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


def test_an_unlabelled_source_row_names_its_recording():
    windows, labels = simulated(0)
    labels[7] = None
    with pytest.raises(ValueError, match="'normal-1'.*unlabelled.*X_target"):
        make_pipeline(EnvelopeTransformer(), WDAClassifier()).fit(windows, labels, X_target=windows)


def test_dctln_reads_raw_windows():
    windows, labels = simulated(0, severity=4)
    assert (
        DCTLNClassifier(**QUICK).fit(windows, labels, X_target=windows).score(windows, labels) > 0.9
    )


def test_the_wda_preset_takes_only_the_papers_windows():
    recordings = simulate_recordings(n_recordings=1, duration=2, random_state=0)
    windows, labels = make_windows(recordings, duration=0.438, fs=1000)
    model = presets.wda_paper(max_epochs=2, random_state=0).fit(windows, labels, X_target=windows)
    assert model[0].output_shape_ == (1, 63, 63)
    assert [epoch["lr"] for epoch in model[-1].history_] == pytest.approx([0.003, 0.003 * 0.98])
    for duration, fs in (0.5, 1000), (0.219, 2000):
        with pytest.raises(ValueError, match="fs=1000"):
            presets.wda_paper().fit(*make_windows(recordings, duration=duration, fs=fs))


@needs_data
def test_the_main_job_on_real_recordings():
    local = {"download_if_missing": False}
    source = make_windows(fetch_hit_sm(rig="mfs", **local), duration=0.5, fs=12_000)
    target, truth = make_windows(
        fetch_uestc(labels=["normal", "inner", "outer"], **local), duration=0.5, fs=12_000
    )
    model = make_pipeline(EnvelopeTransformer(), WDAClassifier(random_state=0))
    assert model.fit(*source, X_target=target).score(target, truth) > 0.98
    healthy = target[truth == "normal"]
    assert np.mean(model.fit(*source, X_target=healthy).predict(healthy) != "normal") < 0.01


@needs_data
def test_another_speed_on_real_recordings():
    (source, labels), (target, truth) = (
        make_windows(
            fetch_uestc(rpm=rpm, download_if_missing=False), duration=0.5, hop=0.2, fs=12_000
        )
        for rpm in (1400, 800)
    )
    model = make_pipeline(STFTTransformer(), WDAClassifier(random_state=0))
    assert model.fit(source, labels, X_target=target).score(target, truth) > 0.95
