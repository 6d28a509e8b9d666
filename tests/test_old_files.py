"""What earlier releases saved still opens, and gives the answers that it gave then."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose

import skfd
from tests.fixtures.make import OwnBackbone, OwnWDA
from tests.helpers import ROOT, textbook

FORMAT_1 = ROOT / "tests" / "fixtures" / "format1"
MODELS = [
    pytest.param(path.with_name(name), id=f"{path.parent.name}-{name}")
    for path in sorted(FORMAT_1.parent.glob("format*/expected.npz"))
    for name in np.load(path)
]


def open_file(stem):
    trusted = [OwnBackbone, OwnWDA] if stem.name == "own_code" else []
    trusted += [skfd.plot.FeatureRecorder] if stem.name == "recorder" else []
    return skfd.load(stem.with_suffix(".skfd"), trusted=trusted)


def assert_same_answers(model, stem):
    found = model.predict_proba(np.load(stem.with_name("windows.npy")))
    assert_allclose(found, np.load(stem.with_name("expected.npz"))[stem.name], atol=2e-4)


@pytest.mark.parametrize("stem", MODELS)
def test_files_and_pickles_predict_what_they_did(stem):
    assert_same_answers(open_file(stem), stem)
    assert_same_answers(joblib.load(stem.with_suffix(".joblib")), stem)


def test_a_full_size_diagnoser():
    labels = ["normal", "inner", "outer"]
    windows, _ = skfd.make_windows([textbook(c, seconds=0.5) for c in labels], duration=0.5)
    model = skfd.load(FORMAT_1 / "full_size_diagnoser.skfd")
    expected = np.loadtxt(FORMAT_1 / "full_size_diagnoser.txt")
    assert_allclose(model.predict_proba(windows), expected, atol=1e-3)
    assert skfd.diagnose(model, windows)["fault"].tolist() == labels
