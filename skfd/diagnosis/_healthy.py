"""The baselines that verdicts are compared with: those of the healthy-looking recordings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from skfd.evidence import Evidence
from skfd.findings import Baseline, learn_baselines

Baselines = dict[str, list[Baseline]]  # by the key of their point


def point_key(evidence: Evidence) -> str:
    """Name a recording's machine and point. Unnamed machines are told apart by their bearings."""
    identity = evidence.identity
    return f"{identity.machine or ''} {evidence.orders[0]:.3f} {identity.point or ''}"


def healthy_baselines(recordings: Iterable[Evidence]) -> Baselines:
    """Learn the baselines of each point in these recordings."""
    points = defaultdict(list)
    for evidence in recordings:
        points[point_key(evidence)].append(evidence)
    return {key: learn_baselines(own) for key, own in points.items()}
