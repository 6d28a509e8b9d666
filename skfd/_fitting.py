"""What ``fit`` promises in every estimator that takes a target."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

Fit = TypeVar("Fit", bound=Callable[..., Any])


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


def own_generator(random_state: Any) -> np.random.Generator:
    """Return a fit's generator. Without a seed, NumPy's global state is left alone."""
    seed = None if random_state is None else check_random_state(random_state).randint(2**31)
    return np.random.default_rng(seed)


def forget(estimator: Any) -> None:
    """Remove everything that was learned."""
    for name in [name for name in vars(estimator) if name.endswith("_") and name[0] != "_"]:
        delattr(estimator, name)


def guarded_fit(fit: Fit) -> Fit:
    """Make ``fit`` all or nothing.

    Bad input leaves the estimator as it was. Any other failure, Ctrl-C included, leaves
    it unfitted.
    """

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("X_target") is not None:
            _refuse_untransformed_target(self)
        before = dict(vars(self))
        try:
            forget(self)
            return fit(self, *map(unwrap, args), **{k: unwrap(v) for k, v in kwargs.items()})
        except BaseException as error:
            forget(self)
            if isinstance(error, ValueError | TypeError):
                vars(self).update(before)
            raise

    return cast(Fit, guarded)


def _refuse_untransformed_target(estimator: Any) -> None:
    """Raise if a stock ``Pipeline`` passed ``X_target`` around its transformers.

    After a scaler the raw rows have the right shape, so only the caller gives it away.
    """
    frame, child = inspect.currentframe(), estimator
    while frame is not None:
        caller = frame.f_locals.get("self") if frame.f_code.co_name == "fit" else None
        if isinstance(caller, Pipeline) and caller.steps[-1][1] is child:
            transforms = any(step not in (None, "passthrough") for _, step in caller.steps[:-1])
            carried = "X_target" in (caller.transform_input or ()) or (
                "X_target" in inspect.signature(caller.fit).parameters
            )
            if transforms and not carried:
                raise ValueError(
                    "scikit-learn's Pipeline hands X_target to its last step untransformed. Use "
                    "skfd.Pipeline, or turn on metadata routing and give the pipeline "
                    "transform_input=['X_target']."
                )
            child = caller
        frame = frame.f_back
