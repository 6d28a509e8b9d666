"""Instance weights for classic classifiers."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from skfd.utils import (
    TargetMixin,
    Versioned,
    check_features,
    estimator_has,
    guarded_fit,
    join_labels,
    source_labels,
    spread_sample,
    target_labels,
)
from skfd.weighting._indicators import accuracy_lost, rescale_by_class
from skfd.weighting._weighter import InstanceWeighter, linear_model

# If a model of the source loses this share of its accuracy on the target, no row gets a floor.
_FAILED = 0.3
_STRONG_PENALTY = 100.0  # With it, a linear model follows the class means and no single row.
_JUDGING_ROWS = 2000  # That model is fitted on at most this many rows.


def _least_weights(
    X: NDArray[Any], y: NDArray[Any], X_target: NDArray[Any], y_target: NDArray[Any]
) -> NDArray[np.float64]:
    """Return the least weight that each source row should keep.

    Without this floor, a few noisy target labels could discard half of a source that fits the
    target well.
    """
    rows, right = spread_sample(np.argsort(y, kind="stable"), _JUDGING_ROWS), np.ones(len(y), bool)
    for _ in range(2):  # The second fit leaves out the wrong labels that the first found.
        rows = rows[right[rows]]
        if len(np.unique(y[rows])) < 2:
            return np.zeros(len(y))
        model = linear_model(_STRONG_PENALTY).fit(X[rows], y[rows])
        right = model.predict(X) == y
    return right * max(0, 1 - accuracy_lost(right, model.predict(X_target) == y_target) / _FAILED)


class InstanceWeightedClassifier(
    TargetMixin, Versioned, MetaEstimatorMixin, ClassifierMixin, BaseEstimator
):
    """Fit any classifier on the weighted source and the labelled target rows together.

    The weights choose among the rows of a class, and leave the classes' shares as they were.
    As far as a model of the source alone gets the target's labels right, the source rows that it
    also gets right keep their full weight.

    Parameters
    ----------
    estimator : classifier
        One whose ``fit`` takes ``sample_weight``, or a pipeline that ends in one.
    weighter : InstanceWeighter, optional
        By default ``InstanceWeighter()``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of ``estimator``.
    source_weights_ : ndarray of shape (n_source_rows,)
        The weight of each source row.

    See Also
    --------
    MOTLClassifier : The same weights, with a network.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> X, y = [[0.0], [0.1], [5.0], [5.1], [0.05]], [0, 0, 1, 1, 1]
    >>> model = InstanceWeightedClassifier(SVC())
    >>> model.fit(X, y, X_target=[[0.0], [5.0]], y_target=[0, 1]).predict([[0.05]])
    array([0])
    """

    def __init__(self, estimator: Any, weighter: InstanceWeighter | None = None) -> None:
        self.estimator = estimator
        self.weighter = weighter

    @guarded_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: ArrayLike | None = None,
        y_target: ArrayLike | None = None,
    ) -> Self:
        """Weigh the source's rows, and fit on them and the labelled target rows.

        Parameters
        ----------
        X, y, X_target, y_target
            As in :meth:`InstanceWeighter.fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        model = clone(self.estimator)
        last = model[-1] if isinstance(model, Pipeline) else model
        if not has_fit_parameter(last, "sample_weight"):
            raise ValueError(
                f"{type(last).__name__}.fit takes no sample_weight. Choose a classifier that "
                "does, such as a random forest or an SVM."
            )
        rows = check_features(self, X, reset=True)
        labels = source_labels(X, y)
        weighter = InstanceWeighter() if self.weighter is None else clone(self.weighter)
        self.source_weights_ = weighter.fit(X, labels, X_target, y_target).weights_
        labelled, known = target_labels(X_target, y_target)
        if len(known):
            examples = check_features(self, X_target, name="X_target")[labelled]
            least = _least_weights(rows, labels, examples, known)
            self.source_weights_ = np.maximum(self.source_weights_, least)

        encoded = np.unique(labels, return_inverse=True)[1]
        kept = self.source_weights_ > 0
        rows, weights = rows[kept], rescale_by_class(self.source_weights_, encoded)[kept]
        labels = join_labels(labels[kept], known)
        if len(known):
            rows = np.concatenate([rows, examples])
            weights = np.r_[weights, np.full(len(known), weights.max())]
        rows = rows.reshape(len(rows), -1)
        if last is not model and len(model) > 1:
            front = model[:-1]
            rows = front.fit_transform(rows, labels)
            model.steps[:-1] = front.steps
        last.fit(rows, labels, sample_weight=weights)
        self.estimator_, self.classes_ = model, last.classes_
        return self

    def _ask(self, method: str, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        rows = check_features(self, X)
        return getattr(self.estimator_, method)(rows.reshape(len(rows), -1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's class.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``.
        """
        return self._ask("predict", X)

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's probability of each class.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n, n_classes)
            The columns follow ``classes_``.
        """
        return self._ask("predict_proba", X)

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> NDArray[Any]:
        """Return the estimator's scores.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n, n_classes), or (n,) for two classes
            A higher score favours the class.
        """
        return self._ask("decision_function", X)
