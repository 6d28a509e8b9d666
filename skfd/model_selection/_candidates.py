"""A search's candidates and scorers as scikit-learn's search sees them.

That search splits ``X`` and nothing else. So it is given row numbers for ``X``, and these
stand-ins look the rows up in whichever machine is being split.
"""

from __future__ import annotations

import copy
import inspect
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config, pipeline
from sklearn.base import clone
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from skfd.model_selection._cache import FrontCache
from skfd.model_selection._scores import LABEL_FREE, Trial
from skfd.pipeline import Pipeline, call_with_target, describe_source, is_skada, ready_for, takes
from skfd.utils import TARGET_ARGUMENTS, Indices, is_skipped, take_rows, target_labels


@dataclass(frozen=True)
class SearchData:
    """What a search is fitted on. The target's rows are split if there are any."""

    X: Any
    y: Any
    X_target: Any
    y_target: Any
    recordings: Indices  # of the rows that are split
    params: dict[str, Any]  # for a candidate's fit, beside those that scikit-learn passes
    source_facts: dict[str, Any]  # source_groups and source_domains, where they are known

    def subset(self, rows: Indices) -> SearchData:
        """Keep these rows of whichever machine is split."""
        if np.array_equal(rows, np.arange(len(self.recordings))):
            return self
        names = ("X", "y") if self.X_target is None else TARGET_ARGUMENTS
        recordings = np.unique(self.recordings[rows], return_inverse=True)[1]
        changes = {name: take_rows(getattr(self, name), rows) for name in names}
        if self.X_target is None:
            changes["source_facts"] = {k: take_rows(v, rows) for k, v in self.source_facts.items()}
        return replace(self, recordings=recordings, **changes)

    def params_of(self, rows: Indices) -> dict[str, Any]:
        """Return ``params`` for these rows. Those that describe the split machine are sliced."""
        return {
            key: take_rows(value, rows)
            if self.X_target is None or key.endswith("target_groups")
            else value
            for key, value in self.params.items()
        }


class Front(NamedTuple):
    """Fitted transformers, and the rows after them."""

    steps: list[tuple[str, Any]]
    data: SearchData


def is_label_free(scorer: Any) -> bool:
    """Tell whether a scorer is one of ours, or a function that takes ``X_target`` like them."""
    return isinstance(scorer, str) or "X_target" in inspect.signature(scorer).parameters


def takes_weights(scorer: Any) -> bool:
    """Tell whether a scorer has a use for ``sample_weight``."""
    requests = getattr(getattr(get_routing_for_object(scorer), "score", None), "requests", {})
    return "sample_weight" in {*requests, *inspect.signature(scorer).parameters}


class Candidate(CallbackSupportMixin):
    """An estimator that is fitted on row numbers, and shares its transformers' output."""

    def __init__(self, model: Any, data: SearchData, cache: FrontCache) -> None:
        self.model = model
        self.data = data
        self.cache = cache

    def set_params(self, **params: Any) -> Self:
        self.model.set_params(**params)
        return self

    @with_callbacks
    def fit(self, rows: Indices, y: Any = None, **params: Any) -> Self:
        params |= self.data.params_of(rows)
        front = self._front(rows, params)
        self.features, length = front.data, len(front.steps)
        train = self.features.subset(rows)
        target = {name: getattr(train, name) for name in TARGET_ARGUMENTS}
        self.tail = ready_for(self.model[length:] if length else self.model, target)
        params = _params_for(self.tail, params) if length else params
        with self._init_callback_context().propagate_callback_context(self.tail):
            target |= train.source_facts
            call_with_target(self.tail, "fit", train.X, train.y, target, params)
        if length:
            self.model.steps = [*front.steps, *self.tail.steps]
        else:
            self.model = self.tail
        return self

    def _front(self, rows: Indices, params: dict[str, Any]) -> Front:
        """Return the leading steps that only transform, fitted, and all the rows after them."""
        is_pipeline = isinstance(self.model, pipeline.Pipeline) and not is_skada(self.model)
        steps = self.model.steps[:-1] if is_pipeline else []
        uses_target = [any(takes(step, name) for name in TARGET_ARGUMENTS) for _, step in steps]
        steps = steps[: [*uses_target, True].index(True)]
        if all(is_skipped(step) for _, step in steps):
            return Front([], self.data)
        front, data = Pipeline(steps, memory=self.model.memory), self.data
        own = _params_for(front, params)

        def compute() -> tuple[Any, Any, Any]:
            if data.X_target is None:
                fold = data.subset(rows)
                X, X_target = front.fit(fold.X, fold.y, **own).transform(data.X), None
            else:
                X = front.fit_transform(data.X, data.y, **own)
                X_target = front.transform(data.X_target)
            return front.steps, X, X_target

        # Transformers are fitted on the source, so one fit serves every split of the target.
        key = steps, rows if data.X_target is None else None
        steps, X, X_target = self.cache.get(key, compute)
        facts = describe_source(data.X) | data.source_facts
        return Front(steps, replace(data, X=X, X_target=X_target, source_facts=facts))

    def __sklearn_clone__(self) -> Candidate:
        return Candidate(clone(self.model), self.data, self.cache)

    def __sklearn_tags__(self) -> Tags:
        tags = copy.deepcopy(get_tags(self.model))
        tags.input_tags.pairwise = False
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.model.get_params(deep)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.model)


def _params_for(part: pipeline.Pipeline, params: dict[str, Any]) -> dict[str, Any]:
    """Return those of a pipeline's fit parameters that are meant for this part of it."""
    if params and get_config()["enable_metadata_routing"]:
        return {key: params[key] for key in get_routing_for_object(part).consumes("fit", params)}
    return {k: v for k, v in params.items() if k.partition("__")[0] in part.named_steps}


@dataclass
class CandidateScorer:
    """Applies any kind of scorer to a candidate, on the numbered rows."""

    scorer: Any

    def __call__(self, candidate: Candidate, rows: Indices, y: Any = None, **params: Any) -> Any:
        scorer = self.scorer
        # A user's own function is given the whole model and the rows as they were passed.
        if isinstance(scorer, str) or type(scorer).__module__.startswith("sklearn."):
            model, data = candidate.tail, candidate.features.subset(rows)
        else:
            model, data = candidate.model, candidate.data.subset(rows)
        if isinstance(scorer, str):
            trial = Trial.of(model, data.X, data.y, data.X_target, data.recordings)
            return LABEL_FREE[scorer](trial)
        if is_label_free(scorer):
            return scorer(model, data.X, data.y, X_target=data.X_target)
        if data.X_target is None:
            weights = candidate.data.params_of(rows) if takes_weights(scorer) else {}
            return scorer(model, data.X, data.y, **params, **weights)
        labelled, known = target_labels(data.X_target, data.y_target)
        if not len(known):
            return scorer(model, data.X_target, None)
        return scorer(model, take_rows(data.X_target, labelled), known)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.scorer)

    def __repr__(self) -> str:
        return repr(self.scorer)
