import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy.stats import loguniform
from sklearn import model_selection as stock
from sklearn.callback import FitCallback, ProgressBar
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import get_scorer
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skfd import (
    BearingDiagnoser,
    EnvelopeTransformer,
    GridSearchCV,
    InstanceWeighter,
    MOTLClassifier,
    Pipeline,
    RandomizedSearchCV,
    RecordingKFold,
    WDAClassifier,
    make_windows,
    save,
)
from skfd.datasets import simulate_recordings
from tests.helpers import QUICK, blobs, simulated

X, y = blobs()
TARGET, TRUTH = blobs(shift=np.array([6, 0, 0, 3, 0, 0]), seed=1)


def pipeline(last=None, front=None):
    return Pipeline(
        [("front", front or StandardScaler()), ("last", last or WDAClassifier(**QUICK))]
    )


@pytest.mark.parametrize("seed", range(6))
def test_folds_partition_the_rows_and_never_leak(seed):
    rng = np.random.default_rng(seed)
    recordings = [
        recording
        for label, count in zip(
            ["normal", "inner", "outer"], [1, *rng.integers(1, 5, 2)], strict=True
        )
        for recording in simulate_recordings(
            labels=label, n_recordings=int(count), fs=1000, random_state=rng
        )
    ]
    W, labels = make_windows(recordings, duration=0.5, hop=0.1)
    order = rng.permutation(len(W))
    W, labels, tested = W[order], labels[order], []
    for train, test in RecordingKFold(3).split(W, labels):
        assert set(labels[train]) == set(labels)
        for shared in set(W["recording"][train]) & set(W["recording"][test]):
            a, b = (rows[W["recording"][rows] == shared] for rows in (train, test))
            assert len(set(W["recording"][labels == labels[a[0]]])) == 1
            assert np.abs(W["start"][a, None] - W["start"][b]).min() > 0.999  # a window and a gap
        tested += test.tolist()
    assert sorted(tested) == list(range(len(W)))


def test_without_a_target_the_results_equal_scikit_learns():
    grid = {
        "last__C": [1e-3, 1],
        "last__kernel": ["rbf", "linear"],
        "front__with_std": [True, False],
    }
    settings = {
        "cv": stock.KFold(3, shuffle=True, random_state=0),
        "scoring": ["accuracy", "f1_macro"],
        "refit": "f1_macro",
        "return_train_score": True,
    }
    ours, theirs = (
        kind(pipeline(SVC()), grid, **settings).fit(X, y)
        for kind in (GridSearchCV, stock.GridSearchCV)
    )
    found, expected = (
        pd.DataFrame(s.cv_results_).filter(regex="^(?!.*time)") for s in (ours, theirs)
    )
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_dtype=False)
    assert (ours.best_params_, ours.score(X, y)) == (theirs.best_params_, theirs.score(X, y))


@pytest.mark.parametrize("healthy", [False, True])
def test_the_default_score_picks_well_whatever_the_mix(healthy):
    target, truth = (TARGET[:60], TRUTH[:60]) if healthy else (TARGET, TRUTH)
    candidates = [
        DummyClassifier(strategy="constant", constant="inner"),
        SVC(kernel="linear"),
        WDAClassifier(target_proportions="source", random_state=0),
        WDAClassifier(lr=1e-7, **QUICK),
    ]
    search = GridSearchCV(pipeline(), {"last": candidates}).fit(X, y, X_target=target)
    assert search.best_index_ == (1 if healthy else 2)
    assert search.score(target, truth) > 0.97


class Spy(MOTLClassifier):
    seen = []  # noqa: RUF012

    def fit(self, X, y, X_target=None, y_target=None):
        self.seen.append((len(X), len(X_target)))
        return super().fit(X, y, X_target, y_target)


def test_two_labels_per_class_and_mixed_candidates():
    partial = np.where(np.arange(180) % 30 == 0, TRUTH, None)
    grid = [
        {"last": [SVC(kernel="linear"), WDAClassifier(**QUICK)]},
        {"last": [Spy(weighter=InstanceWeighter(), **QUICK)], "last__weighter__kld_weight": [0.2]},
    ]
    search = GridSearchCV(pipeline(), grid, error_score="raise").fit(X, y, TARGET, partial)
    assert Spy.seen[:2] == [(180, 177)] * 2  # the whole source, and no tested row
    svm = pipeline(SVC(kernel="linear")).fit(X, y)
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(
        svm.score(TARGET[::30], TRUTH[::30])
    )
    assert search.best_score_ == 1


class Counting(EnvelopeTransformer):
    rows = 0

    def transform(self, X):
        Counting.rows += len(X)
        return super().transform(X)


def test_candidates_share_their_features():
    (source, labels), (target, _) = simulated(0), simulated(1)
    grid = {"front__n_bins": [32, 64], "last__width": [4, 8, 16]}
    search = GridSearchCV(
        pipeline(front=Counting()),
        grid,
        scoring=["cluster_agreement", "recording_agreement"],
        refit=False,
        cv=2,
    )
    search.fit(source, labels, X_target=target)
    assert Counting.rows == 2 * (len(source) + len(target))
    assert search.cv_results_["mean_test_recording_agreement"].min() > 0.6


