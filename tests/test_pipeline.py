import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn import model_selection
from sklearn import pipeline as stock
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC

from skfd import (
    EnvelopeTransformer,
    GridSearchCV,
    MOTLClassifier,
    Pipeline,
    RecordingKFold,
    WaveletFeatures,
    WDAClassifier,
    make_pipeline,
)
from skfd.model_selection import TargetRows, make_target_scorer
from tests.helpers import QUICK, blobs, simulated

X, y = blobs()
TARGET, TRUTH = blobs(shift=1, seed=1)
WEIGHTS = np.arange(180) % 3


def wda():
    return WDAClassifier(**QUICK)


class UnlabelledOnly(SVC):
    def fit(self, X, y, X_target=None):
        return super().fit(X, y)


def by_hand(**params):
    front = stock.make_pipeline(StandardScaler(), PCA(3))
    model = wda().fit(front.fit_transform(X), y, X_target=front.transform(TARGET), **params)
    return model.predict_proba(front.transform(TARGET))


FORMS = {
    "flat": lambda: make_pipeline(StandardScaler(), PCA(3), wda()),
    "passthrough": lambda: make_pipeline(StandardScaler(), "passthrough", PCA(3), wda()),
    "nested front": lambda: make_pipeline(make_pipeline(StandardScaler(), PCA(3)), wda()),
    "nested end": lambda: make_pipeline(StandardScaler(), make_pipeline(PCA(3), wda())),
    "nested stock end": lambda: make_pipeline(StandardScaler(), stock.make_pipeline(PCA(3), wda())),
    "sliced": lambda: make_pipeline(PCA(1), StandardScaler(), PCA(3), wda())[1:],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cached", [False, True])
def test_a_pipeline_equals_doing_it_by_hand(form, routing, cached, tmp_path):
    model = FORMS[form]().set_params(memory=str(tmp_path) if cached else None)
    with sklearn.config_context(enable_metadata_routing=routing):
        if cached:
            model.fit(X, y, X_target=X)  # the cache must not answer with this target
        assert_array_equal(model.fit(X, y, X_target=TARGET).predict_proba(TARGET), by_hand())


def test_step_parameters_by_name_and_by_routing():
    model = FORMS["flat"]().fit(X, y, X_target=TARGET, wdaclassifier__sample_weight=WEIGHTS)
    assert_array_equal(model.predict_proba(TARGET), by_hand(sample_weight=WEIGHTS))
    with sklearn.config_context(enable_metadata_routing=True):
        model[0].set_fit_request(sample_weight=False)
        model[-1].set_fit_request(sample_weight=True)
        model.fit(X, y, X_target=TARGET, sample_weight=WEIGHTS)
    assert_array_equal(model.predict_proba(TARGET), by_hand(sample_weight=WEIGHTS))


@pytest.mark.parametrize(
    ("last", "params", "message"),
    [
        (SVC(), {"X_target": TARGET}, "No step.*X_target"),
        (UnlabelledOnly(), {"X_target": TARGET, "y_target": TRUTH}, "No step.*y_target"),
        (wda(), {"x_target": TARGET}, "does not accept 'x_target'"),
        (wda(), {"last__X_target": TARGET}, "skip the pipeline's transformers"),
    ],
)
def test_a_target_is_never_dropped_or_left_raw(last, params, message):
    with pytest.raises(ValueError, match=message):
        Pipeline([("scale", StandardScaler()), ("last", last)]).fit(X, y, **params)


def test_a_failed_refit_leaves_no_old_classifier_behind_new_transformers():
    model = FORMS["flat"]().fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(10 * X, y, X_target=np.nan * TARGET)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("last", [wda(), FORMS["flat"](), GridSearchCV(wda(), {})])
def test_the_stock_pipeline_is_refused_without_routing(last):
    model = stock.Pipeline([("scale", StandardScaler()), ("last", last)])
    with pytest.raises(ValueError, match="untransformed"):
        model.fit(X, y, last__X_target=TARGET)
    assert stock.Pipeline([("last", last)]).fit(X, y, last__X_target=TARGET).score(X, y) > 0.9


def test_the_stock_pipeline_with_routing_warns_and_works_with_transform_input():
    model = stock.make_pipeline(StandardScaler(), PCA(3), wda())
    with sklearn.config_context(enable_metadata_routing=True):
        model[-1].set_fit_request(X_target=True)
        scaling = stock.make_pipeline(StandardScaler(), FORMS["flat"]())
        with pytest.raises(ValueError, match="untransformed"):
            scaling.fit(40 * X, y, X_target=40 * TARGET)
        with pytest.warns(UserWarning, match="untransformed"):
            scaling.fit(X / X.std(axis=0), y, X_target=X / X.std(axis=0))
        with pytest.warns(UserWarning, match="unless it has transform_input"):
            model.set_params(transform_input=["X_target"]).fit(X, y, X_target=TARGET)
    assert_array_equal(model.predict_proba(TARGET), by_hand())


@pytest.mark.filterwarnings("error", "ignore:.*did not align")
@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()])
def test_a_source_that_was_scaled_without_its_target_is_warned_of(scaler):
    source, target = 40 * X + 100, 40 * TARGET + 100
    scaled = scaler.fit_transform(source)
    with pytest.warns(UserWarning, match="seems to have been scaled"):
        wda().fit(scaled, y, X_target=target)
    assert wda().fit(scaled, y, X_target=scaler.transform(target)).score(scaled, y) > 0.9
    for model in make_pipeline(scaler, wda()), wda():  # a distant target is no mistake in itself
        assert model.fit(source, y, X_target=target + 900).classes_.size == 3


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrap", [TargetRows, lambda rows: (rows,)])
def test_stock_searches_keep_a_wrapped_target_whole(routing, wrap):
    target, _ = blobs((180, 0, 0), seed=1)  # as long as the source
    search = model_selection.GridSearchCV(
        make_pipeline(StandardScaler(), wda()),
        {"wdaclassifier__target_proportions": ["source", "estimate"]},
        scoring=make_target_scorer("cluster_agreement", target),
        cv=2,
        error_score="raise",
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, X_target=wrap(target))
    assert search.best_params_ == {"wdaclassifier__target_proportions": "estimate"}


def test_cross_validate_on_windows_with_a_union():
    (source, labels), (target, truth) = simulated(0), simulated(0, severity=2.5)
    union = stock.make_union(EnvelopeTransformer(flatten=True), WaveletFeatures())
    scores = model_selection.cross_validate(
        make_pipeline(union, MOTLClassifier(**QUICK)).set_output(transform="pandas"),
        source,
        labels,
        cv=RecordingKFold(2),
        params={"X_target": TargetRows(target[::6]), "y_target": TargetRows(truth[::6])},
        scoring={
            "free": make_target_scorer("recording_agreement", target),
            "held out": make_target_scorer("accuracy", target[3::6], truth[3::6]),
        },
    )
    assert scores["test_free"].min() > 0.8 and scores["test_held out"].min() > 0.8


def test_calibrating_a_frozen_model():
    model = FrozenEstimator(FORMS["flat"]().fit(X, y, X_target=TARGET))
    calibrated = CalibratedClassifierCV(model).fit(TARGET[::2], TRUTH[::2])
    assert calibrated.score(TARGET[1::2], TRUTH[1::2]) > 0.97
