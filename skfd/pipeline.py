"""Pipelines that carry the target's rows through every step."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn import get_config, pipeline
from sklearn.base import clone, is_classifier
from sklearn.utils.metadata_routing import MetadataRequest, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_memory, has_fit_parameter

from skfd._fitting import unwrap
from skfd._labels import check_all_labelled
from skfd.recordings._windows import is_windows

__all__ = ["Pipeline", "make_pipeline"]

TARGET_ARGUMENTS = ("X_target", "y_target")


def is_skipped(step: Any) -> bool:
    """Tell whether a step is a placeholder."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def takes(estimator: Any, argument: str) -> bool:
    """Tell whether an estimator, or a step of it, has a use for a target argument."""
    if isinstance(estimator, pipeline.Pipeline):
        return any(takes(step, argument) for _, step in estimator.steps)
    return not is_skipped(estimator) and has_fit_parameter(estimator, argument)


def final_step(model: Any) -> Any:
    """Return the estimator at the end of any nesting of pipelines and fitted searches."""
    if isinstance(model, pipeline.Pipeline):
        return final_step(model[-1])
    return final_step(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def last_step_input(model: Any, X: Any) -> Any:
    """Return ``X`` as :func:`final_step` receives it."""
    if isinstance(model, pipeline.Pipeline):
        for _, step in model.steps[:-1]:
            X = X if is_skipped(step) else step.transform(X)
        return last_step_input(model[-1], X)
    return last_step_input(model.best_estimator_, X) if hasattr(model, "best_estimator_") else X


def call_with_target(
    estimator: Any, method: str, X: Any, y: Any, target: dict[str, Any], params: dict[str, Any]
) -> Any:
    """Call a fitting method with only those target arguments that the estimator takes."""
    taken = {k: v for k, v in target.items() if v is not None and takes(estimator, k)}
    if taken and isinstance(estimator, pipeline.Pipeline):
        return _run_steps(estimator, method, X, y, taken, params)
    if method == "fit_transform" and not hasattr(estimator, method):
        return estimator.fit(X, y, **taken, **params).transform(X)
    return getattr(estimator, method)(X, y, **taken, **params)


def _stock_has(method: str) -> Any:
    return lambda self: hasattr(super(Pipeline, self), method)


class Pipeline(pipeline.Pipeline):
    """A scikit-learn pipeline whose ``fit`` also takes ``X_target`` and ``y_target``.

    Each transformer is fitted on the source and then applied to the target. A step gets
    the target arguments that its own ``fit`` names. It works with metadata routing on or
    off. If a fit fails or is interrupted, the pipeline is left unfitted.

    Parameters
    ----------
    steps : list of (name, estimator)
        As in :class:`sklearn.pipeline.Pipeline`.
    transform_input : list of str, optional
        Likewise. ``X_target`` need not be listed.
    memory : str or joblib.Memory, optional
        Caches the transformers' fits and their output for both machines.
    verbose : bool, default=False
        Print each step's time.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skfd import WDAClassifier
    >>> X, y = make_blobs(200, centers=[[0, 0], [6, 6]], random_state=0)
    >>> model = make_pipeline(StandardScaler(), WDAClassifier(max_epochs=10, random_state=0))
    >>> model.fit(X, y, X_target=X + 1).score(X + 1, y)
    1.0
    """

    def fit(
        self, X: Any, y: Any = None, X_target: Any = None, y_target: Any = None, **params: Any
    ) -> Self:
        """Fit each step in turn.

        Parameters
        ----------
        X, y : array-like
            The source's rows and labels.
        X_target : array-like, optional
            The target's rows, in the same form as ``X``.
        y_target : array-like, optional
            Their labels, with ``None`` for an unlabelled row.
        **params
            For single steps, as ``step__name`` or through metadata routing.
        """
        self._run("fit", X, y, X_target, y_target, params)
        return self

    @available_if(_stock_has("fit_transform"))
    def fit_transform(
        self, X: Any, y: Any = None, X_target: Any = None, y_target: Any = None, **params: Any
    ) -> Any:
        """Fit like :meth:`fit`, and return the transformed source."""
        return self._run("fit_transform", X, y, X_target, y_target, params)

    @available_if(_stock_has("fit_predict"))
    def fit_predict(
        self, X: Any, y: Any = None, X_target: Any = None, y_target: Any = None, **params: Any
    ) -> Any:
        """Fit like :meth:`fit`, and return the last step's prediction for the source."""
        return self._run("fit_predict", X, y, X_target, y_target, params)

    def _run(
        self, method: str, X: Any, y: Any, X_target: Any, y_target: Any, params: dict[str, Any]
    ) -> Any:
        given = zip(TARGET_ARGUMENTS, (X_target, y_target), strict=True)
        target = {name: unwrap(value) for name, value in given if value is not None}
        for name in target:
            if not takes(self, name):
                example = "WDAClassifier" if name == "X_target" else "MOTLClassifier"
                raise ValueError(
                    f"No step of this pipeline uses {name}. Leave it out, or end the pipeline "
                    f"with an estimator that takes it, such as {example}."
                )
        check_step_params(self, params, method)
        if is_windows(X) and y is not None and is_classifier(self):
            check_all_labelled(X, y)  # here the rows still know their recordings
        with _unfitted_on_failure(self):
            if target:
                return _run_steps(self, method, X, y, target, params)
            with np.printoptions(threshold=10):  # see _run_steps
                return getattr(super(), method)(X, y, **params)

    def get_metadata_routing(self) -> Any:
        """Return the routing, in which this pipeline itself consumes the target arguments."""
        request = MetadataRequest(owner=type(self).__name__)
        for name in TARGET_ARGUMENTS:
            if takes(self, name):
                request.fit.add_request(param=name, alias=True)
        return super().get_metadata_routing().add_self_request(request)


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: Any = None, verbose: bool = False
) -> Pipeline:
    """Build a :class:`Pipeline` whose steps are named after their classes."""
    named = pipeline.make_pipeline(*steps).steps
    return Pipeline(named, memory=memory, transform_input=transform_input, verbose=verbose)


