"""Fitting any estimator with the target arguments that it has a use for."""

from __future__ import annotations

import time
from typing import Any, Self

import numpy as np
from sklearn import get_config, pipeline
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import with_callbacks
from sklearn.ensemble import VotingClassifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import check_memory, has_fit_parameter

from skfd.pipeline._skada import SkadaClassifier, SkadaRegressor, is_skada, is_skada_regressor
from skfd.pipeline._source_facts import SOURCE_FACTS, describe_source, split_source_facts
from skfd.utils import (
    TARGET_ARGUMENTS,
    carrying_target,
    check_transformed,
    is_skipped,
    is_windows,
    n_rows,
    target_labels,
)


def takes(estimator: Any, argument: str) -> bool:
    """Tell whether an estimator, or a part of it, has a use for a target argument."""
    if is_skada(estimator):
        return argument == "X_target"
    if isinstance(estimator, pipeline.Pipeline):
        return any(takes(step, argument) for _, step in estimator.steps)
    if isinstance(estimator, VotingClassifier):
        return any(takes(member, argument) for _, member in estimator.estimators)
    if isinstance(estimator, CalibratedClassifierCV):
        return takes(estimator.estimator, argument)
    return has_fit_parameter(estimator, argument)


def needs_recordings(model: pipeline.Pipeline, X: Any) -> bool:
    """Tell whether a step must be told where each of these windows is from."""
    return is_windows(X) and any(takes(model, name) for name in SOURCE_FACTS)


def ready_for(estimator: Any, target: dict[str, Any]) -> Any:
    """Return the estimator, wrapped if it is one of skada's and there is a target."""
    if target.get("X_target") is None or not is_skada(estimator):
        return estimator
    return (SkadaRegressor if is_skada_regressor(estimator) else SkadaClassifier)(estimator)


@carrying_target()
def call_with_target(
    estimator: Any, method: str, X: Any, y: Any, target: dict[str, Any], params: dict[str, Any]
) -> Any:
    """Call a fitting method with only those target arguments that the estimator takes."""
    taken = {k: v for k, v in target.items() if v is not None and takes(estimator, k)}
    if isinstance(estimator, pipeline.Pipeline) and (taken or needs_recordings(estimator, X)):
        return run_steps(estimator, method, X, y, taken, params)
    if taken and isinstance(estimator, VotingClassifier):
        return _fit_voting(estimator, method, X, y, taken, params)
    if taken and isinstance(estimator, CalibratedClassifierCV):
        return _fit_calibrated(estimator, X, y, taken, params)
    params = taken | params  # What the user addressed to this step overrides the windows' facts.
    if method == "fit_transform" and not hasattr(estimator, method):
        return estimator.fit(X, y, **params).transform(X)
    return getattr(estimator, method)(X, y, **params)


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
                f"Pipeline.fit does not accept {key!r}. It takes X_target, y_target, "
                f"source_groups, source_domains, and step__parameter for the steps {list(steps)}."
            )
        by_step[name][argument] = value
    return by_step


@with_callbacks
def run_steps(
    model: pipeline.Pipeline,
    method: str,
    X: Any,
    y: Any,
    target: dict[str, Any],
    params: dict[str, Any],
) -> Any:
    """Fit a pipeline's steps in turn, and pass the target through each fitted transformer."""
    if len(dict(model.steps)) < len(model.steps):
        raise ValueError(f"Step names are not unique: {[name for name, _ in model.steps]}.")
    facts, params = split_source_facts(model, X, params)
    by_step = _step_params(model, method, params)
    fit_step = check_memory(model.memory).cache(_fit_transformer)
    model.steps = list(model.steps)
    # The transformers' output no longer says where a row is from.
    target = describe_source(X) | target | facts
    progress = model._init_callback_context(max_subtasks=len(by_step))
    check_transformed(progress, X, target.get("X_target"))
    progress.call_on_fit_task_begin(estimator=model, X=X, y=y)
    for position, (name, step) in enumerate(model.steps):
        if is_skipped(step):
            continue
        started, task = time.perf_counter(), progress.subcontext(task_name=f"fit-{name}")
        task.call_on_fit_task_begin(estimator=model, X=X, y=y)
        if position == len(model.steps) - 1:
            model.steps[position] = (name, step := ready_for(step, target))
            with task.propagate_callback_context(step):
                result = call_with_target(step, method, X, y, target, by_step[name])
        else:
            own = {key: value for key, value in target.items() if key in TARGET_ARGUMENTS}
            # joblib's cache prints its arguments, which takes many seconds for structured rows.
            with np.printoptions(threshold=10):
                fresh = step if model.memory is None else clone(step)
                step, X, own = fit_step(fresh, X, y, own, by_step[name])
            model.steps[position], target, result = (name, step), target | own, X
            for later, _ in model.steps[position + 1 :]:
                for key in set(model.transform_input or ()) & set(by_step.get(later, ())):
                    by_step[later][key] = step.transform(by_step[later][key])
        task.call_on_fit_task_end(estimator=model, X=X, y=y)
        if model.verbose:
            print(f"[Pipeline] {name}: {time.perf_counter() - started:.1f} s")
    progress.call_on_fit_task_end(estimator=model, X=X, y=y)
    return model if method == "fit" else result


