"""skada's classifiers behind skfd's ``fit``."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfd.utils import (
    TargetMixin,
    Versioned,
    check_features,
    estimator_has,
    guarded_fit,
    source_labels,
)

# skada takes both machines in one array, marks their rows by a sign, and masks labels with -1.
_SOURCE, _TARGET, _NO_LABEL = 1, -2, -1


def is_skada(estimator: Any) -> bool:
    """Tell whether an estimator is skada's, or a pipeline as skada builds them."""
    if type(estimator) is Pipeline:
        return is_skada(estimator.steps[-1][1]) and hasattr(estimator.steps[-1][1], "get_estimator")
    return any(base.__module__.startswith("skada.") for base in type(estimator).__mro__)


class SkadaClassifier(TargetMixin, Versioned, ClassifierMixin, BaseEstimator):
    """One of skada's classifiers, with ``X_target`` and labels of any kind.

    :class:`~skfd.Pipeline` puts it around a last step that is skada's. Parameters keep the names
    that they have in ``estimator``.

    Parameters
    ----------
    estimator : skada classifier or pipeline
        It is fitted in place, on class numbers.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Also list ``estimator``'s parameters, under their own names.

        Returns
        -------
        dict
            The values by name.
        """
        return (self.estimator.get_params() if deep else {}) | {"estimator": self.estimator}

    def set_params(self, **params: Any) -> Self:
        """Set parameters.

        Parameters
        ----------
        **params
            ``estimator``, or its parameters under their own names.

        Returns
        -------
        self
            The estimator.
        """
        self.estimator = params.pop("estimator", self.estimator)
        self.estimator.set_params(**params)
        return self

    @guarded_fit
    def fit(self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None) -> Self:
        """Fit on the labelled source and the unlabelled target.

        Parameters
        ----------
        X, y : array-like
            The source's features and labels.
        X_target : array-like
            The target's features, which skada requires.

        Returns
        -------
        self
            The fitted estimator.
        """
        if X_target is None:
            raise ValueError("skada's classifiers need a target. Pass X_target=.")
        source = check_features(self, X, reset=True)
        target = check_features(self, X_target, name="X_target", source_shape=source.shape[1:])
        self.classes_, numbers = np.unique(source_labels(X, y), return_inverse=True)
        with config_context(enable_metadata_routing=True):
            self.estimator.fit(
                np.concatenate([source, target]),
                np.r_[numbers, np.full(len(target), _NO_LABEL)],
                sample_domain=np.repeat([_SOURCE, _TARGET], [len(source), len(target)]),
            )
        return self

    def _ask(self, method: str, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        with config_context(enable_metadata_routing=True):
            return getattr(self.estimator, method)(check_features(self, X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each target row's class.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``.
        """
        numbers = self._ask("predict", X).astype(np.intp)
        return self.classes_[numbers]

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        """Return each target row's probability of each class.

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