@contextmanager
def _unfitted_on_failure(model: pipeline.Pipeline) -> Iterator[None]:
    """Never leave an old classifier behind newly fitted transformers."""
    try:
        yield
    except BaseException:
        name, last = model.steps[-1]
        if hasattr(last, "get_params"):
            model.steps = [*model.steps[:-1], (name, clone(last))]
        raise


def check_step_params(model: Any, params: dict[str, Any], method: str = "fit") -> None:
    """Reject a pipeline's misspelt keywords before anything is fitted."""
    if isinstance(model, pipeline.Pipeline):
        _step_params(model, method, params)


def _step_params(
    model: pipeline.Pipeline, method: str, params: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Sort keywords by the step that they are for."""
    steps = {name: step for name, step in model.steps if not is_skipped(step)}
    for key in params:
        if key.rpartition("__")[2] in TARGET_ARGUMENTS:
            raise ValueError(
                f"{key} would skip the pipeline's transformers. Pass it as "
                f"{key.rpartition('__')[2]}=, untransformed."
            )
    if params and get_config()["enable_metadata_routing"]:
        routed = process_routing(model, method, **params)
        methods = dict.fromkeys(steps, "fit_transform") | {model.steps[-1][0]: method}
        return {n: dict(routed[n].get(methods[n], routed[n].get("fit", {}))) for n in steps}
    by_step: dict[str, dict[str, Any]] = {name: {} for name in steps}
    for key, value in params.items():
        name, _, argument = key.partition("__")
        if name not in steps or not argument:
            raise ValueError(
                f"Pipeline.fit does not accept {key!r}. It takes X_target, y_target, and "
                f"step__parameter for the steps {list(steps)}."
            )
        by_step[name][argument] = value
    return by_step


def _run_steps(
    model: pipeline.Pipeline,
    method: str,
    X: Any,
    y: Any,
    target: dict[str, Any],
    params: dict[str, Any],
) -> Any:
    if len(dict(model.steps)) < len(model.steps):
        raise ValueError(f"Step names are not unique: {[name for name, _ in model.steps]}.")
    by_step = _step_params(model, method, params)
    fit_step = check_memory(model.memory).cache(_fit_transformer)
    model.steps = list(model.steps)
    for position, (name, step) in enumerate(model.steps):
        if is_skipped(step):
            continue
        started = time.perf_counter()
        if position == len(model.steps) - 1:
            X = call_with_target(step, method, X, y, target, by_step[name])
        else:
            # joblib's cache prints its arguments, which takes many seconds for structured rows.
            with np.printoptions(threshold=10):
                fresh = step if model.memory is None else clone(step)
                step, X, target = fit_step(fresh, X, y, target, by_step[name])
            model.steps[position] = (name, step)
            for later, _ in model.steps[position + 1 :]:
                for key in set(model.transform_input or ()) & set(by_step.get(later, ())):
                    by_step[later][key] = step.transform(by_step[later][key])
        if model.verbose:
            print(f"[Pipeline] {name}: {time.perf_counter() - started:.1f} s")
    return model if method == "fit" else X


def _fit_transformer(
    step: Any, X: Any, y: Any, target: dict[str, Any], params: dict[str, Any]
) -> tuple[Any, Any, dict[str, Any]]:
    if not hasattr(step, "transform"):
        raise TypeError(f"Every step but the last must have a transform method; {step!r} has none.")
    X = call_with_target(step, "fit_transform", X, y, target, params)
    if "X_target" in target:
        target = target | {"X_target": step.transform(target["X_target"])}
    return step, X, target
