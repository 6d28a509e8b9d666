"""Scores of a model on a target that has no labels. None of them rewards a balanced prediction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import get_scorer, recall_score
from sklearn.svm import SVC

from skfd.adaptation import CommonShift, find_common_shift
from skfd.pipeline import final_step, last_step_input
from skfd.utils import (
    Indices,
    Projection,
    class_means,
    column_scales,
    is_windows,
    labelling_costs,
    n_rows,
    neighbours,
    recording_numbers,
    serial_blas,
    take_rows,
    unwrap,
)

_SAMPLE_ROWS = 1500  # A score uses at most this many rows of each machine.
_NEIGHBOURS = 5
_FORGIVEN = 0.1  # Adapting may cost this much accuracy on the source without lowering a score.


@dataclass
class Trial:
    """A fitted classifier, and both machines' rows as it sees them."""

    classifier: Any
    X: Any
    y: Any
    X_target: Any
    recordings: NDArray[np.intp]

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, X_target: Any, groups: Any = None) -> Trial:
        """Pass the rows through the model's transformers."""
        source, target = (last_step_input(model, rows) for rows in (X, X_target))
        return cls(final_step(model), source, y, target, recording_numbers(X_target, groups))

    @cached_property
    def predicted(self) -> NDArray[Any]:
        return np.asarray(self.classifier.predict(self.X_target))

    @cached_property
    def proba(self) -> NDArray[np.float64]:
        """The target's probabilities, or votes if the classifier gives none."""
        if hasattr(self.classifier, "predict_proba"):
            return np.asarray(self.classifier.predict_proba(self.X_target))
        return (self.predicted[:, None] == np.unique(self.predicted)).astype(float)

    @cached_property
    def source_recall(self) -> float:
        """A model that always says the same agrees with itself, and fails on the source."""
        if self.X is None:
            return 1.0
        rows = _sample(n_rows(self.X))
        y = np.asarray(self.y)[rows]
        predicted = self.classifier.predict(take_rows(self.X, rows))
        return _recall(y, predicted)

    def features(self, X: Any, rows: NDArray[np.intp]) -> NDArray[Any]:
        X = take_rows(X, rows)
        if hasattr(self.classifier, "transformer_"):  # it has a front end of its own
            return self.classifier.transformer_.transform(X)
        return X["signal"] if is_windows(X) else np.asarray(X)


def _sample(count: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(0).permutation(count)[:_SAMPLE_ROWS])


@serial_blas
def _cluster_agreement(trial: Trial) -> float:
    rows = _sample(n_rows(trial.X_target))
    if len(rows) < 3:
        raise ValueError("cluster_agreement needs at least 3 target rows.")
    target = trial.features(trial.X_target, rows)
    # A model without a source is compared with its own predictions.
    source, y = target, trial.predicted[rows]
    if trial.X is not None:
        source_rows = _sample(n_rows(trial.X))
        source, y = trial.features(trial.X, source_rows), np.asarray(trial.y)[source_rows]
    classes, labels = np.unique(np.concatenate([trial.predicted[rows], y]), return_inverse=True)
    predicted, known = labels[: len(rows)], labels[len(rows) :]

    is_table = trial.X is not None and not is_windows(trial.X)
    if is_table and (shift := find_common_shift(source, known, target, len(classes))):
        return _agreement_with_shift(trial, shift, source, known, target, predicted, classes)

    project = Projection(source, target, by_column=target.ndim == 2)
    points = project(target)
    means, shares = class_means(project(source), known, len(classes))
    means[shares == 0] = class_means(points, predicted, len(classes))[0][shares == 0]
    cost = labelling_costs(points, predicted, means)[1]
    agreeing = np.mean(predicted[neighbours(points, _NEIGHBOURS)] == predicted[:, None])
    return float(agreeing / (1 + cost) * min(1, _FORGIVEN + trial.source_recall))


def _agreement_with_shift(
    trial: Trial,
    shift: CommonShift,
    source: NDArray[Any],
    y: Indices,
    target: NDArray[Any],
    predicted: Indices,
    classes: NDArray[Any],
) -> float:
    """Where one shift explains the target, the shifted source says what its labels are."""
    moved, present = shift(source), np.isin(y, shift.present)
    units = column_scales(moved, target)
    expected = np.full(len(target), shift.present[0])
    if len(shift.present) > 1:
        # The class weights lie halfway between equal ones and the target's mix. A rare class then
        # neither vanishes nor takes over its neighbours' rows.
        weights = (np.sqrt(shift.mix) / np.bincount(y))[y[present]]
        reference = SVC().fit(moved[present] / units, y[present], weights / weights.mean())
        expected = reference.predict(target / units)
    if hasattr(trial.X, "columns"):
        moved = pd.DataFrame(moved, columns=trial.X.columns)
    on_source = _recall(classes[y], trial.classifier.predict(moved))
    return _recall(expected, predicted) * min(1, _FORGIVEN + on_source)


