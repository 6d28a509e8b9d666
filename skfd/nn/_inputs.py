"""Checks of what a neural classifier is given."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.utils import SAME_TRANSFORMERS, check_features, describe_row, is_windows


def check_rows(estimator: Any, X: Any, *, reset: bool = False, name: str = "X") -> NDArray[Any]:
    """Return ``X`` as a finite array shaped like the source, without copying it.

    Windows are taken as raw signals. With ``reset``, ``X`` is the source.
    """
    if reset:
        estimator.raw_fs_ = float(X["fs"][0]) if is_windows(X) and len(X) else None
    if is_windows(X):
        _check_raw(X, estimator.raw_fs_, name)
        X = X["signal"]
    shape = None if reset else estimator.input_shape_
    rows = check_features(estimator, X, reset=reset, name=name, source_shape=shape)
    if rows.ndim > 4:
        raise ValueError(f"{name} has shape {rows.shape}. A row may have three axes at most.")
    if reset:
        estimator.input_shape_ = rows.shape[1:]
    return rows


def _check_raw(X: NDArray[np.void], fs: float | None, name: str) -> None:
    if fs is None:
        raise ValueError(f"{name} holds raw windows, but the source does not. {SAME_TRANSFORMERS}")
    if (other := ~np.isclose(X["fs"], fs, rtol=1e-4)).any():
        raise ValueError(
            f"{describe_row(X, other.argmax())} is not sampled at the source's {fs:g} Hz. Use "
            f"make_windows(..., fs={fs:g})."
        )
