"""Rows of any container: arrays, tables, lists and windows."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Values = NDArray[np.float64]


def is_windows(X: Any) -> bool:
    """Tell whether ``X`` comes from :func:`make_windows`."""
    return isinstance(X, np.ndarray) and "signal" in (X.dtype.names or ())


def describe_row(X: Any, row: int | np.integer) -> str:
    """Name a row for an error message, by its recording where that is known."""
    if is_windows(X) and X["name"][row]:
        return f"Recording {str(X['name'][row])!r} (row {row}, at {X['start'][row]:g} s)"
    return f"Row {row}"


def n_rows(X: Any) -> int:
    """Return the number of rows of an array, a DataFrame, a sparse matrix or a list."""
    return X.shape[0] if hasattr(X, "shape") else len(X if isinstance(X, Sized) else np.asarray(X))


def take_rows(X: Any, rows: NDArray[np.intp]) -> Any:
    """Return these rows of an array, a DataFrame or a list. None stays None."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return None if X is None else getattr(X, "iloc", X)[rows]


def spread_sample(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """Return at most ``count`` of the rows, evenly spaced."""
    return rows[:: -(-len(rows) // count)]


def sample_size(X: Any, fewest: int, most: int, n_values: int = 2**24) -> int:
    """Return how many rows hold ``n_values`` numbers, by default 64 MB, within these bounds."""
    return max(fewest, min(n_values // X[0].size, most))


def recording_numbers(X: Any, groups: Any = None) -> Indices:
    """Number each row's recording. ``groups`` may be the windows that the rows came from.

    Plain rows without groups are each their own recording.
    """
    if groups is None:
        groups = X if is_windows(X) else np.arange(n_rows(X))
    if len(groups) != n_rows(X):
        raise ValueError(f"groups has {len(groups)} entries, but there are {n_rows(X)} rows.")
    groups = groups["recording"] if is_windows(groups) else np.asarray(groups)
    return pd.factorize(groups, use_na_sentinel=False)[0]
