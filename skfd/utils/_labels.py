"""Checks of source and target labels."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from skfd.utils._rows import describe_row, n_rows


def _narrow(labels: NDArray[Any]) -> NDArray[Any]:
    """Give numbers that are held as objects a numeric type."""
    if labels.dtype != object:
        return labels
    is_text = np.array([isinstance(label, str) for label in labels])
    if is_text.any() and not is_text.all():
        raise ValueError("The labels mix text and numbers. Use one kind throughout.")
    return labels if is_text.any() else np.array(labels.tolist())


def check_all_labelled(X: Any, y: Any) -> None:
    """Raise if a source row has no label."""
    missing = np.flatnonzero(pd.isna(np.asarray(y, dtype=object).ravel()))
    if missing.size and np.size(y) == n_rows(X):
        raise ValueError(
            f"{describe_row(X, missing[0])} is unlabelled: y holds None or NaN in {missing.size} "
            "source row(s). Give them a label, or pass them as X_target."
        )


def source_labels(X: Any, y: Any) -> NDArray[Any]:
    """Return the labels of the rows of ``X`` as a checked vector."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = column_or_1d(np.asarray(y, dtype=object) if isinstance(y, list) else y, warn=True)
    if len(labels) != n_rows(X):
        raise ValueError(f"X has {n_rows(X)} rows but y has {len(labels)} labels.")
    check_all_labelled(X, labels)
    labels = _narrow(labels)
    check_classification_targets(labels)
    return labels


def target_labels(X_target: Any, y_target: Any) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Return the numbers of the labelled target rows, and their labels."""
    if y_target is None:
        return np.empty(0, np.intp), np.empty(0)
    if X_target is None:
        raise ValueError("y_target was given without X_target. Pass the rows that it labels.")
    labels = np.asarray(y_target, dtype=object).ravel()
    if len(labels) != n_rows(X_target):
        raise ValueError(
            f"X_target has {n_rows(X_target)} rows but y_target has {len(labels)} labels. Mark "
            "unlabelled rows with None."
        )
    rows = np.flatnonzero(~pd.isna(labels))
    return rows, _narrow(labels[rows])


def join_labels(source: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
    """Return the source's labels followed by the target's, which must be of the same kind."""
    if not len(target):
        return source
    if isinstance(source[0], str) != isinstance(target[0], str):
        raise ValueError(
            f"y has labels like {source[0]!r} but y_target like {target[0]!r}. Use one kind "
            "throughout, and None for an unlabelled row."
        )
    if isinstance(source[0], str):
        return np.concatenate([source.astype(object), target])
    if -1 in target and -1 not in source:
        raise ValueError("y_target holds -1, which y lacks. Mark unlabelled rows with None.")
    # Marking unlabelled rows with NaN turns whole numbers into floats, so they are turned back.
    whole = (target == target.astype(source.dtype)).all()
    return np.concatenate([source, target.astype(source.dtype) if whole else target])
