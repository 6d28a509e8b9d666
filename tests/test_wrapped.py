"""Other libraries' classifiers as a pipeline's last step, with a target."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import pipeline as stock
from sklearn.base import clone, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import skfd
from skfd import MOTLClassifier, WDAClassifier, make_pipeline
from tests.helpers import QUICK, blobs

with sklearn.config_context():  # importing skada turns metadata routing on
    import skada

X, y = blobs()
TARGET, TRUTH = blobs(shift=np.array([6, 0, 0, 3, 0, 0]), seed=1)  # as long as the source
SCALER = StandardScaler().fit(X)
SCALED = SCALER.transform(X), y, SCALER.transform(TARGET)
ROUTING = pytest.mark.parametrize("routing", [False, True])


@ROUTING
def test_voting_equals_its_members_fitted_by_hand(routing, tmp_path):
    members = {
        "wda": WDAClassifier(**QUICK),
        "nested": stock.make_pipeline(WDAClassifier(width=4, **QUICK)),
        "plain": LogisticRegression(),
    }
    voting = VotingClassifier([*members.items(), ("gone", "drop")], voting="soft")
    with sklearn.config_context(enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), voting).fit(X, y, X_target=TARGET)
    by_hand = [
        WDAClassifier(**QUICK).fit(*SCALED),
        WDAClassifier(width=4, **QUICK).fit(*SCALED),
        LogisticRegression().fit(*SCALED[:2]),
    ]
    expected = np.mean([member.predict_proba(SCALED[2]) for member in by_hand], axis=0)
    skfd.save(model, tmp_path / "model")
    assert_allclose(skfd.load(tmp_path / "model").predict_proba(TARGET), expected)
    assert voting.estimators[0][1] is members["wda"]
    assert isinstance(voting.named_estimators_["wda"], WDAClassifier)


def test_voting_members_get_target_labels_in_their_own_numbering():
    numbers = np.repeat([1, 2, 3], 60)
    few = np.where(np.arange(180) % 12, None, numbers)
    model = make_pipeline(VotingClassifier([("motl", MOTLClassifier(random_state=0))]))
    assert model.fit(X, numbers, TARGET, few).score(TARGET, numbers) > 0.93


@ROUTING
@pytest.mark.parametrize("ensemble", [False, True])
def test_a_calibrated_classifier_adapts_to_the_whole_target(routing, ensemble, tmp_path):
    last = CalibratedClassifierCV(WDAClassifier(random_state=0), cv=2, ensemble=ensemble)
    with sklearn.config_context(enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), last).fit(X, y, X_target=TARGET)
    skfd.save(model, tmp_path / "model")
    assert skfd.load(tmp_path / "model").score(TARGET, TRUTH) > 0.9
    for pair in last.calibrated_classifiers_:
        assert_allclose(pair.estimator.target_proportions_, 1 / 3, atol=0.02)


@ROUTING
@pytest.mark.parametrize(
    "name",
    ["CORAL", "KMMReweight", "KLIEPReweight", "JDOTClassifier", "OTMapping"],
)
def test_skadas_classifiers_give_what_they_give_in_skada(name, routing, tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        ours = getattr(skada, name)(
            **({"gamma": 1.0, "random_state": 0} if "KLIEP" in name else {})
        )
        classes, numbers = np.unique(y, return_inverse=True)
        theirs = clone(ours)
        theirs.fit(
            np.r_[SCALED[0], SCALED[2]],
            np.r_[numbers, [-1] * 180],
            sample_domain=np.repeat([1, -2], 180),
        )
        expected = classes[theirs.predict(SCALED[2])]
    with sklearn.config_context(enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), ours).fit(X, y, X_target=TARGET)
        assert_array_equal(model.predict(TARGET), expected)
        assert_array_equal(clone(model).fit(X, y, X_target=TARGET).predict(TARGET), expected)
        skfd.save(model, tmp_path / "model")
        assert_array_equal(skfd.load(tmp_path / "model").predict(TARGET), expected)


def test_skada_in_a_search():
    model = skfd.Pipeline([("scale", StandardScaler()), ("last", skada.CORAL())])
    grid = [
        {"last__svc__C": [1]},
        {"last": [DummyClassifier()]},
    ]
    search = skfd.GridSearchCV(model, grid, error_score="raise").fit(X, y, X_target=TARGET)
    assert search.best_index_ == 0 and search.score(TARGET, TRUTH) > 0.97


@pytest.mark.filterwarnings("error:.*untransformed")  # scikit-learn hands filters to its workers
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("wrapper", ["calibrated", "search", "voting"])
def test_a_stock_pipeline_cannot_slip_a_raw_target_to_a_wrapped_classifier(wrapper, n_jobs):
    with sklearn.config_context(enable_metadata_routing=wrapper == "voting"):
        wda, key = WDAClassifier(**QUICK), "last__X_target"
        if wrapper == "voting":
            wda, key = wda.set_fit_request(X_target=True), "X_target"
        last = {
            "calibrated": CalibratedClassifierCV(wda, n_jobs=n_jobs),
            "search": GridSearchCV(wda, {}, n_jobs=n_jobs),
            "voting": VotingClassifier([("wda", wda)], n_jobs=n_jobs),
        }[wrapper]
        model = stock.Pipeline([("scale", StandardScaler()), ("last", last)])
        with pytest.raises(
            ValueError if wrapper == "search" else UserWarning, match="untransformed"
        ):
            model.fit(X + 20, y, **{key: TARGET + 20})


VALUES, TARGET_VALUES = X[:, 1] - X[:, 2], TARGET[:, 1] - TARGET[:, 2]
REGRESSORS = {
    "CORAL": lambda: skada.CORAL(SVR()),
    "KMM": lambda: skada.KMMReweight(Ridge().set_fit_request(sample_weight=True)),
    "JDOT": lambda: skada.JDOTRegressor(Ridge(), n_iter_max=3),
}


@ROUTING
@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
@pytest.mark.parametrize("values", [VALUES, VALUES.round().astype(int)])
@pytest.mark.parametrize("name", REGRESSORS)
def test_skadas_regressors_give_what_they_give_in_skada(name, values, routing, tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = REGRESSORS[name](), REGRESSORS[name]()
        theirs.fit(
            np.r_[SCALED[0], SCALED[2]],
            np.r_[values, [np.nan] * 180],
            sample_domain=np.repeat([1, -2], 180),
        )
        expected = theirs.predict(SCALED[2])
    with sklearn.config_context(enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), ours)
        assert is_regressor(model) and is_regressor(model.fit(X, values, X_target=TARGET))
        assert not hasattr(model, "classes_") and not hasattr(model, "predict_proba")
        assert model.score(TARGET, TARGET_VALUES) == pytest.approx(
            r2_score(TARGET_VALUES, expected)
        )
        assert_allclose(clone(model).fit(X, values, X_target=TARGET).predict(TARGET), expected)
        skfd.save(model, tmp_path / "model")
        assert_allclose(skfd.load(tmp_path / "model").predict(TARGET), expected)


def test_a_search_ranks_skadas_regressors_on_target_values():
    model = skfd.Pipeline([("scale", StandardScaler()), ("last", skada.CORAL(SVR()))])
    search = skfd.GridSearchCV(model, {"last__svr__C": [1e-4, 10]}, error_score="raise")
    with pytest.raises(ValueError, match="cannot rank regressors"):
        search.fit(X, VALUES, X_target=TARGET)
    search.fit(X, VALUES, X_target=TARGET, y_target=TARGET_VALUES)
    assert search.best_index_ == 1 and search.best_score_ > 0.8
    assert search.score(TARGET, TARGET_VALUES) == r2_score(TARGET_VALUES, search.predict(TARGET))


def test_what_skadas_regressors_cannot_do_is_refused():
    for values, remedy in (y, "give skada a classifier"), (X[:, :2], "for each column"):
        with pytest.raises(ValueError, match=remedy):
            make_pipeline(skada.CORAL(SVR())).fit(X, values, X_target=TARGET)
    with pytest.raises(ValueError, match="holds a regressor"):
        skfd.pipeline.SkadaClassifier(skada.CORAL(SVR())).fit(X, y, X_target=TARGET)
