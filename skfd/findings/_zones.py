"""ISO 20816-3's zones for the velocity on an industrial machine's bearing housing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skfd.utils import check_choice, check_number

# mm/s RMS at which zones B, C and D begin. Group 1 is above 300 kW, and group 2 is 15 to 300 kW.
_BOUNDARIES = {
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
}
_MOST_LENIENT = _BOUNDARIES[1, "flexible"]
IN_OTHER_CLASSES = _BOUNDARIES[1, "rigid"][1]  # from here on, every other class is in zone C


@dataclass(frozen=True)
class Zones:
    """The velocities in mm/s at which one machine's zones B, C and D begin."""

    boundaries: tuple[float, ...] = _MOST_LENIENT
    is_stated: bool = False  # by the user, who then expects the velocity to be checked

    @classmethod
    def of(cls, machine: str | None, group: Any, mounting: Any, limit: Any) -> Zones:
        """Return a machine's zones. Each setting is a value, None, or a mapping by machine."""
        group, mounting, limit = (
            s.get(machine) if isinstance(s, Mapping) else s for s in (group, mounting, limit)
        )
        whose = f" of machine {machine!r}" if machine else ""
        if limit is not None:
            limit = check_number(limit, f"velocity_limit{whose} (in mm/s)", above=0)
            return cls(tuple(limit * b / _MOST_LENIENT[1] for b in _MOST_LENIENT), True)
        if group is None and mounting is None:
            return cls()
        if group not in (1, 2):
            raise ValueError(
                f"iso_group{whose} must be 1 (above 300 kW) or 2 (15 to 300); got {group!r}."
            )
        check_choice(mounting, f"mounting{whose}", ["rigid", "flexible"])
        return cls(_BOUNDARIES[group, mounting], True)

    def letter(self, velocity: float) -> str | None:
        """Return the zone of a velocity in mm/s, if that is known."""
        if np.isnan(velocity):
            return None
        return "ABCD"[np.searchsorted(self.boundaries, velocity, "right")]
