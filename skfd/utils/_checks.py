"""Checks of scalar arguments and of memory, shared by every layer."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import psutil

# Where Linux states a container's limit, in the second and the first version of its cgroups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_number(
    value: Any,
    name: str,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    at_most: float = math.inf,
) -> float:
    """Return ``value`` as a float, or raise if it is not finite and within the bounds."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and above < float(value) < below and at_least <= float(value) <= at_most:
        return float(value)
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    limits = " and".join(f" {word} {x:g}" for word, x in bounds.items() if math.isfinite(x))
    raise ValueError(f"{name} must be a finite number{limits}; got {value!r}.")


def check_count(value: Any, name: str, *, at_least: int = 1, at_most: float = math.inf) -> int:
    """Return ``value`` as an int, or raise if it is not a whole number within the bounds."""
    if (
        isinstance(value, Integral)
        and not isinstance(value, bool)
        and at_least <= int(value) <= at_most
    ):
        return int(value)
    most = f" and at most {at_most:,}" if math.isfinite(at_most) else ""
    raise ValueError(f"{name} must be a whole number of at least {at_least}{most}; got {value!r}.")


def check_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    """Raise if ``value`` is not one of ``choices``."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse an array that cannot fit in memory, before any work is done on it."""
    if n_bytes < 2**27:
        return
    available = _available_memory()
    if n_bytes > available:
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB of "
            f"memory is available. {remedy}"
        )


def _available_memory() -> int:
    """Return the bytes that the machine, a container and this process's own limit all allow."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    for path in map(Path, _CONTAINER_LIMITS):
        if path.is_file() and (limit := path.read_text().strip()).isdecimal():
            room.append(int(limit) - used.rss)
    if hasattr(process, "rlimit") and (most := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(most - used.vms)
    return max(min(room), 0)
