import json
import os
import pickle
import zipfile
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import pywt
import sklearn
import torch
from numpy.testing import assert_array_equal
from scipy.stats import loguniform, zscore
from sklearn import model_selection
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import export_graphviz
from skorch import callbacks
from skorch.callbacks import EarlyStopping
from torch import nn

import skfd
from skfd import load, make_pipeline, save
from skfd.pipeline import call_with_target
from tests.helpers import BEARING, QUICK, blobs, simulated
from tests.test_nn import OwnModule

X, y = blobs()
WINDOWS, LABELS = simulated(0)
WDA = make_pipeline(skfd.EnvelopeTransformer(bearing=BEARING), skfd.WDAClassifier(**QUICK))
MODELS = [
    WDA,
    make_pipeline(skfd.STFTTransformer(), skfd.DANNClassifier(optimizer=torch.optim.Adam, **QUICK)),
    make_pipeline(
        skfd.WPDTransformer(), skfd.MOTLClassifier(weighter=skfd.InstanceWeighter(), **QUICK)
    ),
    make_pipeline(
        skfd.WaveletFeatures(), skfd.InstanceWeightedClassifier(RandomForestClassifier(5))
    ),
    make_pipeline(
        skfd.WaveletFeatures(),
        skfd.CORALClassifier(nn.Sequential(nn.Linear(96, 8), nn.BatchNorm1d(8)), **QUICK),
    ),
    skfd.DCTLNClassifier(callbacks=[EarlyStopping("train_loss")], max_epochs=1),
    skfd.BearingDiagnoser(n_simulated=60, max_epochs=2),
    skfd.GridSearchCV(
        WDA, {"wdaclassifier": [skfd.DDCClassifier(**QUICK)]}, cv=skfd.RecordingKFold(2)
    ),
    skfd.RandomizedSearchCV(
        WDA, {"wdaclassifier__lr": loguniform(1e-3, 1e-2)}, n_iter=1, scoring="cluster_agreement"
    ),
]


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
def test_round_trips_are_exact(model, tmp_path):
    model = clone(model)
    call_with_target(model, "fit", WINDOWS, LABELS, {"X_target": WINDOWS, "y_target": LABELS}, {})
    save(model, tmp_path / "model")
    joblib.dump(model, tmp_path / "joblib")
    for copy in (
        load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "joblib"),
    ):
        assert_array_equal(copy.predict_proba(WINDOWS), model.predict_proba(WINDOWS))
        assert_array_equal(copy.predict(WINDOWS), model.predict(WINDOWS))


@pytest.fixture
def path(tmp_path):
    save(skfd.WDAClassifier(**QUICK).fit(X, y, X), tmp_path / "model")
    return tmp_path / "model"


def test_the_file_does_not_grow_with_the_training_data(path):
    size = path.stat().st_size
    big = np.tile(X, (30, 1)), np.tile(y, 30)
    save(skfd.WDAClassifier(**QUICK).fit(*big, big[0]), path)
    assert path.stat().st_size < 1.02 * size


@pytest.mark.parametrize("module", [OwnModule, OwnModule()])
def test_a_users_class_needs_trust(module, path):
    model = skfd.WDAClassifier(module, **QUICK).fit(X, y)
    save(model, path)
    with pytest.raises(TypeError, match="OwnModule.*trusted="):
        load(path)
    assert_array_equal(load(path, trusted=[OwnModule]).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "function", [os.system, save, joblib.load, np.load, np.savetxt, export_graphviz]
)
def test_other_functions_are_not_trusted(function, path):
    model = FunctionTransformer(function).fit(X)
    with pytest.raises(ValueError, match="would not trust"):
        save(model, path)
    save(model, path, trusted=[function])
    with pytest.raises(TypeError, match="not trusted"):
        load(path)


def test_distributions_are_stored_by_name_and_never_trusted_as_objects(path):
    space = {"C": loguniform(1, 100)}
    save(skfd.RandomizedSearchCV(SVC(), space, n_iter=1).fit(X, y), path)
    assert load(path).param_distributions["C"].median() == pytest.approx(10)
    with pytest.raises(ValueError, match="would not trust.*scipy.stats"):
        save(FunctionTransformer(kw_args={"family": loguniform}).fit(X), path)


