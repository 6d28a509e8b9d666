"""Parameter searches that score on the target machine."""

from __future__ import annotations

import time
from typing import Any, Self

import numpy as np
from sklearn import model_selection
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.utils.parallel import Parallel

from skfd._fitting import guarded_fit
from skfd._labels import check_all_labelled, n_rows, recording_numbers, take_rows, target_labels
from skfd.model_selection._distributions import convert
from skfd.model_selection._results import tabulate
from skfd.model_selection._scores import LABEL_FREE
from skfd.model_selection._split import RecordingKFold, most_folds
from skfd.model_selection._trials import Data, Runner, Split, configure, is_label_free
from skfd.pipeline import call_with_target, check_step_params

_DEFAULT_LABEL_FREE = "cluster_agreement"
_DEFAULT_FOLDS = 3


class _TargetSearch:
    """Replaces the ``fit`` of a scikit-learn search. Prediction is inherited from it."""

    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    pre_dispatch: Any
    error_score: Any
    return_train_score: bool

    def _candidates(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    @guarded_fit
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
            Passed to each candidate's ``fit``.
        """
        if X is not None and y is not None:
            check_all_labelled(X, y)
        labelled, known = target_labels(X_target, y_target)
        recordings = recording_numbers(X if X_target is None else X_target, groups)
        data = Data(X, y, X_target, y_target if len(known) else None, recordings, params)
        check_step_params(self.estimator, params)

        # Labels can rank candidates only if two classes can each be tested and trained on.
        has_labels = X_target is None or (np.unique(known, return_counts=True)[1] > 1).sum() > 1
        scorers = self._scorers("balanced_accuracy" if has_labels else _DEFAULT_LABEL_FREE, data)
        on_labels = len(known) > 0 and not all(map(is_label_free, scorers.values()))
        splits = self._labelled_splits(data, labelled, known) if on_labels else self._splits(data)
        candidates = self._candidates()
        if self.verbose:
            print(f"Fitting {len(splits)} split(s) for each of {len(candidates)} candidates")
        parallel = Parallel(self.n_jobs, pre_dispatch=self.pre_dispatch, verbose=self.verbose)
        runner = Runner(scorers, self.return_train_score, self.error_score == "raise", parallel)
        trials = runner.run(self.estimator, candidates, data, splits)

        self.cv_results_ = tabulate(candidates, trials, self.error_score)
        self.n_splits_ = len(splits)
        self.multimetric_ = "mean_test_score" not in self.cv_results_
        self.scorer_ = scorers.get("score", scorers)
        if self.refit or not self.multimetric_:
            self._choose_best()
        if self.refit:
            started = time.perf_counter()
            best = configure(self.estimator, self.best_params_)
            call_with_target(best, "fit", X, y, data.target, params)
            self.best_estimator_, self.refit_time_ = best, time.perf_counter() - started
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_
        return self

    def score(self, X: Any, y: Any = None) -> float:
        """Score the best estimator on labelled rows.

        The metric is the search's own, or balanced accuracy if that one is label-free.
        """
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        if is_label_free(scorer):
            scorer = get_scorer("balanced_accuracy")
        value = scorer(self.best_estimator_, X, y)
        return value[self.refit] if isinstance(value, dict) else value

    def _scorers(self, default: str, data: Data) -> dict[str, Any]:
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
            if is_metric and data.X_target is not None and data.y_target is None:
                raise ValueError(
                    f"scoring={scoring!r} needs target labels. Pass y_target, or use one of "
                    f"{list(LABEL_FREE)}."
                )
        return scorers

    def _split(self, X: Any, y: Any, groups: Any) -> list[Split]:
        cv = self.cv
        if cv is None:
            cv = int(np.clip(most_folds(X, y, groups), 2, _DEFAULT_FOLDS))
        splitter = RecordingKFold(int(cv)) if isinstance(cv, int | np.integer) else check_cv(cv)
        uses_groups = (
            splitter.get_metadata_routing().consumes("split", ["groups"])
            if hasattr(splitter, "get_metadata_routing")
            else True
        )
        return list(splitter.split(X, y, groups if uses_groups else None))

    def _splits(self, data: Data) -> list[Split]:
        if data.X_target is None:
            return self._split(data.X, data.y, data.recordings)
        if self.cv is None:  # no label is involved, so nothing needs to be held out
            return [(np.arange(n_rows(data.X_target)),) * 2]
        return self._split(data.X_target, None, data.recordings)

    def _labelled_splits(self, data: Data, labelled: Any, known: Any) -> list[Split]:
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

    def _choose_best(self) -> None:
        if callable(self.refit):
            self.best_index_ = self.refit(self.cv_results_)
        else:
            metric = self.refit if self.multimetric_ else "score"
            if f"rank_test_{metric}" not in self.cv_results_:
                raise ValueError("With several metrics, set refit to the name of one or to False.")
            self.best_index_ = int(self.cv_results_[f"rank_test_{metric}"].argmin())
            self.best_score_ = float(self.cv_results_[f"mean_test_{metric}"][self.best_index_])
        self.best_params_ = self.cv_results_["params"][self.best_index_]


class GridSearchCV(_TargetSearch, model_selection.GridSearchCV):
    """Try every combination of parameters, and score each on the target machine.

    The parameters and attributes are those of
    :class:`sklearn.model_selection.GridSearchCV`, with these differences.

    - ``fit`` takes ``X_target`` and ``y_target``. Each candidate gets those that it takes.
    - With two or more target labels in two or more classes, the default score is balanced
      accuracy on held-out target rows. Otherwise it is ``"cluster_agreement"``, which needs no
      labels, on the whole target. ``scoring`` also accepts ``"recording_agreement"``, or any
      function ``score(estimator, X, y, X_target)``.
    - ``cv=None`` or a number means :class:`RecordingKFold`, by default with up to 3 folds.
    - Candidates that share their transformers share those features.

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

    def _candidates(self) -> list[dict[str, Any]]:
        return list(ParameterGrid(self.param_grid))


class RandomizedSearchCV(_TargetSearch, model_selection.RandomizedSearchCV):
    """Try random parameters, and score each on the target machine.

    It differs from :class:`sklearn.model_selection.RandomizedSearchCV` in the ways that
    :class:`GridSearchCV` lists.
    """

    def _candidates(self) -> list[dict[str, Any]]:
        return list(
            ParameterSampler(self.param_distributions, self.n_iter, random_state=self.random_state)
        )

    def __getstate__(self) -> dict[str, Any]:
        named = convert(self.param_distributions, to_names=True)
        return {**super().__getstate__(), "param_distributions": named}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.param_distributions = convert(state["param_distributions"], to_names=False)
