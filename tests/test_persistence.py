import json
import os
import pickle
import zipfile

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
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


@pytest.mark.parametrize("function", [os.system, save, joblib.load])
def test_other_functions_are_not_trusted(function, path):
    save(FunctionTransformer(function).fit(X), path)
    with pytest.raises(TypeError, match="not trusted"):
        load(path)


def test_distributions_are_stored_by_name_and_never_trusted_as_objects(path):
    space = {"C": loguniform(1, 100)}
    save(skfd.RandomizedSearchCV(SVC(), space, n_iter=1).fit(X, y), path)
    assert load(path).param_distributions["C"].median() == pytest.approx(10)
    save(FunctionTransformer(kw_args=space).fit(X), path)
    with pytest.raises(TypeError, match="not trusted.*scipy.stats"):
        load(path)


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
        archive.writestr("skfd.json", json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="version 2.*upgrade"):
        load(path)


def test_a_model_set_to_a_missing_gpu_opens_on_the_cpu(path):
    save(load(path).set_params(device="cuda:99"), path)
    assert load(path).score(X, y) == 1