def test_searching_the_diagnoser_without_a_source():
    target, truth = simulated(1)
    search = GridSearchCV(BearingDiagnoser(n_simulated=300, random_state=0), {"lr": [1e-8, 0.003]})
    assert search.fit(None, None, X_target=target).score(target, truth) > 0.9


def test_own_scorers_get_the_whole_model_and_the_raw_rows():
    def scorer(estimator, source, labels, X_target):
        return estimator["last"].width + (X_target is TARGET)

    search = GridSearchCV(pipeline(), {"last__width": [2, 4]}, scoring=scorer).fit(X, y, TARGET)
    assert search.cv_results_["mean_test_score"].tolist() == [3, 5]


def test_a_failing_candidate_is_reported_and_ranked_last():
    with pytest.warns(FitFailedWarning, match="(?s)1 fits failed out of a total of 2.*lr must be"):
        search = GridSearchCV(pipeline(), {"last__lr": [-1, 0.01]}).fit(X, y, TARGET)
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("settings", "params", "message"),
    [
        ({"scoring": "accuracy"}, {"X_target": TARGET}, "needs target labels"),
        ({"scoring": "cluster_agreement"}, {}, "needs X_target"),
        ({"scoring": ["accuracy", "f1_macro"]}, {}, "set refit"),
        ({}, {"Xtarget": TARGET}, "does not accept"),
        ({}, {"y_target": TRUTH}, "without X_target"),
    ],
)
def test_bad_arguments_fail_before_any_fit(settings, params, message):
    with pytest.raises(ValueError, match=message):
        GridSearchCV(pipeline(), {}, **settings).fit(X, y, **params)


def test_processes_and_a_dask_cluster_give_the_serial_result():
    from dask.distributed import Client

    def run(n_jobs):
        search = RandomizedSearchCV(
            pipeline(),
            {"last__lr": loguniform(1e-5, 1e-2)},
            n_iter=4,
            random_state=0,
            n_jobs=n_jobs,
        )
        return search.fit(X, y, X_target=TARGET).cv_results_["mean_test_score"]

    serial = run(None)
    assert_allclose(run(2), serial, rtol=1e-6)
    cluster = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(**cluster) as client, joblib.parallel_config(backend="dask"):
        assert_allclose(run(-1), serial, rtol=1e-6)
        assert any(client.run(lambda: "torch" in __import__("sys").modules).values())


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_weights_reach_the_scorer_as_in_scikit_learn(routing, several):
    noisy, weights = np.where(np.arange(180) % 4, y, np.roll(y, 60)), 1 + np.arange(180) % 4
    with sklearn.config_context(enable_metadata_routing=routing):
        svm, scorer = SVC(), get_scorer("accuracy")
        if routing:
            svm.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
        settings = {"scoring": {"a": scorer} if several else scorer, "refit": False}
        ours, theirs = (
            kind(svm, {"C": [1]}, cv=stock.StratifiedKFold(3), **settings)
            .fit(X, noisy, sample_weight=weights)
            .cv_results_["mean_test_a" if several else "mean_test_score"]
            for kind in (GridSearchCV, stock.GridSearchCV)
        )
    assert ours == pytest.approx(theirs) and ours > 0.85


def test_a_scorer_without_weights_is_warned_of_and_the_others_keep_theirs():
    noisy, weights = np.where(np.arange(180) % 4, y, np.roll(y, 60)), 1 + np.arange(180) % 4
    scoring = {"weighted": "accuracy", "plain": lambda model, X, y: model.score(X, y)}
    search = GridSearchCV(SVC(), {}, scoring=scoring, refit=False, cv=stock.StratifiedKFold(3))
    with pytest.warns(UserWarning, match="lambda.*unweighted"):
        results = search.fit(X, noisy, sample_weight=weights).cv_results_
    assert results["mean_test_weighted"] > 0.85 > results["mean_test_plain"]


class Tasks(FitCallback):
    def __init__(self):
        self.names = []

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_end = setup

    def on_fit_task_begin(self, estimator, context):
        self.names.append(context.task_name)


def test_scikit_learns_callbacks_fire(tmp_path):
    search = GridSearchCV(pipeline(), {"last__width": [2, 4]}, cv=2)
    search.set_callbacks(tasks := Tasks(), ProgressBar()).fit(X, y, X_target=TARGET)
    assert tasks.names.count("candidate-split-evaluation") == 4
    assert tasks.names[-1] == "refit-with-best-params"
    save(search, tmp_path / "model")
    pipeline().set_callbacks(tasks := Tasks()).fit(X, y, X_target=TARGET)
    assert tasks.names == ["fit", "fit-front", "fit-last"]
    WDAClassifier(**QUICK).set_callbacks(tasks := Tasks()).fit(X, y)
    assert tasks.names == ["fit"]


class GroupSpy(WDAClassifier):
    seen = []  # noqa: RUF012

    def fit(self, X, y, X_target=None, target_groups=None):
        self.seen.append(sorted(set(target_groups)))
        return super().fit(X, y, X_target, target_groups=target_groups)


def test_target_groups_are_split_with_the_target():
    search = GridSearchCV(pipeline(GroupSpy(**QUICK)), {}, cv=2, error_score="raise")
    search.fit(X, y, X_target=TARGET, last__target_groups=np.arange(180) // 45)
    assert GroupSpy.seen == [[1, 3], [0, 2], [0, 1, 2, 3]]
