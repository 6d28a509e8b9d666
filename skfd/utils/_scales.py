"""The unit in which each column of a table is measured."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_IGNORED = 1e30  # a unit so large that the column plays no part
_ROUNDING = 1e-7  # A spread below this share of the mean is only float32's rounding error.


def column_scales(X: NDArray[Any], others: NDArray[Any] | None = None) -> NDArray[np.float64]:
    """Return a unit for each column: its standard deviation, unless it is nearly constant.

    The spread of a column that mostly holds one value is tiny, and dividing by it would let the
    slightest noise there drown the other columns. So its unit grows with its kurtosis, which
    says how rare its other values are. A constant column is ignored.

    With ``others``, a unit also covers the spread of those rows and these together.
    """
    if others is not None:
        both, own = np.concatenate([X, others]), column_scales(X)
        return np.where(own == _IGNORED, column_scales(both), np.maximum(own, both.std(axis=0)))
    mean = X.mean(axis=0, dtype=np.float64)
    squares = (X - mean) ** 2
    spread = np.sqrt(squares.mean(axis=0))
    varies = spread > _ROUNDING * np.abs(mean)
    kurtosis = ((squares / np.where(varies, spread, 1) ** 2) ** 2).mean(axis=0)
    mostly_one_value = (np.median(X, axis=0) == X).mean(axis=0) > 0.5
    rarity = np.where(mostly_one_value, np.maximum(kurtosis / 3, 1), 1)  # a normal column's is 3
    return np.where(varies, spread * rarity, _IGNORED)
