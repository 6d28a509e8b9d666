"""Fitting and scoring candidates, with each front end computed once."""

from __future__ import annotations

import inspect
import time
import traceback
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn import pipeline
from sklearn.base import clone
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.utils.parallel import Parallel, delayed

from skfd._labels import n_rows, take_rows, target_labels
from skfd.model_selection._scores import LABEL_FREE, Evidence
from skfd.pipeline import TARGET_ARGUMENTS, Pipeline, call_with_target, is_skipped, takes

Indices = NDArray[np.intp]
Split = tuple[Indices, Indices]

_STOCK_SCORER = type(make_scorer(accuracy_score))


@dataclass(frozen=True)
class Data:
    """What a search is fitted on. The target's rows are split if there are any."""

    X: Any
    y: Any
    X_target: Any
    y_target: Any
    recordings: Indices  # of the rows that are split
    params: dict[str, Any]

    @property
    def target(self) -> dict[str, Any]:
        return {"X_target": self.X_target, "y_target": self.y_target}

    def subset(self, rows: Indices) -> Data:
        """Keep these rows of whichever machine is split."""
        if len(rows) == len(self.recordings) and (rows == np.arange(len(rows))).all():
            return self
        if self.X_target is not None:
            changes = {name: take_rows(value, rows) for name, value in self.target.items()}
        else:
            per_row = {k for k, v in self.params.items() if np.shape(v)[:1] == (n_rows(self.X),)}
            params = {k: take_rows(v, rows) if k in per_row else v for k, v in self.params.items()}
            changes = {"X": take_rows(self.X, rows), "y": take_rows(self.y, rows), "params": params}
        return replace(
            self, recordings=np.unique(self.recordings[rows], return_inverse=True)[1], **changes
        )


@dataclass
class Trial:
    """The outcome of one candidate on one split."""

    scores: dict[str, float] = field(default_factory=dict)  # by "test_<metric>" or "train_<metric>"
    fit_time: float = 0.0
    score_time: float = 0.0
    error: str | None = None


def configure(estimator: Any, params: dict[str, Any]) -> Any:
    """Return an unfitted candidate."""
    return clone(estimator).set_params(**clone(params, safe=False))


def is_label_free(scorer: Any) -> bool:
    """Tell whether a scorer is one of ours, or a function that takes ``X_target`` like them."""
    return isinstance(scorer, str) or "X_target" in inspect.signature(scorer).parameters


@dataclass
class Runner:
    """Runs every candidate on every split."""

    scorers: dict[str, Any]
    train_scores: bool
    raise_errors: bool
    parallel: Parallel

    def run(
        self, estimator: Any, candidates: list[dict[str, Any]], data: Data, splits: list[Split]
    ) -> list[list[Trial]]:
        """Return each candidate's trials."""
        models = [configure(estimator, params) for params in candidates]
        # Transformers are fitted on the source, so one fit serves every split of the target.
        every_split = list(range(len(splits)))
        split_sets = [[s] for s in every_split] if data.X_target is None else [every_split]
        sharing = defaultdict(list)
        for number, (model, params) in enumerate(zip(models, candidates, strict=True)):
            sharing[_front_key(model, params)].append(number)
        fronts = [(numbers, chosen) for numbers in sharing.values() for chosen in split_sets]

        trials: dict[tuple[int, int], Trial] = {}
        settings = self.scorers, self.train_scores, self.raise_errors
        needs_raw = not all(isinstance(s, str | _STOCK_SCORER) for s in self.scorers.values())
        at_once = effective_n_jobs(self.parallel.n_jobs)  # bounds the features held in memory
        for first in range(0, len(fronts), at_once):
            batch = fronts[first : first + at_once]
            fitting = [
                delayed(_fit_front)(
                    models[numbers[0]], data, splits[chosen[0]][0], self.raise_errors
                )
                for numbers, chosen in batch
            ]
            fitted = (self.parallel if len(batch) > 1 else Parallel(1))(fitting)
            jobs = {
                (number, s): delayed(_try)(
                    models[number], front, data if needs_raw else None, splits[s], *settings
                )
                for (numbers, chosen), front in zip(batch, fitted, strict=True)
                for number in numbers
                for s in chosen
            }
            trials.update(zip(jobs, self.parallel(jobs.values()), strict=True))
        return [[trials[number, s] for s in every_split] for number in range(len(models))]


