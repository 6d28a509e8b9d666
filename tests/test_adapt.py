"""Moving a fitted model to a new target, and adding a method from outside."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import skfd
from skfd import CORALClassifier, DANNClassifier, WDAClassifier
from skfd.adaptation import AdaptationClassifier, Alignment
from tests.helpers import QUICK, ROOT, blobs, simulated, textbook

X, y = blobs()
TARGET, TRUTH = blobs(shift=np.array([6, 0, 0, 3, 0, 0]), seed=1)


@pytest.mark.parametrize(
    ("method", "gain"), [(WDAClassifier, 0.1), (DANNClassifier, 0.07), (CORALClassifier, 0.02)]
)
def test_a_loaded_model_finds_the_faults_that_it_missed(method, gain, tmp_path):
    skfd.save(method(random_state=0).fit(X, y), tmp_path / "model")
    model = skfd.load(tmp_path / "model")
    before = model.score(TARGET, TRUTH)
    assert model.adapt(TARGET) is model
    assert before < 0.9 and model.score(TARGET, TRUTH) > before + gain
    skfd.save(model, tmp_path / "model")
    assert_array_equal(skfd.load(tmp_path / "model").predict(TARGET), model.predict(TARGET))


def test_a_healthy_target_costs_no_fault_and_an_earlier_target_leaves_no_trace():
    healthy, _ = blobs((200, 0, 0), shift=0.5, seed=1)
    model, other = (WDAClassifier(random_state=0).fit(X, y) for _ in range(2))
    assert np.mean(model.adapt(healthy).predict(healthy) != "normal") < 0.01
    assert model.score(*blobs(shift=0.5, seed=2)) > 0.97
    assert_allclose(other.adapt(TARGET).adapt(healthy).predict_proba(X), model.predict_proba(X))


def test_bad_input_changes_nothing():
    with pytest.raises(NotFittedError):
        WDAClassifier().adapt(X)
    model = WDAClassifier(**QUICK).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="X_target has rows of shape"):
        model.adapt(X[:, :3])
    assert_array_equal(model.predict_proba(X), before)


def test_pipelines_searches_and_the_diagnoser_take_windows():
    source = simulated(0, severity=(2, 4))
    target, truth = simulated(1, severity=(0.6, 1), noise=0.5, n_recordings=4)
    pipeline = skfd.make_pipeline(skfd.EnvelopeTransformer(), WDAClassifier(random_state=0))
    for model in pipeline, skfd.GridSearchCV(pipeline, {}):
        before = model.fit(*source).score(target, truth)
        assert before < 0.85 and model.adapt(target).score(target, truth) > before + 0.1
    diagnoser = skfd.BearingDiagnoser(n_simulated=600, random_state=0).fit(*source)
    assert diagnoser.adapt(target).score(target, truth) > 0.9
    assert [b["n_recordings"] for own in diagnoser.baselines_.values() for b in own] == [4]
    assert not hasattr(skfd.make_pipeline(skfd.MOTLClassifier()), "adapt")


@pytest.mark.parametrize("name", ["wda", "full_size_diagnoser"])
def test_a_format_1_model_adapts(name):
    model = skfd.load(ROOT / f"tests/fixtures/format1/{name}.skfd")
    recordings = [textbook(c, level=0.7, seconds=5, rpm=1800) for c in ("normal", "inner", "outer")]
    target, truth = skfd.make_windows(recordings, duration=0.25)
    before = model.score(target, truth)
    assert model.adapt(target).score(target, truth) >= max(before, 0.9)


class Checked(Alignment):
    def distance(self, pair):
        assert pair.source_features.shape == pair.target_features.shape == (64, 64)
        assert pair.source_logits.shape == pair.target_logits.shape == (64, 3)
        return (pair.source_logits.mean(0) - pair.target_logits.mean(0)).square().sum()


class OwnMethod(AdaptationClassifier):
    def __init__(self, note="", random_state=None):
        super().__init__(random_state=random_state)
        self.note = note

    def make_alignment(self, n_features, n_classes):
        return Checked()


def test_a_method_from_outside_is_searched_and_saved(tmp_path):
    search = skfd.GridSearchCV(OwnMethod(random_state=0), {"note": ["a"]}, error_score="raise")
    assert search.fit(X, y, X_target=TARGET).score(TARGET, TRUTH) > 0.97
    skfd.save(search, tmp_path / "model")
    with pytest.raises(TypeError, match="OwnMethod"):
        skfd.load(tmp_path / "model")
    loaded = skfd.load(tmp_path / "model", trusted=[OwnMethod])
    assert_array_equal(loaded.predict_proba(X), search.predict_proba(X))
