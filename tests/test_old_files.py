"""What earlier releases saved still opens, and gives the answers that it gave then."""

import warnings
import zlib
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import skfd
from skfd.features import _envelope
from skfd.nn import build_network
from skfd.persistence import load_pickle
from skfd.signal import EnvelopeRecipe
from tests.fixtures.make import OwnBackbone, OwnWDA
from tests.fixtures.make_scikit_learn import RELEASE
from tests.helpers import ROOT, textbook

FORMAT_1 = ROOT / "tests" / "fixtures" / "format1"
MODELS = [
    pytest.param(path.with_name(name), id=f"{path.parent.name}-{name}")
    for path in sorted(FORMAT_1.parent.glob("format*/expected.npz"))
    for name in np.load(path)
]


def open_file(stem):
    trusted = [OwnBackbone, OwnWDA] if stem.name == "own_code" else []
    return skfd.load(stem.with_suffix(".skfd"), trusted=trusted)


def assert_same_answers(model, stem):
    found = model.predict_proba(np.load(stem.with_name("windows.npy")))
    assert_allclose(found, np.load(stem.with_name("expected.npz"))[stem.name], atol=2e-4)


@pytest.mark.parametrize("stem", MODELS)
def test_files_and_pickles_predict_what_they_did(stem):
    assert_same_answers(open_file(stem), stem)
    assert_same_answers(load_pickle(stem.with_suffix(".joblib")), stem)
    if stem.name == "calibrated" and RELEASE != "1.9":  # joblib cannot migrate it
        with pytest.warns(InconsistentVersionWarning):
            joblib.load(stem.with_suffix(".joblib"))
    else:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            assert_same_answers(joblib.load(stem.with_suffix(".joblib")), stem)


def test_a_full_size_diagnoser():
    labels = ["normal", "inner", "outer"]
    windows, _ = skfd.make_windows([textbook(c, seconds=0.5) for c in labels], duration=0.5)
    model = skfd.load(FORMAT_1 / "full_size_diagnoser.skfd")
    expected = np.loadtxt(FORMAT_1 / "full_size_diagnoser.txt")
    assert_allclose(model.predict_proba(windows), expected, atol=1e-3)
    assert skfd.diagnose(model, windows)["fault"].tolist() == labels


@pytest.mark.parametrize("stem", MODELS)
def test_an_old_model_is_saved_again_whole(stem, tmp_path):
    model = open_file(stem)
    skfd.save(model, tmp_path / "model")
    again = skfd.load(tmp_path / "model", trusted=[OwnBackbone, OwnWDA])
    assert_same_answers(again, stem)
    assert clone(again).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize("folder", sorted(FORMAT_1.parent.glob("format*")), ids=lambda p: p.name)
def test_a_changed_constant_leaves_old_models_alone_and_the_fixtures_would_notice(
    folder, monkeypatch
):
    monkeypatch.setattr(_envelope, "EnvelopeRecipe", partial(EnvelopeRecipe, narrow_hz=2000))
    model = open_file(folder / "wda")
    assert_same_answers(model, folder / "wda")
    model[0].fit(np.load(folder / "windows.npy"))  # which takes up the new constant
    with pytest.raises(AssertionError):
        assert_same_answers(model, folder / "wda")


def test_old_windows_join_new_ones():
    new, _ = skfd.make_windows(textbook("outer", seconds=0.25), duration=0.25)
    both = np.concatenate([skfd.upgrade_windows(np.load(FORMAT_1 / "windows.npy")), new])
    assert skfd.diagnose(open_file(FORMAT_1 / "diagnoser"), both)["name"].iloc[-1] == "outer0"


def test_resnet50_keeps_the_names_and_shapes_of_its_weights():
    weights = build_network("resnet50", (3, 64, 64), 2, width=0, depth=0, seed=0).state_dict()
    layout = repr([(name, tuple(value.shape)) for name, value in weights.items()])
    assert zlib.crc32(layout.encode()) == 368359491  # as in format 1; a file would take 94 MB


@pytest.mark.parametrize("path", sorted(FORMAT_1.parent.glob("*/monitor.skfd")))
def test_a_monitor_keeps_its_baseline_and_its_alerts(path):
    monitor, X = skfd.load(path), np.load(path.with_name("windows.npy"))
    found, expected = monitor.assess(X), pd.read_csv(path.with_suffix(".csv"))
    alerts = expected["status"] == "alert"
    assert found["status"][0] == "ok" and set(found["status"][alerts]) == {"alert"}
    assert found["fault"][alerts].tolist() == expected["fault"][alerts].tolist()
    rises = monitor.indicators(X).set_index("indicator", append=True).eval("level - baseline")
    assert_allclose(rises[list(expected["indicator"].items())], expected["rise_db"], atol=0.3)


@pytest.mark.parametrize("folder", sorted(FORMAT_1.parent.glob("format*")), ids=lambda p: p.name)
def test_a_diagnoser_still_knows_how_loud_its_machine_was(folder):
    usual = textbook("normal", machine="rig", seed=5)
    quiet, loud = (replace(usual, signal=gain * usual.signal) for gain in (0.05, 10))
    model = open_file(folder / "diagnoser")
    codes = [skfd.diagnose(model, recording)["code"].item() for recording in (quiet, loud, usual)]
    assert codes[:2] == ["too_quiet", "too_loud"] and codes[2] not in codes[:2]
