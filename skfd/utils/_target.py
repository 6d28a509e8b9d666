"""How a target's rows reach an estimator, whole and transformed like the source's."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.callback import CallbackContext, CallbackSupportMixin

from skfd.utils._rows import is_windows, n_rows, spread_sample, take_rows

TARGET_ARGUMENTS = ("X_target", "y_target")

_COMPARED_ROWS = 500  # The scales of the two machines are compared on this many rows of each.
_in_our_hands = ContextVar("in_our_hands", default=False)


class TargetRows:
    """Keeps ``X_target`` or ``y_target`` whole in scikit-learn's own searches.

    They slice any fit parameter that is as long as ``X``. This wrapper has no length.
    A tuple of one array works too.

    Parameters
    ----------
    rows : array-like
        The target's rows or labels.

    See Also
    --------
    skfd.GridSearchCV : A search that needs no wrapper.
    """

    def __init__(self, rows: Any) -> None:
        self.rows = rows


def unwrap(target: Any) -> Any:
    """Return the rows inside a protective wrapper."""
    if isinstance(target, TargetRows):
        return target.rows
    is_wrapper = isinstance(target, tuple) and len(target) == 1
    return target[0] if is_wrapper and hasattr(target[0], "shape") else target


def is_skipped(step: Any) -> bool:
    """Tell whether a step is a placeholder."""
    return step is None or (isinstance(step, str) and step == "passthrough")


class TargetMixin(CallbackSupportMixin):
    """Mixin of the estimators whose ``fit`` takes ``X_target``.

    They take part in scikit-learn's callbacks, whose context tells them what is fitting them.
    """


@contextmanager
def carrying_target() -> Iterator[None]:
    """Mark the fits within as skfd's own calls, whose target needs no second look at its scale."""
    token = _in_our_hands.set(True)
    try:
        yield
    finally:
        _in_our_hands.reset(token)


def check_transformed(context: CallbackContext, X: Any, X_target: Any) -> None:
    """Raise if the target has skipped the source's transformers, and warn if it may have.

    After a scaler, raw rows still have the right shape, so the other checks let them through.
    """
    if X_target is None:
        return
    if _ends_stock_pipeline(context):
        is_routed = get_config()["enable_metadata_routing"]
        if not is_routed or _scales_differ(X, X_target, scaled_only=True):
            raise ValueError(
                "X_target seems to have left scikit-learn's Pipeline untransformed, as it does "
                "without metadata routing and transform_input=['X_target']. Use skfd.Pipeline, "
                "which needs neither."
            )
        if np.ndim(X) == 2 or _scales_differ(X, X_target):
            warnings.warn(
                "scikit-learn's Pipeline hands X_target to its last step untransformed, unless it "
                "has transform_input=['X_target'], which that step cannot see. skfd.Pipeline "
                "always transforms it, and gives no warning.",
                stacklevel=2,
            )
    elif not _in_our_hands.get() and _scales_differ(X, X_target, scaled_only=True):
        warnings.warn(
            "X seems to have been scaled, and X_target lies on another scale. If X_target is "
            "untransformed, the model will be wrong. skfd.Pipeline scales both alike, and gives "
            "no warning.",
            stacklevel=2,
        )


def _ends_stock_pipeline(context: CallbackContext | None) -> bool:
    """Tell whether this fit lies within the last of several steps of scikit-learn's Pipeline."""
    while context is not None:
        if (context.source_task_name or "").endswith("-final-estimator") and context.task_id > 0:
            return True
        context = context.parent
    return False


def _scales_differ(X: Any, X_target: Any, *, scaled_only: bool = False) -> bool:
    """Tell whether most of the target's columns lie far outside the source's level or spread.

    With ``scaled_only``, the source must also look like the output of a scaler.
    """
    if X is None or is_windows(X) or is_windows(X_target):
        return False
    try:
        source, target = _sample(X), _sample(X_target)
        varies = source.std(axis=0) > 0
        source, target = source[:, varies], target[:, varies]
    except (ValueError, TypeError, IndexError, ZeroDivisionError):
        return False  # The estimator's own checks report bad input.
    if not varies.any():
        return False
    spread = source.std(axis=0)
    # Each of the usual scalers makes one of these 1 in every column.
    sizes = spread, np.subtract(*np.percentile(source, [75, 25], axis=0)), abs(source).max(axis=0)
    if scaled_only and not any(np.mean(abs(size - 1) < 0.2) > 0.9 for size in sizes):
        return False
    # A target of one class is much narrower than the source, so a small ratio says little.
    ratio = target.std(axis=0) / spread
    moved = abs(target.mean(axis=0) - source.mean(axis=0)) > 2 * spread
    return bool(np.mean(moved | (ratio > 2) | (ratio < 0.05)) > 0.5)


def _sample(X: Any) -> Any:
    rows = spread_sample(np.arange(n_rows(X)), _COMPARED_ROWS)
    return np.asarray(take_rows(X, rows), float).reshape(len(rows), -1)
