"""A model as records, which say what its parts mean and name none of skfd's modules.

A record is a dictionary that skops stores like any other. Other libraries' objects stay as they
are, with records in place of any of our objects that they hold.
"""

from __future__ import annotations

import copy
import inspect
from collections import UserList
from types import FunctionType, MethodType, ModuleType
from typing import Any

from sklearn.callback import FitCallback
from sklearn.utils.metadata_routing import MetadataRequest
from skorch.callbacks import Callback, ParamMapper

from skfd.persistence._kinds import find_kind, kind_of
from skfd.persistence._upgrades import upgrade
from skfd.persistence._values import CODECS
from skfd.utils import FORMAT_VERSION, VERSION_KEY, Versioned

_KIND = "skfd kind"
_NAME = "name"  # the kind of a record that stands for a class or function itself
# Arguments that hold a user's rows, which a model file must not give away.
_ROWS = {"FeatureRecorder": ("X", "X_target"), "TargetScorer": ("X_target", "y_target")}


class _Rewriter:
    """Rebuilds a graph of containers and objects, and shares whatever has not changed."""

    def __init__(self) -> None:
        self.done: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | ModuleType):
            return value
        if id(value) not in self.done:
            self.done[id(value)] = value, value  # this ends a cycle, and keeps the id in use
            self.done[id(value)] = value, self.rewrite(value)
        return self.done[id(value)][1]

    def attributes(self, value: Any) -> dict[str, Any]:
        """Return those attributes of an object that are to be kept."""
        return vars(value)

    def rewrite(self, value: Any) -> Any:
        """Return the value with its parts rewritten."""
        kind: Any = type(value)
        if isinstance(value, list | tuple):
            items = [self(item) for item in value]
            if _same(items, value):
                return value
            return kind(*items) if hasattr(value, "_fields") else kind(items)
        if isinstance(value, dict):
            entries = {key: self(item) for key, item in value.items()}
            return value if _same(entries.values(), value.values()) else _refilled(value, entries)
        if not hasattr(value, "__dict__") or isinstance(value, type | FunctionType | MethodType):
            return value
        attributes = {name: self(item) for name, item in self.attributes(value).items()}
        if _same(attributes.values(), vars(value).values()):
            return value
        new = kind.__new__(kind)
        vars(new).update(attributes)
        return new


def _same(new: Any, old: Any) -> bool:
    return len(new) == len(old) and all(a is b for a, b in zip(new, old, strict=True))


def _refilled(mapping: dict[Any, Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    mapping = copy.copy(mapping)
    mapping.update(entries)
    return mapping


class _ToRecords(_Rewriter):
    def rewrite(self, value: Any) -> Any:
        if kind := kind_of(value):
            return {_KIND: _NAME, "data": kind}
        if isinstance(value, Versioned):
            return self._estimator(value)
        if kind := kind_of(type(value)):
            names = inspect.signature(type(value)).parameters
            arguments = {n: None if n in _ROWS.get(kind, ()) else getattr(value, n) for n in names}
            return {_KIND: kind, "version": FORMAT_VERSION, "parameters": self(arguments)}
        for kind, codec in CODECS.items():
            if codec.matches(value):
                return {_KIND: kind, "data": self(codec.to_data(value))}
        return super().rewrite(value)

    def _estimator(self, estimator: Any) -> dict[str, Any]:
        state = _without_observers(estimator.__getstate__())
        version, names = state.pop(VERSION_KEY), inspect.signature(type(estimator)).parameters
        kinds = [kind_of(base) for base in type(estimator).__mro__]
        return {
            _KIND: next(filter(None, kinds)),
            "subclass": None if kinds[0] else type(estimator),
            "version": version,
            "parameters": self({name: state.pop(name) for name in names if name in state}),
            "learned": self(state),
        }

    def attributes(self, value: Any) -> dict[str, Any]:
        attributes = _without_observers(vars(value))
        if isinstance(value, Callback) and type(value).__module__.startswith("skorch."):
            return _callback_settings(value)
        is_routing = type(value).__module__ == MetadataRequest.__module__
        if is_routing and not isinstance(owner := attributes.get("owner", ""), str):
            # It points back at its estimator, only to name it in messages. skops allows no cycle.
            attributes["owner"] = getattr(owner, "__name__", type(owner).__name__)
        return attributes


def _without_observers(attributes: dict[str, Any]) -> dict[str, Any]:
    """Leave out scikit-learn's callbacks, such as progress bars, which belong to a process."""
    return {
        name: value
        for name, value in attributes.items()
        if not (isinstance(value, list | UserList) and value and isinstance(value[0], FitCallback))
    }


def _callback_settings(callback: Callback) -> dict[str, Any]:
    """Return a stock callback's attributes, less what a fit left in it."""
    settings = {name: value for name, value in vars(callback).items() if not name.endswith("_")}
    if isinstance(callback, ParamMapper):  # a fit replaces these two by the callback's methods
        if getattr(settings["schedule"], "__self__", None) is callback:
            settings["schedule"] = None
        if getattr(getattr(settings["at"], "func", None), "__self__", None) is callback:
            settings["at"] = settings["at"].keywords["epoch"]
    return settings


class _FromRecords(_Rewriter):
    def rewrite(self, value: Any) -> Any:
        if type(value) is not dict or _KIND not in value:
            return super().rewrite(value)
        kind = value[_KIND]
        if kind == _NAME:
            return find_kind(value["data"])
        if kind in CODECS:
            return CODECS[kind].from_data(self(value["data"]))
        cls, parameters = find_kind(kind), self(value["parameters"])
        if not issubclass(cls, Versioned):
            return cls(**upgrade(cls, parameters, value["version"]))
        subclass = value["subclass"] or cls
        if not issubclass(subclass, cls):
            raise ValueError(f"The file is damaged: {subclass!r} is no {kind}.")
        estimator = subclass.__new__(subclass)
        estimator.__setstate__(
            parameters | self(value["learned"]) | {VERSION_KEY: value["version"]}
        )
        return estimator


def to_records(model: Any) -> Any:
    """Return the model with records in place of skfd's objects. The model is not changed."""
    return _ToRecords()(model)


def from_records(stored: Any) -> Any:
    """Undo :func:`to_records`."""
    return _FromRecords()(stored)
