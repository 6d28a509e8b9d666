"""Checks of the rows and weights that a classifier is given."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import validate_data

from skfd.utils._rows import is_windows

SAME_TRANSFORMERS = "Give it the same transformers as X; skfd.Pipeline does that."


def check_features(
    estimator: Any,
    X: Any,
    *,
    reset: bool = False,
    name: str = "X",
    source_shape: tuple[int, ...] | None = None,
) -> NDArray[Any]:
    """Return ``X`` as a finite array with the source's columns, without copying it.

    With ``reset``, ``X`` is the source. ``source_shape`` is the shape of one of its rows.
    """
    if is_windows(X):
        raise ValueError(
            f"{name} holds raw windows, and {type(estimator).__name__} needs features. Put a "
            "transformer before it in an skfd.Pipeline."
        )
    rows = check_array(X, allow_nd=True, input_name=name, estimator=estimator)
    # A table passed as X is left to validate_data, whose message scikit-learn's checks expect.
    if source_shape not in (None, rows.shape[1:]) and (name != "X" or rows.ndim > 2):
        raise ValueError(
            f"{name} has rows of shape {rows.shape[1:]}, but the source's are "
            f"{source_shape}. {SAME_TRANSFORMERS}"
        )
    validate_data(
        estimator, X if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True
    )
    return rows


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
