"""Checks of what a neural classifier is given."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import validate_data

from skfd.recordings._windows import describe_row, is_windows

_UNTRANSFORMED = "Give it the same transformers as X; skfd.Pipeline does that."


def check_rows(estimator: Any, X: Any, *, reset: bool = False, name: str = "X") -> NDArray[Any]:
    """Return ``X`` as a finite array shaped like the source, without copying it.

    Windows are taken as raw signals. With ``reset``, ``X`` is the source.
    """
    if reset:
        estimator.raw_fs_ = float(X["fs"][0]) if is_windows(X) and len(X) else None
    if is_windows(X):
        _check_raw(X, estimator.raw_fs_, name)
        X = X["signal"]
    rows = check_array(X, allow_nd=True, input_name=name, estimator=estimator)
    if rows.ndim > 4:
        raise ValueError(f"{name} has shape {rows.shape}. A row may have three axes at most.")
    if reset:
        estimator.input_shape_ = rows.shape[1:]
    elif rows.shape[1:] != estimator.input_shape_ and (name != "X" or rows.ndim > 2):
        raise ValueError(
            f"{name} has rows of shape {rows.shape[1:]}, but the source's are "
            f"{estimator.input_shape_}. {_UNTRANSFORMED}"
        )
    validate_data(
        estimator, X if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True
    )
    return rows


def _check_raw(X: NDArray[np.void], fs: float | None, name: str) -> None:
    if fs is None:
        raise ValueError(f"{name} holds raw windows, but the source does not. {_UNTRANSFORMED}")
    if (other := ~np.isclose(X["fs"], fs, rtol=1e-4)).any():
        raise ValueError(
            f"{describe_row(X, other.argmax())} is not sampled at the source's {fs:g} Hz. Use "
            f"make_windows(..., fs={fs:g})."
        )


def check_sample_weight(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    """Return one non-negative weight per row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must not be negative, and its weights not all zero.")
    return weights


def apply_class_weight(
    class_weight: Any, classes: NDArray[Any], y: NDArray[np.intp], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Scale the rows' weights by their class's."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(y, weights)[y]
        return weights / np.where(totals > 0, totals, 1)
    if isinstance(class_weight, dict) and (unknown := set(class_weight) - set(classes)):
        raise ValueError(f"class_weight names {unknown}, but the classes are {classes.tolist()}.")
    by_class = compute_class_weight(class_weight, classes=classes, y=classes)
    return weights * by_class[y]
