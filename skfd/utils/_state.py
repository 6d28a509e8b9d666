"""The version that a stored estimator carries."""

from __future__ import annotations

import inspect
from functools import cache
from pkgutil import resolve_name
from typing import Any

FORMAT_VERSION = 4
VERSION_KEY = "_skfd_version"


class Versioned:
    """Mixin that stamps an estimator's state with a version, and upgrades an older one.

    Model files and pickles both pass through here. A constructor argument that is newer than the
    state gets its default.
    """

    def _store(self, state: dict[str, Any]) -> dict[str, Any]:
        """Return the attributes as plain values and arrays."""
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        """Undo :meth:`_store`."""
        vars(self).update(state)

    def __getstate__(self) -> dict[str, Any]:
        return self._store(dict(vars(self))) | {VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(VERSION_KEY, 1)
        if version != FORMAT_VERSION:
            # pickle calls the class itself, so this is the only way up to the upgrades.
            state = resolve_name("skfd.persistence:upgrade")(type(self), state, version)
        self._restore(_defaults(type(self)) | state)  # type: ignore[arg-type]


@cache
def _defaults(cls: type) -> dict[str, Any]:
    constructors = [vars(base).get("__init__") for base in reversed(cls.__mro__)]
    return {
        name: parameter.default
        for constructor in constructors
        if inspect.isfunction(constructor) and constructor.__module__.startswith("skfd.")
        for name, parameter in inspect.signature(constructor).parameters.items()
        if parameter.default is not parameter.empty
    }
