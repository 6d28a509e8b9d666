"""skfd relies only on what scikit-learn publishes, and its files outlive a release of it."""

import ast
import importlib
import inspect
import json
import re
import zipfile
from pathlib import Path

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


SOURCES = {path: ast.parse(path.read_text("utf-8")) for path in (ROOT / "skfd").rglob("*.py")}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def names_in(tree):
    """Yield the names of a module's attributes and functions, and text that could be one."""
    for node in ast.walk(tree):
        for name in (
            getattr(node, "attr", None),
            getattr(node, "name", None),
            getattr(node, "value", None),
        ):
            if isinstance(name, str):
                yield name


def test_nothing_private_is_imported_from_scikit_learn():
    imported = {
        f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip(".")
        for tree in SOURCES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    imported = {name for name in imported if name.partition(".")[0] == "sklearn"}
    assert "sklearn.base.clone" in imported
    assert not {name for name in imported if any(map(is_private, name.split(".")))}


def test_no_private_attribute_of_scikit_learn_is_used_or_overridden():
    modules = [
        "base", "pipeline", "calibration", "ensemble._voting", "metrics._scorer",
        "model_selection._search", "model_selection._split", "utils._metadata_requests",
        "callback._callback_support", "callback._callback_context",
    ]  # fmt: skip
    text = "".join(
        Path(importlib.import_module(f"sklearn.{m}").__file__).read_text("utf-8") for m in modules
    )
    # Names of one word, such as _fit, are left out, since anyone may choose them.
    theirs = set(re.findall(r"(?:self\.|estimator\.|    def )(_[a-z]+_\w+)", text))
    ours = {name for tree in SOURCES.values() for name in names_in(tree)}
    assert not ours & {"f_locals", "f_back", "currentframe", "_getframe"}
    # scikit-learn's reference documents this method, for estimators that support callbacks.
    assert ours & theirs == {"_init_callback_context"}
    for cls in filter(inspect.isclass, (getattr(skfd, name) for name in skfd.__all__)):
        defined = {"skfd": set(), "sklearn": set()}
        for base in cls.__mro__:
            methods = {name for name, value in vars(base).items() if inspect.isfunction(value)}
            defined.get(base.__module__.partition(".")[0], set()).update(methods)
        assert not set(filter(is_private, defined["skfd"] & defined["sklearn"])), cls
