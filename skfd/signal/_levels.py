"""How strong and how impulsive a signal is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from skfd.utils import Indices

_IMPULSIVE_SHARE = 0.3  # of the windows. A knock spoils one or two, and a fault most.


@dataclass(frozen=True)
class Levels:
    """Statistics of a recording's raw signal, about its mean, in its strongest channel."""

    rms: float
    kurtosis: float


def levels(signals: NDArray[Any], rows: Indices) -> Levels:
    """Return the RMS and kurtosis over these rows of (n, channels, samples) signals."""
    second = fourth = np.zeros(signals.shape[1])
    for part in gen_batches(len(rows), max(1, 2**17 // signals[0].size)):
        block = signals[rows[part]].astype(float)
        block -= block.mean(axis=2, keepdims=True)
        block *= block
        second = second + block.mean(axis=2).sum(axis=0) / len(rows)
        fourth = fourth + np.einsum("ncs,ncs->c", block, block) / (len(rows) * block.shape[2])
    kurtosis = fourth[second > 0] / second[second > 0] ** 2
    return Levels(float(np.sqrt(second.max())), float(kurtosis.max()) if kurtosis.size else np.nan)


def flat_rows(signals: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the rows in which a channel is constant."""
    flat = (signals[:, :, :8] == signals[:, :, -1:]).all(axis=2).any(axis=1)  # a cheap first look
    for row in np.flatnonzero(flat):
        flat[row] = (np.ptp(signals[row], axis=1) == 0).any()
    return flat


def impact_kurtosis(signals: NDArray[Any]) -> float:
    """Return the kurtosis that many of a recording's windows reach. One knock does not count."""
    signals = signals - signals.mean(axis=2, keepdims=True, dtype=float)
    # Differencing removes the shaft's tones, which would mask impacts.
    squares = signals**2, np.diff(signals) ** 2
    kurtosis = np.max([(s**2).mean(axis=2) / s.mean(axis=2) ** 2 for s in squares], axis=(0, 2))
    count = min(len(kurtosis), max(2, math.ceil(_IMPULSIVE_SHARE * len(kurtosis))))
    return float(np.sort(kurtosis)[-count])
