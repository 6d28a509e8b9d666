"""Carrying scikit-learn's own objects in a file from one of its releases to another.

scikit-learn promises nothing about an estimator that another of its releases stored. This module
covers what changed between 1.9 and 1.10, which are the releases that skfd is tested with.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree, DecisionTreeRegressor
from sklearn.utils.metadata_routing import MetadataRequest

from skfd.utils import Versioned

Release = tuple[int, int]

OLDEST, NEWEST = (1, 9), (1, 10)
# 1.10 removed the first two classes, and needs a learned attribute of the third that 1.9 lacks.
_NOT_UPGRADED = {"PassiveAggressiveClassifier", "PassiveAggressiveRegressor", "SplineTransformer"}
# 1.9 cannot read these as 1.10 stores them, or would predict differently with them.
_NOT_DOWNGRADED = {
    "CalibratedClassifierCV", "DecisionTreeClassifier", "DecisionTreeRegressor",
    "ExtraTreeClassifier", "ExtraTreeRegressor", "GammaRegressor", "LogisticRegression",
    "LogisticRegressionCV", "MDS", "PoissonRegressor", "SplineTransformer", "TweedieRegressor",
}  # fmt: skip
# In 1.9 these arguments held "warn", as notice of the defaults that 1.10 gives them.
_CHANGED_DEFAULTS = {"copy", "init", "l1_ratios", "use_legacy_attributes"}
# 1.10 warns about these arguments of the logistic regressions, even at their defaults in 1.9.
_DEPRECATED_DEFAULTS = {"C": 1, "dual": False, "intercept_scaling": 1}


def release_of(version: str) -> Release:
    """Return the first two numbers of a version such as ``"1.9.1"``."""
    major, minor = version.split(".")[:2]
    return int(major), int(minor)


INSTALLED = release_of(sklearn.__version__)


def check_release(written: Release, classes: set[str], path: Any) -> None:
    """Raise if classes that one release wrote cannot be trusted to work in the installed one."""
    if written > INSTALLED:
        refused = classes if written > NEWEST else classes & _NOT_DOWNGRADED
    else:
        refused = classes & _NOT_UPGRADED if written < NEWEST <= INSTALLED else set()
    if refused:
        name = f"{written[0]}.{written[1]}"
        raise ValueError(
            f"{path} holds {sorted(refused)} from scikit-learn {name}, which would not work the "
            f"same in the installed {sklearn.__version__}. Open it with scikit-learn {name}, or "
            "fit the model again."
        )


def migrate(model: Any, written: Release | None) -> Any:
    """Change the model's parts in place, so that they work as they did in the writing release.

    Pipelines and metadata requests are mended even if that release is not known.
    """
    for part in list(_parts(model, {})):
        if INSTALLED < NEWEST:
            if isinstance(part, Pipeline) and isinstance(names := part.transform_input, tuple):
                # 1.9 rejects a tuple, and the default of 1.10 is one.
                part.transform_input = None if names == ("X_val",) else list(names)
        elif isinstance(part, MetadataRequest):
            _rebuild_requests(part)
        elif written is not None and written < NEWEST and isinstance(part, BaseEstimator):
            _upgrade(part)
    return model


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """Yield every object that a model holds, at any depth, once."""
    if id(value) in seen or isinstance(value, type) or inspect.ismodule(value):
        return
    seen[id(value)] = value
    yield value
    children: Iterable[Any] = getattr(value, "__dict__", {}).values()
    if isinstance(value, dict | list | tuple):
        children = value.values() if isinstance(value, dict) else value
    elif isinstance(value, np.ndarray) and value.dtype == object:
        children = np.asarray(value).flat
    for child in children:
        yield from _parts(child, seen)


def _upgrade(part: Any) -> None:
    """Bring one estimator from 1.9 to 1.10."""
    stock = next(cls for cls in type(part).__mro__ if cls.__module__.startswith("sklearn."))
    for name, argument in inspect.signature(stock).parameters.items():
        value = vars(part).get(name)
        is_notice = name in _CHANGED_DEFAULTS and isinstance(value, str) and value == "warn"
        if (is_notice or name not in vars(part)) and argument.default is not argument.empty:
            setattr(part, name, argument.default)
    if isinstance(part, LogisticRegression | LogisticRegressionCV):
        _upgrade_regression(part)
    if isinstance(part, BaseDecisionTree) and hasattr(part, "tree_"):
        part.tree_, part.is_categorical_ = _rebuild_tree(*part.tree_), None
    if isinstance(part, CalibratedClassifierCV):
        for pair in getattr(part, "calibrated_classifiers_", ()):
            if hasattr(pair.estimator, "predict_proba"):
                pair.estimator = CalibrationScores(pair.estimator, pair.method)


def _rebuild_requests(old: MetadataRequest) -> None:
    """Repeat the requests on a new object, since those of 1.10 have more attributes."""
    new = MetadataRequest(owner=old.owner)
    if vars(new).keys() <= vars(old).keys():
        return
    for method, stored in vars(old).items():
        for name, alias in getattr(stored, "requests", {}).items():
            getattr(new, method).add_request(param=name, alias=alias)
    vars(old).update(vars(new))


def _upgrade_regression(model: Any) -> None:
    """Say what ``penalty`` said, which 1.10 removed, by the arguments that are left."""
    penalty, single = vars(model).pop("penalty", "deprecated"), "C" in vars(model)
    if penalty in ("l1", "l2"):
        ratio = float(penalty == "l1")
        model.set_params(**{"l1_ratio": ratio} if single else {"l1_ratios": (ratio,)})
    elif penalty is None:
        model.set_params(C=np.inf, l1_ratio=0.0)
    for name, default in _DEPRECATED_DEFAULTS.items():
        if vars(model).get(name) == default:
            setattr(model, name, "deprecated")


def _rebuild_tree(arguments: tuple[Any, ...], state: dict[str, Any]) -> Any:
    """Build a tree of 1.10, whose nodes can split on categories, from the parts of one of 1.9."""
    build, _, example = DecisionTreeRegressor().fit([[0], [1]], [0, 1]).tree_.__reduce__()
    split, leaf = example["nodes"][:1], example["nodes"][1:2]
    old = state["nodes"]
    nodes = np.zeros(len(old), example["nodes"].dtype)
    nodes[old["left_child"] >= 0], nodes[old["left_child"] < 0] = split, leaf
    for name in old.dtype.names:
        nodes[name] = old[name]
    tree = build(*arguments, np.full(arguments[0], -1))  # -1 marks a numerical column
    tree.__setstate__(state | {"nodes": nodes})
    return tree


class CalibrationScores(Versioned, ClassifierMixin, BaseEstimator):
    """Gives a calibrator from scikit-learn 1.9 the scores that it was fitted on.

    1.9 calibrates a classifier's decision function, or else its probabilities. 1.10 calibrates the
    logits of its probabilities, unless it has only a decision function, as this class does.
    """

    def __init__(self, estimator: Any, method: str) -> None:
        self.estimator = estimator
        self.method = method
        self.classes_ = estimator.classes_

    def decision_function(self, X: Any) -> NDArray[Any]:
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(X)
        proba = self.estimator.predict_proba(X)
        return proba[:, 1] if proba.shape[1] == 2 and self.method != "temperature" else proba