def test_a_refused_or_failed_save_keeps_the_old_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="cannot be stored safely"):
        save(make_pipeline(FunctionTransformer(lambda rows: rows), SVC()).fit(X, y), path)
    with pytest.raises(NotFittedError):
        save(skfd.WDAClassifier(), path)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError, match="Could not save"):
        save(SVC().fit(X, y), path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


def test_truncated_and_newer_files(path):
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ValueError, match="truncated"):
        load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("skfd.json", json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match="version 99.*upgrade"):
        load(path)


def test_a_model_set_to_a_missing_gpu_opens_on_the_cpu(path):
    save(load(path).set_params(device="cuda:99"), path)
    assert load(path).score(X, y) == 1


def wda(**settings):
    return skfd.WDAClassifier(max_epochs=1, random_state=0, **settings)


def with_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        return wda().set_fit_request(X_target=True)


ORDINARY = {
    "range": lambda _: skfd.GridSearchCV(wda(), {"width": range(1, 3)}),
    "tuples in a grid": lambda _: skfd.GridSearchCV(
        MLPClassifier(max_iter=5), {"hidden_layer_sizes": [(2, 2), (3, 3)]}
    ),
    "modules in a grid": lambda _: skfd.GridSearchCV(wda(), {"module": [nn.Linear(6, 3), None]}),
    "stock search": lambda _: model_selection.RandomizedSearchCV(
        wda(), {"lr": loguniform(1e-3, 1e-2)}, n_iter=1, cv=model_selection.StratifiedKFold(2)
    ),
    "device": lambda _: wda(device=torch.device("cpu")),
    "series": lambda _: wda(target_proportions=pd.Series({"normal": 1})),
    "routing": lambda _: with_routing(),
    "callbacks": lambda folder: wda(
        callbacks=[
            callbacks.LRScheduler(torch.optim.lr_scheduler.StepLR, step_size=1),
            callbacks.Checkpoint(dirname=folder),
            callbacks.EpochScoring("accuracy"),
            callbacks.Freezer("backbone.stem*"),
            callbacks.ProgressBar(),
            ("clip", callbacks.GradientNormClipping(1)),
        ]
    ),
    "functions": lambda folder: make_pipeline(
        FunctionTransformer(zscore, kw_args={"axis": 1}),
        FunctionTransformer(partial(np.clip, min=-1, max=1)),
        SelectKBest(f_classif, k=3),
        LinearDiscriminantAnalysis(),
        memory=joblib.Memory(folder, verbose=0),
    ),
    "wavelet": lambda _: make_pipeline(skfd.WaveletFeatures(pywt.Wavelet("haar"), 1), wda()),
    "ensemble": lambda _: StackingClassifier(
        [
            ("boost", HistGradientBoostingClassifier(max_iter=2)),
            ("process", GaussianProcessClassifier()),
            ("near", KNeighborsClassifier()),
            ("wda", wda()),
        ],
        cv=2,
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("case", ORDINARY)
def test_what_save_accepts_opens_without_trust_and_fits_again(case, tmp_path):
    model = ORDINARY[case](tmp_path).fit(X, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.fit(X, y).classes_.tolist() == ["inner", "normal", "outer"]
    if hasattr(model, "cv_results_"):
        assert loaded.cv_results_.keys() == model.cv_results_.keys()


def test_true_and_false_as_labels(path):
    save(wda(class_weight={True: 2, False: 1}).fit(X, y == "normal"), path)
    assert load(path).class_weight == {True: 2, False: 1}


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_a_file_holds_no_rows_and_no_private_names(path):
    recorder = skfd.plot.FeatureRecorder(X, X)
    scorer = skfd.model_selection.make_target_scorer("cluster_agreement", X)
    search = model_selection.GridSearchCV(wda(callbacks=[recorder]), {}, scoring=scorer, cv=2)
    save(search.fit(X, y), path)
    assert X[0].tobytes() not in contents(path) and b'"skfd.' not in contents(path)
    assert recorder.X is X
    assert load(path).best_estimator_.fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="holds no rows"):
        load(path).score(X, y)


@pytest.mark.skipif(os.name != "posix", reason="permission bits are POSIX's")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(mode, path):
    path.chmod(mode)
    save(load(path), path)
    assert path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("change", [{"width": 32}, {"module": "motl_mlp"}, {"optimizer": "none"}])
def test_settings_changed_after_the_fit_leave_the_model_as_it_is(change, path):
    model = load(path)
    expected = model.predict_proba(X)
    save(model.set_params(**change), path)
    for copy in model, load(path), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(X), expected)
        assert copy.get_params().items() >= change.items()
