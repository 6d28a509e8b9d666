"""ISO 20816-3's zones for the velocity on an industrial machine's bearing housing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from skfd.utils import check_choice

# mm/s RMS at which zones B, C and D begin. Group 1 is above 300 kW, and group 2 is 15 to 300 kW.
_BOUNDARIES = {
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
}


def zone_boundaries(group: Any, mounting: Any, machine: str | None) -> tuple[float, ...] | None:
    """Return a machine's boundaries, or None if neither of its two settings is stated."""
    group, mounting = (s.get(machine) if isinstance(s, Mapping) else s for s in (group, mounting))
    if group is None and mounting is None:
        return None
    whose = f" of machine {machine!r}" if machine else ""
    if group not in (1, 2):
        raise ValueError(
            f"iso_group{whose} must be 1 (above 300 kW) or 2 (15 to 300); got {group!r}."
        )
    check_choice(mounting, f"mounting{whose}", ["rigid", "flexible"])
    return _BOUNDARIES[group, mounting]


def zone(velocity: float, boundaries: tuple[float, ...] | None) -> str | None:
    """Return the letter of a velocity in mm/s, if both it and the boundaries are known."""
    if boundaries is None or np.isnan(velocity):
        return None
    return "ABCD"[np.searchsorted(boundaries, velocity, "right")]
