"""A model that one release of scikit-learn wrote works the same in another, or is refused."""

import json
import zipfile

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.svm import SVC

import skfd
from skfd.persistence import load_pickle
from tests.fixtures.make_scikit_learn import RELEASE, ROWS, X, labels_for
from tests.helpers import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
CASES = [
    (path.parent.name.removeprefix("scikit-learn-"), name)
    for path in sorted(FIXTURES.glob("scikit-learn-*/expected.npz"))
    for name in np.load(path)
]
# The beginnings of the names of the models that the other release refuses.
REFUSED = {
    ("1.9", ".skfd"): ("removed",),
    ("1.9", ".joblib"): ("removed", "forest", "boosting"),
    ("1.10", ".skfd"): ("calibrated", "regression", "forest", "boosting"),
    ("1.10", ".joblib"): ("calibrated", "regression", "forest", "boosting"),
}


def test_the_installed_release_has_fixtures():
    assert RELEASE in {written for written, _ in CASES}


@pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore::FutureWarning")  # the fixtures set C and penalty
@pytest.mark.parametrize("suffix", [".skfd", ".joblib"])
@pytest.mark.parametrize(("written", "name"), CASES)
def test_a_model_predicts_and_refits_the_same_or_is_refused(written, name, suffix, tmp_path):
    folder = FIXTURES / f"scikit-learn-{written}"
    load = skfd.load if suffix == ".skfd" else load_pickle
    if written != RELEASE and name.startswith(REFUSED[written, suffix]):
        with pytest.raises(ValueError, match=f"Open it with (scikit-learn {written}|those that)"):
            load(folder / f"{name}{suffix}")
        return
    model, expected = load(folder / f"{name}{suffix}"), np.load(folder / "expected.npz")[name]
    assert_allclose(model.predict_proba(ROWS), expected, atol=1e-6)
    skfd.save(model, tmp_path / "again")
    assert_allclose(skfd.load(tmp_path / "again").predict_proba(ROWS), expected, atol=1e-6)
    refitted = clone(model).fit(X, labels_for(name))
    assert refitted.classes_.tolist() == model.classes_.tolist()
    if name in ("regression", "lasso", "scaled"):  # these fit alike in both releases
        assert_allclose(refitted.predict_proba(ROWS), expected, atol=2e-3)


@pytest.mark.parametrize("written", ["1.9", "1.10"])
def test_metadata_requests_survive(written):
    model = skfd.load(FIXTURES / f"scikit-learn-{written}" / "routed.skfd")
    with sklearn.config_context(enable_metadata_routing=True):
        assert clone(model[-1]).get_metadata_routing().consumes("fit", ["X_target"]) == {"X_target"}


def test_a_file_from_an_untested_newer_release_is_refused(tmp_path):
    with (
        zipfile.ZipFile(FIXTURES / "scikit-learn-1.9" / "scaled.skfd") as old,
        zipfile.ZipFile(tmp_path / "newer", "w") as new,
    ):
        for name in old.namelist():
            before, after = (json.dumps(f'"{version}"').encode() for version in ("1.9.1", "2.0.0"))
            new.writestr(name, old.read(name).replace(before, after))
    with pytest.raises(ValueError, match="StandardScaler.* from scikit-learn 2.0"):
        skfd.load(tmp_path / "newer")


@pytest.mark.filterwarnings("error::FutureWarning")
def test_the_weighter_passes_no_deprecated_argument():
    y = labels_for("three")
    model = skfd.InstanceWeightedClassifier(SVC()).fit(X, y, X[::5], y[::5])
    assert model.score(X, y) > 0.7
