"""Traces of the digitiser in raw samples, which resampling would wipe out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.utils import spread_sample

FEWEST_VALUES = 8  # a signal that takes fewer is lost in the digitiser's last bits
_SAMPLED_VALUES = 2048  # far more than the few that a lost signal takes


def clipped_share(signal: NDArray[Any]) -> NDArray[np.float64]:
    """Return the share of each channel's samples that rest at its limits."""
    highest, lowest = signal.max(axis=1, keepdims=True), signal.min(axis=1, keepdims=True)
    at_limits = np.count_nonzero((signal == highest) | (signal == lowest), axis=1)
    return np.maximum(at_limits - 2, 0) / signal.shape[1]  # any signal has two extremes


def count_values(signal: NDArray[Any]) -> list[int]:
    """Return how many different values each channel takes, in a sample of it."""
    return [len(np.unique(spread_sample(channel, _SAMPLED_VALUES))) for channel in signal]
