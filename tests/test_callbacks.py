"""skorch's callbacks and settings work as its manual says, and never undo the adaptation."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from skorch import callbacks as cb

import skfd
from skfd import DANNClassifier, DCTLNClassifier, MOTLClassifier, WDAClassifier
from skfd.utils import hold_out
from tests.helpers import QUICK, blobs, simulated
from tests.test_nn import OwnModule

X, y = blobs()
SHIFT = np.array([6, 0, 0, 3, 0, 0])
TARGET, TRUTH = blobs(shift=SHIFT, seed=1)
BY_ACCURACY = {"monitor": "valid_acc", "lower_is_better": False}
JUDGES = {
    "train loss": lambda _: [cb.EarlyStopping("train_loss", load_best=True)],
    "default": lambda _: [cb.EarlyStopping()],
    "no patience": lambda _: [cb.EarlyStopping(patience=0)],
    "accuracy": lambda _: [cb.EarlyStopping(patience=1, load_best=True, **BY_ACCURACY)],
    "checkpoint": lambda path: [cb.Checkpoint(dirname=path, load_best=True)],
    "checkpoint by accuracy": lambda path: [
        cb.Checkpoint("valid_acc_best", dirname=path, load_best=True)
    ],
    "plateau": lambda _: [cb.LRScheduler("ReduceLROnPlateau", patience=0, factor=0.01)],
}


class Watch(cb.Callback):
    """Keeps each run's data sets and counts the epochs. It presses Ctrl-C before epoch `stop`."""

    def __init__(self, stop=None):
        self.stop = stop
        self.epochs_ = 0

    def on_epoch_begin(self, net, dataset_train, dataset_valid, **kwargs):
        self.train_, self.valid_ = dataset_train, dataset_valid
        self.epochs_ += 1
        if self.epochs_ == self.stop:
            raise KeyboardInterrupt


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("method", [WDAClassifier, DANNClassifier])
def test_no_callback_undoes_the_adaptation(method, judge, tmp_path):
    model = method(callbacks=JUDGES[judge](str(tmp_path)), random_state=0)
    assert model.fit(X, y, X_target=TARGET).score(TARGET, TRUTH) > 0.95


@pytest.mark.parametrize("judge", ["default", "accuracy", "checkpoint"])
def test_no_callback_undoes_the_fine_tuning(judge, tmp_path):
    model = MOTLClassifier(callbacks=JUDGES[judge](str(tmp_path)), random_state=0)
    assert model.fit(X, y, TARGET[::12], TRUTH[::12]).score(TARGET, TRUTH) > 0.93


def test_early_stopping_does_stop_an_adapted_fit():
    stopper = cb.EarlyStopping(patience=1, **BY_ACCURACY)
    model = WDAClassifier(callbacks=[stopper], random_state=0).fit(X, y, X + 0.1)
    assert len(model.history_) == 14  # six to warm up, seven to settle, and one of patience


def test_scores_are_those_of_the_held_out_rows():
    noisy = np.where(np.arange(180) % 4, y, np.roll(y, 60))
    watch = Watch()
    scorers = [
        cb.EpochScoring("accuracy", name="cached"),
        cb.EpochScoring("accuracy", name="fresh", use_caching=False),
        cb.BatchScoring("accuracy", name="batched"),
        cb.EpochScoring("neg_log_loss", name="log"),
        cb.EpochScoring("f1_macro", name="train", on_train=True),
    ]
    model = WDAClassifier(callbacks=[*scorers, watch], batch_size=16, label_smoothing=0, **QUICK)
    last = model.fit(X, noisy, X + 1).history_[-1]
    rows = watch.valid_.indices
    assert len(rows) == 36 and not set(rows) & set(watch.train_.indices)
    for name in "cached", "fresh", "batched", "valid_acc":
        assert last[name] == pytest.approx(model.score(X[rows], noisy[rows]))
    assert last["valid_loss"] == pytest.approx(-last["log"], rel=1e-4)
    assert 0.5 < last["train"] < 1


def test_a_pipeline_and_the_diagnoser_validate_on_whole_recordings():
    windows, labels = simulated(0, n_recordings=3)
    watch = Watch()
    settings = {"callbacks": [watch, cb.EarlyStopping()], "max_epochs": 1}
    pipeline = skfd.make_pipeline(skfd.EnvelopeTransformer(), WDAClassifier(**settings))
    for model, target in [
        (pipeline, None),
        (pipeline, windows),
        (skfd.BearingDiagnoser(n_simulated=0, **settings), windows),
    ]:
        model.fit(windows, labels, X_target=target)
        train, valid = (set(windows["name"][d.indices]) for d in (watch.train_, watch.valid_))
        assert (len(train), len(valid), train & valid) == (6, 3, set())


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_recording_is_cut_in_time_with_a_gap(seed):
    recordings = skfd.datasets.simulate_recordings(n_recordings=1, fs=1000, random_state=seed)
    windows, labels = skfd.make_windows(recordings, duration=0.5, hop=0.1)
    order = np.random.default_rng(seed).permutation(len(windows))
    windows, labels = windows[order], np.unique(labels[order], return_inverse=True)[1]
    train, held = hold_out(labels, windows, 0.2)
    assert set(labels[train]) == set(labels[held]) == {0, 1, 2}
    assert windows["start"][held].min() - windows["start"][train].max() > 0.999


