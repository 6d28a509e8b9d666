"""SciPy's distributions by name, since restoring their own state would execute text from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from scipy import stats


@dataclass
class NamedDistribution:
    """A frozen distribution, as its name in ``scipy.stats`` and its arguments."""

    name: str
    args: tuple[Any, ...]
    kwds: dict[str, Any]

    @staticmethod
    def fits(value: Any) -> bool:
        """Tell whether a value is one of SciPy's own frozen distributions."""
        family = getattr(value, "dist", None)
        return family is not None and type(_family(getattr(family, "name", None))) is type(family)

    @classmethod
    def of(cls, frozen: Any) -> Self:
        """Describe a frozen distribution."""
        return cls(frozen.dist.name, frozen.args, frozen.kwds)

    def freeze(self) -> Any:
        """Return the distribution itself."""
        return _family(self.name)(*self.args, **self.kwds)


def _family(name: Any) -> Any:
    family = getattr(stats, str(name), None)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None