def _front_length(model: Any) -> int:
    """Count the leading steps that only transform."""
    steps = model.steps[:-1] if isinstance(model, pipeline.Pipeline) else []
    uses_target = [any(takes(step, name) for name in TARGET_ARGUMENTS) for _, step in steps]
    return [*uses_target, True].index(True)


def _front_key(model: Any, params: dict[str, Any]) -> Any:
    length = _front_length(model)
    if not length:
        return None
    later = {name for name, _ in model.steps[length:]}
    return length, *(
        (name, repr(value) if np.isscalar(value) else id(value))
        for name, value in sorted(params.items())
        if name.split("__")[0] not in later
    )


@dataclass
class _Front:
    steps: list[tuple[str, Any]]
    data: Data  # after those steps
    error: str | None = None


def _fit_front(model: Any, data: Data, train: Indices, raise_errors: bool) -> _Front:
    steps = model.steps[: _front_length(model)] if _front_length(model) else []
    if all(is_skipped(step) for _, step in steps):
        return _Front(steps, data)
    front = clone(Pipeline(steps, memory=model.memory))

    def own(params: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in params.items() if k.split("__")[0] in front.named_steps}

    try:
        rest = {k: v for k, v in data.params.items() if k not in own(data.params)}
        if data.X_target is None:
            fold = data.subset(train)
            X = front.fit(fold.X, fold.y, **own(fold.params)).transform(data.X)
            return _Front(front.steps, replace(data, X=X, params=rest))
        X = front.fit_transform(data.X, data.y, **own(data.params))
        return _Front(
            front.steps, replace(data, X=X, X_target=front.transform(data.X_target), params=rest)
        )
    except Exception:
        if raise_errors:
            raise
        return _Front(steps, data, traceback.format_exc(limit=-1))


def _try(
    model: Any,
    front: _Front,
    raw: Data | None,
    split: Split,
    scorers: dict[str, Any],
    train_scores: bool,
    raise_errors: bool,
) -> Trial:
    trial = Trial(error=front.error)
    if front.error:
        return trial
    tail = clone(model[len(front.steps) :] if front.steps else model)
    try:
        started = time.perf_counter()
        train = front.data.subset(split[0])
        call_with_target(tail, "fit", train.X, train.y, train.target, train.params)
        trial.fit_time = time.perf_counter() - started
        whole = Pipeline(front.steps + tail.steps) if front.steps else tail
        for side, rows in {"test": split[1], "train": split[0]}.items():
            for name, scorer in scorers.items() if side == "test" or train_scores else ():
                # A user's own function is given the whole model and the rows as they were passed.
                if raw is None or isinstance(scorer, str | _STOCK_SCORER):
                    value = score(scorer, tail, front.data.subset(rows))
                else:
                    value = score(scorer, whole, raw.subset(rows))
                named = value if isinstance(value, dict) else {name: value}
                trial.scores |= {f"{side}_{key}": float(number) for key, number in named.items()}
        trial.score_time = time.perf_counter() - started - trial.fit_time
    except Exception:
        if raise_errors:
            raise
        trial.error = traceback.format_exc(limit=-1)
    return trial


def score(scorer: Any, model: Any, data: Data) -> Any:
    """Apply any kind of scorer to the rows of the machine that is split."""
    if isinstance(scorer, str):
        return LABEL_FREE[scorer](
            Evidence.of(model, data.X, data.y, data.X_target, data.recordings)
        )
    if is_label_free(scorer):
        return scorer(model, data.X, data.y, X_target=data.X_target)
    if data.X_target is None:
        return scorer(model, data.X, data.y)
    labelled, known = target_labels(data.X_target, data.y_target)
    if not len(known):
        return scorer(model, data.X_target, None)
    return scorer(model, take_rows(data.X_target, labelled), known)
