"""How a target's rows reach an estimator, whole and transformed like the source's."""

from __future__ import annotations

import inspect
from typing import Any

from sklearn.pipeline import Pipeline

TARGET_ARGUMENTS = ("X_target", "y_target")

_STOCK_FITS = {
    inspect.unwrap(method).__code__
    for method in (Pipeline.fit, Pipeline.fit_predict, Pipeline.fit_transform)
}


class TargetRows:
    """Keeps ``X_target`` or ``y_target`` whole in scikit-learn's own searches.

    They slice any fit parameter that is as long as ``X``. This wrapper has no length.
    A tuple of one array works too.

    Parameters
    ----------
    rows : array-like
        The target's rows or labels.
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


class TargetMixin:
    """Mixin of the estimators whose ``fit`` takes ``X_target``."""

    def __sklearn_clone__(self) -> Any:
        # A wrapper may fit its clones in other processes, where the pipeline cannot be seen.
        refuse_untransformed_target()
        return super().__sklearn_clone__()  # type: ignore[misc]


def refuse_untransformed_target(X_target: Any = None) -> None:
    """Raise if a stock ``Pipeline`` that is being fitted passes a target around its transformers.

    After a scaler the raw rows have the right shape, so only the caller gives it away.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code in _STOCK_FITS:
            caller, params = frame.f_locals["self"], frame.f_locals["params"]
            for key, value in params.items():
                # Metadata routing can deliver the target under an alias.
                is_target = key.rpartition("__")[2] == "X_target" or (
                    X_target is not None and value is X_target
                )
                if is_target and _skips_transformers(caller, key):
                    raise ValueError(
                        "scikit-learn's Pipeline hands X_target to its last step untransformed. "
                        "Use skfd.Pipeline, or turn on metadata routing and give the pipeline "
                        "transform_input=['X_target']."
                    )
        frame = frame.f_back


def _skips_transformers(pipeline: Pipeline, key: str) -> bool:
    names = [name for name, step in pipeline.steps if not is_skipped(step)]
    for_first_step = len(names) == 1 or key.startswith(f"{names[0]}__")
    return not for_first_step and key not in (pipeline.transform_input or ())