def test_a_users_scheduler_replaces_ours():
    scheduler = cb.LRScheduler("StepLR", step_size=2, gamma=0.1)
    model = WDAClassifier(lr=0.01, callbacks=[("rate", scheduler)], **QUICK).fit(X, y, X)
    assert_allclose([e["lr"] for e in model.history_], [1e-2, 1e-2, 1e-3, 1e-3, 1e-4])


def resumable(kind, path, watch):
    checkpoint = cb.Checkpoint(monitor=None, dirname=str(path))
    return kind(callbacks=[watch, checkpoint, cb.LoadInitState(checkpoint)], random_state=0)


@pytest.mark.parametrize("stop", [4, 12])
def test_an_interrupted_fit_resumes(stop, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        resumable(WDAClassifier, tmp_path, Watch(stop)).fit(X, y, TARGET)
    model = resumable(WDAClassifier, tmp_path, watch := Watch()).fit(X, y, TARGET)
    assert watch.epochs_ == 21 - stop
    cosine = 0.003 * (1 + np.cos(np.pi * np.arange(20) / 20)) / 2
    assert_allclose([epoch["lr"] for epoch in model.history_], cosine)
    assert model.score(TARGET, TRUTH) > 0.97


def test_a_checkpoint_of_another_fit_does_not_skip_the_adaptation(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        resumable(WDAClassifier, tmp_path, Watch(20)).fit(X, y, X)
    model = resumable(WDAClassifier, tmp_path, watch := Watch()).fit(X, y, TARGET)
    assert watch.epochs_ == 20 and model.score(TARGET, TRUTH) > 0.97


def test_motl_resumes_in_its_last_stage(tmp_path):
    data = X, y, TARGET[::12], TRUTH[::12]
    with pytest.raises(KeyboardInterrupt):
        resumable(MOTLClassifier, tmp_path, Watch(12 + 20 + 16)).fit(*data)
    model = resumable(MOTLClassifier, tmp_path, watch := Watch()).fit(*data)
    assert watch.epochs_ == 12 + 5  # the scoring round, and what was left of the fine-tuning
    assert model.score(TARGET, TRUTH) > 0.93


def test_other_stock_callbacks(tmp_path, capsys):
    end = cb.TrainEndCheckpoint(dirname=str(tmp_path), f_pickle="net.pkl")
    stock = [cb.Freezer("backbone.stem*"), cb.GradientNormClipping(1), cb.PrintLog(sink=str), end]
    model = WDAClassifier(callbacks=[*stock, cb.ProgressBar()], **QUICK).fit(X, y, X)
    assert model.score(X, y) == 1
    assert_array_equal(model.net_.module_.backbone.stem[2].weight.detach(), 1)
    saved = torch.load(tmp_path / "train_end_params.pt")
    torch.testing.assert_close(saved, model.net_.module_.state_dict())


@pytest.mark.parametrize("method", [DANNClassifier, DCTLNClassifier])
@pytest.mark.parametrize("optimizer", ["sgd", torch.optim.SGD])
def test_adversarial_methods_train_with_sgd(method, optimizer):
    model = method(optimizer=optimizer, lr=0.02, random_state=0).set_params(optimizer__momentum=0.8)
    assert model.fit(X, y, TARGET).score(TARGET, TRUTH) > 0.9


class Sized(OwnModule):
    def __init__(self, size=32):
        super().__init__()
        self.layers[0] = torch.nn.Linear(6, size)


@pytest.mark.parametrize("module", [Sized, Sized()])
def test_prefixed_settings_are_set_cloned_and_searched(module):
    model = WDAClassifier(module, **QUICK).set_params(optimizer__betas=(0.5, 0.9))
    grid = {"wdaclassifier__module__size": [1, 12], "wdaclassifier__optimizer__eps": [1e-6]}
    search = skfd.GridSearchCV(skfd.make_pipeline(model), grid, error_score="raise").fit(X, y)
    best = pickle.loads(pickle.dumps(search.best_estimator_[-1]))
    assert best.embed(X).shape == (180, 12) and clone(best).get_params()["module__size"] == 12
    group = best.net_.optimizer_.param_groups[0]
    assert (group["betas"], group["eps"]) == ((0.5, 0.9), 1e-6)
    assert model.module_params is None


@pytest.mark.parametrize("setting", ["optimizer__momentum", "module__size"])
def test_a_misspelt_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{setting} is no setting of"):
        WDAClassifier().set_params(**{setting: 1}).fit(X, y)


def test_the_user_can_go_on_with_the_net():
    model = WDAClassifier(**QUICK).fit(X, y)
    before = model.score(TARGET, TRUTH)
    with pytest.raises(ValueError, match="class numbers"):
        model.net_.partial_fit(TARGET, TRUTH)
    rows = np.random.default_rng(0).permutation(180)[:129]  # the last batch has one row
    model.net_.set_params(lr=0.01, max_epochs=10)
    model.net_.partial_fit(TARGET[rows], np.searchsorted(model.classes_, TRUTH[rows]))
    assert len(model.net_.history) == 15
    assert before < 0.92 and model.score(TARGET, TRUTH) > 0.97
    assert model.adapt(TARGET + 0.2).score(TARGET + 0.2, TRUTH) > 0.97