def _recall(y: NDArray[Any], predicted: NDArray[Any]) -> float:
    return float(recall_score(y, predicted, labels=np.unique(y), average="macro"))


def _recording_agreement(trial: Trial) -> float:
    if trial.recordings.max() + 1 == len(trial.recordings):
        raise ValueError(
            "recording_agreement needs several rows per recording. Pass windows as X_target, or "
            "groups=, or use 'cluster_agreement'."
        )
    votes = np.zeros((trial.recordings.max() + 1, trial.proba.shape[1]))
    np.add.at(votes, trial.recordings, trial.proba)
    return float(np.mean(votes.max(axis=1) / votes.sum(axis=1)) * trial.source_recall)


LABEL_FREE: dict[str, Callable[[Trial], float]] = {
    "cluster_agreement": _cluster_agreement,
    "recording_agreement": _recording_agreement,
}


def cluster_agreement(estimator: Any, X: Any, y: Any, X_target: Any) -> float:
    """Score how well the predicted classes match the target's own clusters, from 0 to 1.

    It is high when neighbouring rows get the same class, when each class is tight, and
    when each lies near the source's class of the same name. It is measured on the input of
    the last step, and scaled down for a model that cannot classify the source. Where a common
    shift explains a target table, it is the agreement with an SVM fitted to the shifted source.

    Parameters
    ----------
    estimator : fitted classifier or pipeline
        The model.
    X, y : array-like
        The source's rows and labels.
    X_target : array-like
        The target's rows.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    See Also
    --------
    recording_agreement : A score that does not depend on the transformers.
    """
    return _cluster_agreement(Trial.of(estimator, X, y, X_target))


def recording_agreement(
    estimator: Any, X: Any, y: Any, X_target: Any, *, groups: Any = None
) -> float:
    """Score how far the windows of each target recording get one class, from 0 to 1.

    It is the mean probability that a window gives to its recording's most probable class,
    multiplied by the model's balanced accuracy on the source.

    Parameters
    ----------
    estimator, X, y, X_target
        As in :func:`cluster_agreement`.
    groups : array-like, optional
        Each target row's recording, if the rows are not windows.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    See Also
    --------
    cluster_agreement : The default score of the searches.
    """
    return _recording_agreement(Trial.of(estimator, X, y, X_target, groups))


@dataclass(repr=False)
class TargetScorer:
    """What :func:`make_target_scorer` returns."""

    scoring: str
    X_target: Any
    y_target: Any

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        if self.X_target is None:
            raise ValueError(
                "This scorer came from a model file, which holds no rows. Make a new one with "
                "make_target_scorer, or score best_estimator_."
            )
        if self.scoring in LABEL_FREE:
            return LABEL_FREE[self.scoring](Trial.of(estimator, X, y, self.X_target))
        return get_scorer(self.scoring)(estimator, self.X_target, self.y_target)

    def __repr__(self) -> str:
        return f"make_target_scorer({self.scoring!r}, ...)"


_TargetScorer = TargetScorer  # the name that pickles of format 1 hold


def make_target_scorer(scoring: str, X_target: Any, y_target: Any = None) -> Callable[..., float]:
    """Make a scorer with which scikit-learn's own searches score on the target.

    Parameters
    ----------
    scoring : str
        ``"cluster_agreement"``, ``"recording_agreement"``, or with ``y_target`` any of
        scikit-learn's scorers.
    X_target : array-like
        The target's rows.
    y_target : array-like, optional
        Their labels. These rows must then be held out from ``fit``.

    Returns
    -------
    callable
        A scorer for ``scoring=``.

    See Also
    --------
    TargetRows : Keeps the target whole in the same searches.
    """
    if scoring not in LABEL_FREE:
        get_scorer(scoring)
        if y_target is None:
            raise ValueError(
                f"{scoring!r} needs y_target. Without labels, use one of {list(LABEL_FREE)}."
            )
    return TargetScorer(scoring, unwrap(X_target), unwrap(y_target))
