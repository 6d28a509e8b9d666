"""How loud and how impulsive each machine usually is while it looks healthy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skfd.recordings import upgrade_windows
from skfd.signal import impact_kurtosis, levels
from skfd.utils import Indices, spread_sample

HealthyLevel = tuple[str, float, float, float]  # the machine, its rpm, its RMS and its kurtosis

SAMPLED_WINDOWS = 16  # enough for a steady spectrum or level
_SAME_SPEED = 0.25  # levels are compared between speeds that are this close


@dataclass(frozen=True)
class Standing:
    """One recording's level, and what it was taken for."""

    level: HealthyLevel
    guess: str | None
    may_be_healthy: bool  # also where the label is not understood
    impacts_explained: bool

    @property
    def is_healthy(self) -> bool:
        return self.guess == "normal"

    @property
    def rms(self) -> float:
        return self.level[2]

    @property
    def kurtosis(self) -> float:
        return self.level[3]


@dataclass(frozen=True)
class Usual:
    """The levels of one machine's healthy recordings at about one speed."""

    rms: NDArray[np.float64]
    kurtosis: NDArray[np.float64]

    @property
    def typical_rms(self) -> float:
        """The median, or NaN. Of two it is the higher, since the other may be a stopped machine."""
        return float(np.quantile(self.rms, 0.5, method="higher")) if self.rms.size else np.nan


def healthy_level(X: NDArray[np.void], rows: Indices) -> HealthyLevel:
    """Measure one recording. Unnamed machines are told apart by their bearings."""
    sample = spread_sample(rows, SAMPLED_WINDOWS)
    first = upgrade_windows(X[rows[:1]])[0]
    machine = f"{first['machine']} {first['bpfo']:.3f} {first['unit']}".removesuffix(" ")
    rpm, rms = float(X["rpm"][rows].mean()), levels(X["signal"], sample).rms
    return machine, rpm, rms, impact_kurtosis(X["signal"][sample])


class UsualLevels:
    """Healthy levels, looked up by machine and speed."""

    def __init__(self, known: Iterable[HealthyLevel]) -> None:
        by_machine = defaultdict(list)
        for machine, *values in known:
            by_machine[machine].append(values)
        self.tables = {machine: np.array(rows) for machine, rows in by_machine.items()}

    def like(self, level: HealthyLevel) -> Usual:
        """Return what is usual for the machine and the speed of this recording."""
        speeds, rms, kurtosis = self.tables.get(level[0], np.empty((0, 3))).T
        near = ~(np.abs(speeds - level[1]) > _SAME_SPEED * speeds)
        return Usual(rms[near], kurtosis[near & ~np.isnan(kurtosis)])