def _fit_transformer(
    step: Any, X: Any, y: Any, target: dict[str, Any], params: dict[str, Any]
) -> tuple[Any, Any, dict[str, Any]]:
    if not hasattr(step, "transform"):
        raise TypeError(f"Every step but the last must have a transform method; {step!r} has none.")
    X = call_with_target(step, "fit_transform", X, y, target, params)
    if "X_target" in target:
        target = target | {"X_target": step.transform(target["X_target"])}
    return step, X, target


class _WithTarget(BaseEstimator):
    """An estimator that brings its target along, inside a wrapper that would not pass it on."""

    def __init__(self, estimator: Any, target: dict[str, Any]) -> None:
        self.estimator = estimator
        self.target = target

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        facts, params = split_source_facts(self.estimator, X, params)
        self.estimator = ready_for(self.estimator, self.target)
        call_with_target(self.estimator, "fit", X, y, self.target | facts, params)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __sklearn_clone__(self) -> _WithTarget:
        return _WithTarget(clone(self.estimator), self.target)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def get_metadata_routing(self) -> Any:
        own = MetadataRequest(owner=type(self).__name__)
        for name in SOURCE_FACTS:
            if takes(self.estimator, name):
                own.fit.add_request(param=name, alias=True)
        if not own.fit.requests:
            return get_routing_for_object(self.estimator)
        router = MetadataRouter(owner=type(self).__name__).add_self_request(own)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)


def _bare(estimator: Any) -> Any:
    return estimator.estimator if isinstance(estimator, _WithTarget) else estimator


def _fit_voting(
    voting: VotingClassifier,
    method: str,
    X: Any,
    y: Any,
    target: dict[str, Any],
    params: dict[str, Any],
) -> Any:
    if "y_target" in target:  # the members are given class numbers
        numbers = {label: number for number, label in enumerate(np.unique(y))}
        rows, known = target_labels(target.get("X_target"), target["y_target"])
        if unknown := set(known.tolist()) - set(numbers):
            raise ValueError(
                f"y_target holds {sorted(unknown)}, and a VotingClassifier can learn only the "
                "source's classes. Leave those rows unlabelled."
            )
        target = target | {"y_target": np.full(n_rows(target["X_target"]), None)}
        target["y_target"][rows] = [numbers[label] for label in known]
    members = voting.estimators
    voting.estimators = [
        (name, member if isinstance(member, str) else _WithTarget(member, target))
        for name, member in members
    ]
    try:
        result = getattr(voting, method)(X, y, **params)
    finally:
        voting.estimators = members
    voting.estimators_ = [_bare(member) for member in voting.estimators_]
    voting.named_estimators_.update({k: _bare(v) for k, v in voting.named_estimators_.items()})
    return result


def _fit_calibrated(
    model: CalibratedClassifierCV, X: Any, y: Any, target: dict[str, Any], params: dict[str, Any]
) -> Any:
    estimator = model.estimator
    # As fit parameters, the source's facts are sliced with its folds. The target stays whole.
    facts = {name: target[name] for name in SOURCE_FACTS if name in target}
    model.estimator = _WithTarget(estimator, {k: v for k, v in target.items() if k not in facts})
    try:
        model.fit(X, y, **(facts | params))
    finally:
        model.estimator = estimator
    for pair in model.calibrated_classifiers_:
        pair.estimator = _bare(pair.estimator)
    return model
