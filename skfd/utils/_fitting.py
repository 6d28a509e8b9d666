"""What ``fit`` promises in every estimator that takes a target."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils import check_random_state

from skfd.utils._target import TargetMixin, carrying_target, check_transformed, unwrap

Fit = TypeVar("Fit", bound=Callable[..., Any])


def own_generator(random_state: Any) -> np.random.Generator:
    """Return a fit's generator. Without a seed, NumPy's global state is left alone."""
    seed = None if random_state is None else check_random_state(random_state).randint(2**31)
    return np.random.default_rng(seed)


def forget(estimator: Any) -> None:
    """Remove everything that was learned."""
    for name in [name for name in vars(estimator) if name.endswith("_") and name[0] != "_"]:
        delattr(estimator, name)


def all_or_nothing(fit: Fit) -> Fit:
    """Unwrap the arguments of ``fit``, and never leave the estimator half fitted.

    Bad input leaves it as it was. Any other failure, Ctrl-C included, leaves it unfitted.
    """

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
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


def guarded_fit(fit: Fit) -> Fit:
    """Make ``fit`` all or nothing. In a :class:`TargetMixin`, also check the target's route."""
    fit = all_or_nothing(fit)

    @with_callbacks
    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(self, TargetMixin):
            return fit(self, *args, **kwargs)
        context = self._init_callback_context()
        X = args[0] if args else kwargs.get("X")
        check_transformed(context, X, unwrap(kwargs.get("X_target")))
        context.call_on_fit_task_begin(estimator=self)
        with carrying_target():
            fit(self, *args, **kwargs)
        context.call_on_fit_task_end(estimator=self)
        return self

    return cast(Fit, guarded)


def estimator_has(method: str) -> Callable[[Any], bool]:
    """Return a test, for ``available_if``, of whether a wrapper's estimator has a method."""
    return lambda wrapper: hasattr(wrapper.estimator, method)
