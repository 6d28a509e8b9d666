"""What pipelines and searches tell their last step, and what they pass on from it."""

from dataclasses import replace

import numpy as np
import pytest
import sklearn
from numpy.lib.recfunctions import repack_fields
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as stock
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

from skfd import GridSearchCV, Pipeline, RandomizedSearchCV, make_windows
from skfd.datasets import simulate_recordings
from tests.helpers import blobs

X, y = blobs()
TARGET, TRUTH = blobs(shift=0.5, seed=1)
DOMAINS = np.where(X[:, 5] > 0, "pump", "fan")  # A row's own values tell its domain.
ROUTING = pytest.mark.parametrize("routing", [False, True])
FITS = []


class Spy(ClassifierMixin, BaseEstimator):
    """Takes what the adaptation classifiers take, and notes it."""

    def __init__(self, setting=0):
        self.setting = setting

    def fit(
        self, X, y, X_target=None, y_target=None, *, sample_weight=None, source_groups=None,
        source_domains=None, target_groups=None,
    ):  # fmt: skip
        FITS.append({"X": X, "y_target": y_target, "domains": source_domains})
        self.bayes_ = GaussianNB().fit(X, y)
        self.classes_ = self.bayes_.classes_
        return self

    def predict(self, X):
        return self.bayes_.predict(X)

    def predict_proba(self, X):
        return self.bayes_.predict_proba(X)

    def score_samples(self, X):
        return X[:, 0]


@pytest.fixture(autouse=True)
def _forget_fits():
    FITS.clear()


def pipeline(last=None, front=lambda X: 2 * X):
    return Pipeline([("front", FunctionTransformer(front)), ("last", last or Spy())])


def in_search(model, **options):
    return GridSearchCV(model, {}, error_score="raise", **options)


def windows():
    """Return windows, their labels, and the domain of each speed."""
    places = {1000: ("a", None), 1100: ("a", "DE"), 1200: ("b", "DE")}
    recordings = [
        replace(r, rpm=rpm, machine=machine, point=point)
        for rpm, (machine, point) in places.items()
        for r in simulate_recordings(n_recordings=1, duration=1, random_state=rpm)
    ]
    return *make_windows(recordings, duration=0.25), {1000: "a", 1100: "a/DE", 1200: "b/DE"}


def speed_and_level(W):
    return np.c_[W["rpm"], W["signal"].std(axis=(1, 2))]


@ROUTING
@pytest.mark.parametrize("searched", [False, True])
@pytest.mark.parametrize("has_target", [False, True])
def test_windows_name_their_machine_and_point(routing, searched, has_target):
    W, labels, expected = windows()
    model = pipeline(front=speed_and_level)
    with sklearn.config_context(enable_metadata_routing=routing):
        (in_search(model) if searched else model).fit(W, labels, W if has_target else None)
    assert len(FITS) == (1 if not searched else 2 if has_target else 4)
    for fit in FITS:
        assert fit["domains"].tolist() == [expected[rpm] for rpm in fit["X"][:, 0]]


def test_old_windows_name_their_machine_and_the_user_overrides_it():
    W, labels, _ = windows()
    old = repack_fields(W[[name for name in W.dtype.names if name != "point"]])
    model = pipeline(front=speed_and_level).fit(old, labels)
    assert FITS[-1]["domains"].tolist() == ["a"] * 24 + ["b"] * 12
    for key in "source_domains", "last__source_domains":
        for fitted in model, in_search(model):
            fitted.fit(W, labels, **{key: np.arange(36)})
            assert_array_equal(FITS[-1]["domains"], np.arange(36))


@ROUTING
@pytest.mark.parametrize("target", [{}, {"X_target": TARGET[:100]}])
@pytest.mark.parametrize(
    "make",
    [
        pipeline,
        lambda: pipeline(pipeline()),
        lambda: pipeline(VotingClassifier([("spy", Spy()), ("plain", GaussianNB())])),
        lambda: pipeline(CalibratedClassifierCV(Spy(), cv=2)),
        lambda: in_search(Spy()),
        lambda: in_search(pipeline()),
        lambda: GridSearchCV(pipeline(GaussianNB()), {"last": [Spy(), GaussianNB()]}),
        lambda: RandomizedSearchCV(pipeline(), {"last__setting": [0, 1]}, n_iter=2),
        lambda: stock.GridSearchCV(pipeline(), {}, error_score="raise"),
    ],
)
def test_stated_domains_stay_with_their_rows(make, target, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        make().fit(X, y, source_domains=DOMAINS.tolist(), **target)
    assert FITS
    for fit in FITS:
        assert_array_equal(fit["domains"], np.where(fit["X"][:, 5] > 0, "pump", "fan"))


def test_domains_may_be_requested_through_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        model = pipeline(Spy().set_fit_request(source_domains=True))
        in_search(model).fit(X, y, source_domains=DOMAINS)
    assert [len(fit["domains"]) for fit in FITS] == [120, 120, 120, 180]


def test_domains_that_cannot_be_used_are_refused():
    with pytest.raises(ValueError, match="does not use source_domains"):
        pipeline(GaussianNB()).fit(X, y, source_domains=DOMAINS)
    for model in pipeline(), in_search(pipeline()):
        with pytest.raises(ValueError, match="each of the 180 rows"):
            model.fit(X, y, source_domains=DOMAINS[:5])


@pytest.mark.parametrize("labels", [None, np.where(TRUTH == "normal", TRUTH, None)])
def test_healthy_labels_reach_the_candidates_and_leave_the_score_label_free(labels):
    search = in_search(pipeline()).fit(X, y, X_target=TARGET, y_target=labels)
    assert search.scorer_ == "cluster_agreement" and len(FITS) == 2
    for fit in FITS:
        assert_array_equal(fit["y_target"], labels)


def test_score_samples_passes_through_the_transformers():
    for model in pipeline(), in_search(pipeline()):
        assert_allclose(model.fit(X, y, X_target=TARGET).score_samples(TARGET), 2 * TARGET[:, 0])
    assert not hasattr(in_search(pipeline(GaussianNB())), "score_samples")
