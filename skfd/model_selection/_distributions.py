"""SciPy's distributions by name, since restoring their own state would execute text from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from scipy import stats


@dataclass
class NamedDistribution:
    """A frozen distribution, as its name in ``scipy.stats`` and its arguments."""

    name: str
    args: tuple[Any, ...]
    kwds: dict[str, Any]


def _family(name: Any) -> Any:
    family = getattr(stats, str(name), None)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None


def convert(space: Any, *, to_names: bool) -> Any:
    """Swap the distributions in a search's parameter space for their names, or back."""
    if isinstance(space, list):
        return [convert(part, to_names=to_names) for part in space]
    if not isinstance(space, dict):
        return space
    return {key: (_by_name if to_names else _from_name)(value) for key, value in space.items()}


def _by_name(value: Any) -> Any:
    family = getattr(value, "dist", None)
    if family is None or type(_family(getattr(family, "name", None))) is not type(family):
        return value
    return NamedDistribution(family.name, value.args, value.kwds)


def _from_name(value: Any) -> Any:
    if not isinstance(value, NamedDistribution):
        return value
    return _family(value.name)(*value.args, **value.kwds)
