"""What a window holds besides its signal, and reading it back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skfd.utils import is_windows

ORDER_FIELDS = ("bpfo", "bpfi", "bsf", "ftf")
TEXT_LIMITS = {"name": 256, "machine": 64, "point": 64, "unit": 16, "channels": 64}
# What the `time` field holds: the user's own number, or POSIX seconds of a date.
_NUMBER, LOCAL_DATE, UTC_DATE = range(3)
SAMPLES_PER_PACE = 256  # tens of points a second, which is faster than a shaft's speed changes


def window_dtype(n_channels: int, n_samples: int) -> np.dtype[np.void]:
    """Return the fixed, aligned record of one window."""
    numbers = ("time", "start", "fs", "sensor_fs", "rpm", "load", *ORDER_FIELDS)
    return np.dtype(
        [
            ("signal", np.float32, (n_channels, n_samples)),
            ("recording", np.int64),
            *((name, f"U{TEXT_LIMITS[name]}") for name in ("name", "machine", "point", "unit")),
            ("channels", f"U{TEXT_LIMITS['channels']}", (n_channels,)),
            *((name, np.float64) for name in numbers),
            ("pace", np.float32, (2 + n_samples // SAMPLES_PER_PACE,)),
            ("clipped", np.float32, (n_channels,)),
            ("n_values", np.float32, (n_channels,)),
            ("time_kind", np.uint8),
        ],
        align=True,
    )


def blank_windows(n_windows: int, n_channels: int, n_samples: int) -> NDArray[np.void]:
    """Return windows of zeros about which nothing is known."""
    X = np.zeros(n_windows, window_dtype(n_channels, n_samples))
    unknown = ("time", "fs", "sensor_fs", "rpm", "load", "pace", "clipped", "n_values")
    for name in (*unknown, *ORDER_FIELDS):
        X[name] = np.nan
    return X


def upgrade_windows(X: NDArray[np.void]) -> NDArray[np.void]:
    """Give windows that an earlier skfd made today's fields, so that they can join new ones.

    Everything else takes them as they are.

    Parameters
    ----------
    X : windows
        From :func:`make_windows`, of any version.

    Returns
    -------
    windows
        A copy in which the newer fields are empty, or ``X`` itself if it has them all.
    """
    shape = require_windows(X, "X")["signal"].shape
    if X.dtype == window_dtype(*shape[1:]):
        return X
    upgraded = blank_windows(*shape)
    for name in set(X.dtype.names or ()) & set(upgraded.dtype.names or ()):
        upgraded[name] = X[name]
    return upgraded


def stated_pace(X: Any) -> NDArray[np.float32] | None:
    """Return each row's relative speeds, which are NaN without a trace, or None if all are."""
    if is_windows(X) and "pace" in X.dtype.names and not np.isnan(X["pace"][:, 0]).all():
        return X["pace"]
    return None


def require_windows(X: Any, name: str) -> NDArray[np.void]:
    """Return ``X``, or raise if it is not a run of windows."""
    if not is_windows(X):
        raise TypeError(
            f"{name} must be windows, which carry their rate, speed and bearing; got "
            f"{type(X).__name__}. Use X, y = make_windows(recordings, duration=...)."
        )
    if X.ndim != 1 or not len(X):
        raise ValueError(
            f"{name} must hold one or more windows; got shape {X.shape}. For a single window, "
            "slice: X[:1]."
        )
    return X


def rows_by_recording(X: NDArray[np.void]) -> list[NDArray[np.intp]]:
    """Return the row numbers of each recording, in order of first appearance."""
    # The same samples may have been listed twice, under different names.
    fields = {"recording", "name", "machine", "point", "time"} & set(X.dtype.names or ())
    keys = pd.DataFrame({name: X[name] for name in fields})
    numbers = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def recording_times(X: NDArray[np.void], rows: Sequence[int]) -> pd.Series:
    """Return these rows' recording times as the user gave them, with zoned dates in UTC."""
    times = X["time"][rows]
    kinds = set(X["time_kind"][rows][~np.isnan(times)])
    if kinds <= {_NUMBER}:
        return pd.Series(times)
    if len(kinds) > 1:
        raise ValueError(
            "The recordings' times mix numbers, local dates and dates with a time zone. "
            "Give them all in one form."
        )
    microseconds = np.round(times * 1e6)
    return pd.Series(pd.to_datetime(microseconds, unit="us", utc=kinds == {UTC_DATE}))
