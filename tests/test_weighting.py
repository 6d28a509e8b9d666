import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from skorch.callbacks import Callback

from skfd import (
    InstanceWeightedClassifier,
    InstanceWeighter,
    MOTLClassifier,
    load,
    make_pipeline,
    presets,
    save,
)
from skfd.weighting import _indicators
from tests.helpers import QUICK, blobs

X, y = blobs()
FEW = blobs((3, 3, 3), shift=1, seed=1)
TEST = blobs(shift=1, seed=2)
BAD = np.random.default_rng(0).random(len(y)) < 0.35
POLLUTED = np.where(BAD, np.roll(y, 60), y)


def equation_8(rows, reference, gamma):
    return (
        1
        - 2 * rbf_kernel(rows, reference, gamma).mean(axis=1)
        + rbf_kernel(reference, gamma=gamma).mean()
    )


def ramp(values):
    top = values.mean() + values.std()
    return np.clip((top - values) / (top - values.min()), 0, 1) ** 2


def test_the_weights_follow_the_papers_equations(monkeypatch):
    monkeypatch.setattr(_indicators, "_BLOCK_VALUES", 64)  # many blocks
    weighter = InstanceWeighter(
        LogisticRegression(), kld_weight=0.3, gamma=0.05, mmd_reference="all"
    )
    weighter.fit(X, POLLUTED, *FEW)
    model = LogisticRegression().fit(*FEW)
    kld = -np.log(model.predict_proba(X)[POLLUTED[:, None] == model.classes_])
    mmd = equation_8(X, FEW[0], 0.05)
    assert_allclose(weighter.kld_, kld, rtol=1e-6)
    assert_allclose(weighter.mmd_, mmd)
    assert_allclose(weighter.weights_, 0.3 * ramp(kld) + 0.7 * ramp(mmd), atol=1e-6)


def test_by_default_a_row_is_compared_with_its_own_class():
    weighter = InstanceWeighter(gamma=0.05).fit(X, y, *FEW)
    assert_allclose(weighter.mmd_[60:120], equation_8(X[60:120], FEW[0][3:6], 0.05))


def test_without_target_labels_mmd_alone_decides():
    weighter = InstanceWeighter().fit(X + 1e4, y, X_target=TEST[0] + 1e4)
    assert_allclose(weighter.weights_, ramp(equation_8(X, TEST[0], weighter.gamma_)), atol=1e-6)


def test_equal_rows_and_a_far_class_lose_nothing():
    same = np.ones((6, 2))
    assert_array_equal(InstanceWeighter().fit(same, [0, 1] * 3, same, [0, 1] * 3).weights_, 1)
    far = X + 50 * (y == "outer")[:, None]
    weights = InstanceWeighter().fit(far, y, X_target=X).weights_
    assert np.isfinite(weights).all() and weights[y == "outer"].mean() > 0.2


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(30, random_state=0),
        make_pipeline(StandardScaler(), SVC(C=10, gamma=0.5)),
    ],
)
def test_weights_rescue_a_classic_classifier(estimator):
    weighted = InstanceWeightedClassifier(estimator).fit(X, POLLUTED, *FEW)
    assert weighted.score(*TEST) > max(0.9, estimator.fit(X, POLLUTED).score(*TEST) + 0.1)


def test_a_classifier_without_sample_weight_is_refused():
    with pytest.raises(ValueError, match="takes no sample_weight"):
        InstanceWeightedClassifier(KNeighborsClassifier()).fit(X, y, *FEW)


@pytest.mark.parametrize("weighter", [None, "kld", "mmd", InstanceWeighter(LogisticRegression())])
def test_motl_distrusts_wrong_labels(weighter):
    model = MOTLClassifier(weighter=weighter, max_epochs=10, random_state=0).fit(X, POLLUTED, *FEW)
    assert roc_auc_score(~BAD, model.source_weights_) > 0.95
    assert model.score(*TEST) > 0.95


@pytest.mark.parametrize("weighter", ["uniform", "target_dropout"])
def test_the_unweighted_ablations(weighter):
    model = MOTLClassifier(weighter=weighter, **QUICK).fit(X, y, *FEW)
    assert_array_equal(model.source_weights_, 1)
    assert [epoch["stage"] for epoch in model.history_] == ["pretrain"] * 5 + ["finetune"] * 5
    assert model.score(*TEST) > 0.97


class Snapshots(Callback):
    def __init__(self):
        self.states = []

    def on_train_end(self, net, **kwargs):
        self.states.append({k: v.clone() for k, v in net.module_.state_dict().items()})


@pytest.mark.parametrize(
    ("freeze", "trained"),
    [
        (None, {"stem", "block1", "neck"}),
        ("stem", {"block1", "neck"}),
        (2, {"neck"}),
        ("backbone", set()),
    ],
)
def test_what_fine_tuning_changes(freeze, trained):
    snapshots = Snapshots()
    MOTLClassifier(freeze=freeze, callbacks=[snapshots], **QUICK).fit(X, y, *FEW)
    before, after = snapshots.states[-2:]
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert {name.split(".")[1] for name in changed if name.startswith("backbone")} == trained
    assert "head.weight" in changed and not any("running" in name for name in changed)


