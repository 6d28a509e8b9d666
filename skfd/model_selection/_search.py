"""Parameter searches that score on the target machine."""

from __future__ import annotations

import copy
import warnings
from itertools import filterfalse
from typing import Any, Self

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import is_regressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfd.model_selection._cache import FrontCache
from skfd.model_selection._candidates import (
    Candidate,
    CandidateScorer,
    SearchData,
    is_label_free,
    takes_weights,
)
from skfd.model_selection._scores import LABEL_FREE
from skfd.model_selection._split import RecordingKFold, most_folds
from skfd.pipeline import Pipeline, check_step_params, split_source_facts
from skfd.utils import (
    Indices,
    Versioned,
    all_or_nothing,
    check_all_labelled,
    n_rows,
    recording_numbers,
    take_rows,
    target_labels,
)

_DEFAULT_LABEL_FREE = "cluster_agreement"
_DEFAULT_FOLDS = 3


Split = tuple[Indices, Indices]


class _TargetSearch(Versioned):
    """Chooses the splits and scores, and leaves the search itself to scikit-learn's ``fit``."""

    estimator: Any
    scoring: Any
    refit: Any
    cv: Any

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any = None,
        X_target: Any = None,
        y_target: Any = None,
        *,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        """Score every candidate, and refit the best on all the data.

        Parameters
        ----------
        X, y : array-like
            The source's rows and labels.
        X_target : array-like, optional
            The target's rows. With them, the target is what is split and scored, and every
            candidate learns from the whole source. Without them, the source is split.
        y_target : array-like, optional
            Their labels, with ``None`` for an unlabelled row.
        groups : array-like, optional
            The recording of each row that is split, if the rows are not windows.
        **params
            Passed to each candidate's ``fit``. Where the source is split, they are sliced with
            it and reach the scorer as in scikit-learn. ``source_groups`` and ``source_domains``
            need no step's prefix, and go to each candidate that takes them.

        Returns
        -------
        self
            The fitted search.
        """
        if X is not None and y is not None:
            check_all_labelled(X, y)
        labelled, known = target_labels(X_target, y_target)
        facts, params = split_source_facts(self.estimator, X, params)
        check_step_params(self.estimator, params)
        splits_source = X_target is None
        if groups is None and not splits_source:
            groups = next((v for k, v in params.items() if k.endswith("target_groups")), None)
        recordings = recording_numbers(X if splits_source else X_target, groups)
        y_target = y_target if len(known) else None
        # scikit-learn slices and routes the source's parameters. Without routing it would ask our
        # scorers a private question about sample_weight, so the candidates carry that themselves.
        carried, sliced = ({}, params) if splits_source else (params, {})
        if not get_config()["enable_metadata_routing"] and "sample_weight" in sliced:
            carried = {"sample_weight": sliced.pop("sample_weight")}
        data = SearchData(X, y, X_target, y_target, recordings, carried, facts)

        # Labels can rank candidates only if two classes can each be tested and trained on.
        has_labels = splits_source or (np.unique(known, return_counts=True)[1] > 1).sum() > 1
        default = self._metric() if has_labels or self._regresses() else _DEFAULT_LABEL_FREE
        scorers = self._scorers(default, data)
        if splits_source and carried.get("sample_weight") is not None:
            for scorer in filterfalse(takes_weights, scorers.values()):
                warnings.warn(
                    f"{scorer!r} takes no sample_weight, so its scores are unweighted.",
                    stacklevel=3,
                )
        on_labels = len(known) > 0 and not all(map(is_label_free, scorers.values()))

        # scikit-learn's fit reads estimator, cv and scoring from the search, so it runs on a copy.
        search = copy.copy(self)
        search.estimator = Candidate(self.estimator, data, FrontCache())
        search.cv = (
            self._labelled_splits(data, labelled, known) if on_labels else self._splits(data)
        )
        search.scoring = {name: CandidateScorer(scorer) for name, scorer in scorers.items()}
        self.scorer_ = scorers
        if not isinstance(self.scoring, dict | list | tuple | set):
            search.scoring, self.scorer_ = search.scoring["score"], scorers["score"]
        rows = np.arange(len(recordings))
        super(_TargetSearch, search).fit(rows, **sliced)  # type: ignore[misc]

        learned = {k: v for k, v in vars(search).items() if k.endswith("_") and k != "scorer_"}
        vars(self).update(learned)
        if self.refit:
            self.best_estimator_ = learned["best_estimator_"].model
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    @available_if(lambda self: hasattr(getattr(self, "best_estimator_", self.estimator), "adapt"))
    def adapt(self, X_target: Any, **params: Any) -> Self:
        """Move the best estimator to a new target, without the source's rows.

        Parameters
        ----------
        X_target : array-like
            The new target's rows, in the same form as the source's were.
        **params
            For the best estimator's ``adapt``.

        Returns
        -------
        self
            The search, with its best estimator adapted.
        """
        check_is_fitted(self, "best_estimator_")
        self.best_estimator_.adapt(X_target, **params)
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator on labelled rows.

        The metric is the search's own, or if that one is label-free, balanced accuracy or a
        regressor's R².

        Parameters
        ----------
        X, y : array-like
            The rows and their labels.
        **params
            For the scorer.

        Returns
        -------
        float
            The score. Higher is better.
        """
        check_is_fitted(self, "best_estimator_")
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        if is_label_free(scorer):
            scorer = get_scorer(self._metric())
        value = scorer(self.best_estimator_, X, y, **params)
        return value[self.refit] if isinstance(value, dict) else value

    def _regresses(self) -> bool:
        # Our pipeline also recognises skada's regressors, whose own tags say nothing.
        return bool(is_regressor(Pipeline([("last", self.estimator)])))

    def _metric(self) -> str:
        return "r2" if self._regresses() else "balanced_accuracy"

    def _scorers(self, default: str, data: SearchData) -> dict[str, Any]:
        """Resolve ``scoring`` now, since an error inside a trial would only become NaN."""
        named = self.scoring
        if isinstance(named, list | tuple | set):
            named = {name: name for name in named}
        if not isinstance(named, dict):
            named = {"score": named or default}
        elif self.refit is not False and not callable(self.refit) and self.refit not in named:
            raise ValueError(
                f"With several metrics, set refit to one of {list(named)} or to False."
            )
        scorers = {}
        for name, scoring in named.items():
            ours = isinstance(scoring, str) and scoring in LABEL_FREE
            scorers[name] = scoring if ours else check_scoring(self.estimator, scoring)
            if is_label_free(scorers[name]) and data.X_target is None:
                raise ValueError(f"scoring={scoring!r} needs X_target.")
            is_metric = not ours and (
                isinstance(scoring, str) or hasattr(scoring, "set_score_request")
            )
            lacks_labels = is_metric and data.X_target is not None and data.y_target is None
            if (ours or lacks_labels) and self._regresses():
                raise ValueError(
                    "The label-free scores judge classes, so they cannot rank regressors. Pass "
                    "y_target with a metric such as 'r2', or as scoring a function "
                    "score(estimator, X, y, X_target)."
                )
            if lacks_labels:
                raise ValueError(
                    f"scoring={scoring!r} needs target labels. Pass y_target, or use one of "
                    f"{list(LABEL_FREE)}."
                )
        return scorers

    def _split(self, X: Any, y: Any, groups: Any) -> list[Split]:
        cv = self.cv
        if self._regresses() and (cv is None or isinstance(cv, int | np.integer | RecordingKFold)):
            y = None  # Real values are not classes to spread over the folds.
        if cv is None:
            cv = int(np.clip(most_folds(X, y, groups), 2, _DEFAULT_FOLDS))
        splitter = RecordingKFold(int(cv)) if isinstance(cv, int | np.integer) else check_cv(cv)
        uses_groups = (
            splitter.get_metadata_routing().consumes("split", ["groups"])
            if hasattr(splitter, "get_metadata_routing")
            else True
        )
        return list(splitter.split(X, y, groups if uses_groups else None))

    def _splits(self, data: SearchData) -> list[Split]:
        if data.X_target is None:
            return self._split(data.X, data.y, data.recordings)
        if self.cv is None:  # no label is involved, so nothing needs to be held out
            return [(np.arange(n_rows(data.X_target)),) * 2]
        return self._split(data.X_target, None, data.recordings)

    def _labelled_splits(self, data: SearchData, labelled: Any, known: Any) -> list[Split]:
        """Split the labelled rows. Unlabelled rows train, unless their recording is tested."""
        unlabelled = np.setdiff1d(np.arange(len(data.recordings)), labelled)
        splits = []
        for train, test in self._split(
            take_rows(data.X_target, labelled), known, data.recordings[labelled]
        ):
            free = unlabelled[
                ~np.isin(data.recordings[unlabelled], data.recordings[labelled[test]])
            ]
            splits.append((np.r_[labelled[train], free], labelled[test]))
        return splits


class GridSearchCV(_TargetSearch, model_selection.GridSearchCV):
    """Try every combination of parameters, and score each on the target machine.

    Unlike :class:`sklearn.model_selection.GridSearchCV`, whose attributes it has, its ``fit``
    takes ``X_target`` and ``y_target``, and gives each candidate those that it takes. Candidates
    that share their transformers share those features.

    Parameters
    ----------
    estimator : estimator
        The classifier or pipeline to tune.
    param_grid : dict or list of dicts
        The values to try for each parameter.
    scoring : str, callable, list or dict, optional
        One or several of scikit-learn's scorers, ``"cluster_agreement"``,
        ``"recording_agreement"``, or a function ``score(estimator, X, y, X_target)``. With two or
        more target labels in two or more classes, the default is balanced accuracy on held-out
        target rows. Otherwise it is ``"cluster_agreement"`` on the whole target. A regressor's
        default is R², which needs ``y_target`` if there is a target.
    cv : int, splitter or iterable of splits, optional
        None or a number means :class:`RecordingKFold`, by default with up to 3 folds.
    n_jobs, refit, verbose, pre_dispatch, error_score, return_train_score
        As in :class:`sklearn.model_selection.GridSearchCV`.

    See Also
    --------
    RandomizedSearchCV : Tries a sample of the combinations.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skfd import WDAClassifier
    >>> X, y = make_blobs(200, centers=[[0, 0], [6, 6]], random_state=0)
    >>> grid = {"target_proportions": ["source", "estimate"]}
    >>> search = GridSearchCV(WDAClassifier(max_epochs=5, random_state=0), grid)
    >>> search.fit(X, y, X_target=X[y == 0] + 1).best_params_
    {'target_proportions': 'estimate'}
    """


class RandomizedSearchCV(_TargetSearch, model_selection.RandomizedSearchCV):
    """Try random parameters, and score each on the target machine.

    Parameters
    ----------
    estimator, scoring, cv
        As in :class:`GridSearchCV`.
    param_distributions : dict or list of dicts
        A list of values, or a SciPy distribution, for each parameter.
    n_iter : int, default=10
        The number of candidates.
    random_state : int or RandomState, optional
        The same seed draws the same candidates.
    n_jobs, refit, verbose, pre_dispatch, error_score, return_train_score
        As in :class:`sklearn.model_selection.RandomizedSearchCV`.

    See Also
    --------
    GridSearchCV : Tries every combination.
    """
