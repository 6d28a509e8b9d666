"""Putting a machine's recordings in order, and telling which were taken on one visit."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from skfd.recordings import Identity

# The points of one visit are measured within a shift. The unit of a user's own numbers is not
# known, so only those that are nearer than two whole numbers count as one visit.
_SHIFT_SECONDS, _NEAR_NUMBERS = 12 * 3600, 0.99


def by_machine(identities: Sequence[Identity]) -> dict[str, list[int]]:
    """Return each machine's positions in the list. An unnamed machine's name is empty."""
    machines = defaultdict(list)
    for position, identity in enumerate(identities):
        machines[identity.machine or ""].append(position)
    return dict(machines)


def visits(identities: Sequence[Identity], positions: list[int]) -> list[list[int]]:
    """Group one machine's positions into visits, in order of time.

    A visit holds each point once at most. Without times, it holds the n-th recording of each.
    """
    if np.isnan([identities[i].moment for i in positions]).any():
        counts: Counter[str | None] = Counter()
        rounds = defaultdict(list)
        for i in positions:
            rounds[counts[identities[i].point]].append(i)
            counts[identities[i].point] += 1
        return list(rounds.values())

    grouped: list[list[int]] = []
    for i in sorted(positions, key=lambda i: identities[i].moment):
        if grouped and _joins(identities[i], [identities[j] for j in grouped[-1]]):
            grouped[-1].append(i)
        else:
            grouped.append([i])
    return grouped


def _joins(identity: Identity, visit: list[Identity]) -> bool:
    span = _SHIFT_SECONDS if isinstance(identity.time, pd.Timestamp) else _NEAR_NUMBERS
    is_soon = identity.moment - visit[0].moment < span
    return is_soon and all(other.point != identity.point for other in visit)