def test_the_rate_is_halved_on_a_plateau():
    model = MOTLClassifier(patience=0, min_steps=1, **QUICK).set_params(
        finetune_lr=0.05, finetune_epochs=60
    )
    rates = sorted({e["lr"] for e in model.fit(X, y, *FEW).history_ if e["stage"] == "finetune"})
    assert rates[-3:] == [0.0125, 0.025, 0.05]


@pytest.mark.parametrize("labelled", [[0, 3, 6], [0, 1, 2], [0], []])
def test_classes_without_target_labels_are_not_forgotten(labelled):
    partial = np.full(9, None)
    partial[labelled] = FEW[1][labelled]
    assert MOTLClassifier(random_state=0).fit(X, y, FEW[0], partial).score(*TEST) > 0.97


def test_a_new_target_label_becomes_a_class():
    model = MOTLClassifier(random_state=0).fit(X[:120], y[:120], *FEW)
    assert model.classes_.tolist() == ["inner", "normal", "outer"]
    assert model.score(*TEST) > 0.93


def test_number_labels_with_gaps_stay_numbers():
    numbers = np.repeat([0, 1, 2], 60)
    model = MOTLClassifier(**QUICK).fit(X, numbers, X[::60], [0, np.nan, 2])
    assert model.predict(X).dtype == numbers.dtype
    with pytest.raises(ValueError, match="-1.*None"):
        model.fit(X, numbers, X[::60], [0, -1, 2])


def test_the_motl_preset_runs_end_to_end():
    signals = np.random.default_rng(0).normal(size=(6, 2048))
    model = presets.motl_paper(max_epochs=1, random_state=0)
    model.fit(signals[:4], [0, 1, 0, 1], X_target=signals[4:], y_target=[0, 1])
    assert model[0].output_shape_ == (3, 224, 224)
    assert len(model[-1].history_) == 4
    assert_allclose(model.predict_proba(signals[:2]).sum(axis=1), 1)


def overlapping(count, seed, shift=0.0):
    """Six classes that a perfect model tells apart four times in five."""
    centres = 0.9 * np.random.default_rng(0).normal(size=(6, 10))
    labels = np.arange(count) % 6
    return centres[labels] + np.random.default_rng(seed).normal(size=(count, 10)) + shift, labels


@pytest.mark.parametrize(
    "model", [MOTLClassifier(random_state=0), InstanceWeightedClassifier(SVC())]
)
def test_a_few_labels_do_not_spoil_a_source_that_fits(model):
    source, test = overlapping(600, 1), overlapping(1200, 2)
    without = model.fit(*source).score(*test)
    scores = [model.fit(*source, *overlapping(18, seed)).score(*test) for seed in (3, 4, 5)]
    assert np.mean(scores) > without - 0.02


def other_machine(count, seed, speed):
    """Classes in other places than the source's. On both, speed moves three columns."""
    labels = np.arange(count) % 3
    rows = 2 * np.eye(3, 6)[(labels + (seed > 0)) % 3] + np.outer(speed, [0.5, 0, 0, 0, 3, 3])
    return rows + 0.2 * np.random.default_rng(seed).normal(size=rows.shape), labels


def test_the_source_teaches_what_labels_at_one_speed_cannot(tmp_path):
    speeds = np.linspace(-3, 3, 300)
    source, few, test = (
        other_machine(300, 0, speeds),
        other_machine(9, 1, [0] * 9),
        other_machine(300, 2, speeds),
    )
    model = MOTLClassifier(random_state=0).fit(*source, *few)
    assert model.transfer_loss_ > 0.9 and model.score(*test) > 0.97
    assert SVC().fit(*few).score(*test) < 0.85
    save(model, tmp_path / "model")
    assert_array_equal(
        load(tmp_path / "model").predict_proba(test[0]), model.predict_proba(test[0])
    )
    assert_allclose(model.net_.predict_proba(test[0]), model.predict_proba(test[0]), atol=1e-3)


def test_the_papers_weights_are_not_rescaled():
    class Weights(Callback):
        def on_batch_begin(self, net, batch, **kwargs):
            seen.extend([] if batch.weights is None else batch.weights.tolist())

    seen = []
    preset = presets.motl_paper(module="table", max_epochs=2, callbacks=[Weights()])[-1]
    weights = preset.fit(X, POLLUTED, *FEW).source_weights_.astype(np.float32)
    assert seen and np.isin(seen, weights).all()


def test_a_lone_labelled_row_is_not_kept_as_a_centre():
    few = other_machine(3, 1, [0] * 3)
    model = MOTLClassifier(**QUICK).fit(*other_machine(300, 0, np.linspace(-3, 3, 300)), *few)
    assert model.transfer_loss_ > 0.9 and model.net_.module_.prototypes is None


@pytest.mark.parametrize("freeze", ["stem", 2, "backbone"])
def test_reusing_the_frozen_stages_changes_no_result(freeze, monkeypatch):
    X = np.random.default_rng(0).normal(size=(40, 2, 64)).astype(np.float32)
    y = np.arange(40) % 2

    def fit():
        model = MOTLClassifier(freeze=freeze, weighter="uniform", finetune="target", **QUICK)
        return model.fit(X, y, X[:8] + 1, y[:8]).predict_proba(X)

    reused = fit()
    monkeypatch.setattr("skfd.weighting._finetuning._REUSED_VALUES", 0)
    np.testing.assert_allclose(reused, fit(), atol=1e-4)
