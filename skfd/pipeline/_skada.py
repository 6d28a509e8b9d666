"""skada's classifiers and regressors behind skfd's ``fit``."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from skfd.utils import (
    TargetMixin,
    Versioned,
    check_features,
    estimator_has,
    guarded_fit,
    source_labels,
)

# skada takes both machines in one array and marks their rows by a sign. It masks a class with -1,
# and a real value with NaN.
_SOURCE, _TARGET, _NO_LABEL = 1, -2, -1


def is_skada(estimator: Any) -> bool:
    """Tell whether an estimator is skada's, or a pipeline as skada builds them."""
    if type(estimator) is Pipeline:
        return is_skada(estimator.steps[-1][1]) and hasattr(estimator.steps[-1][1], "get_estimator")
    return any(base.__module__.startswith("skada.") for base in type(estimator).__mro__)


def is_skada_regressor(estimator: Any) -> bool:
    """Tell whether an estimator is skada's and predicts real values.

    skada's own tags do not say so, but those of the estimator at its core do.
    """
    if not is_skada(estimator):
        return False
    while estimator is not None:
        if isinstance(estimator, Pipeline):
            estimator = estimator.steps[-1][1]
        elif hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
            return True
        else:
            held = getattr(estimator, "source_estimator", None)
            estimator = getattr(estimator, "base_estimator", held)
    return False


class _SkadaWrapper(TargetMixin, Versioned, BaseEstimator):
    """Stacks the two machines for one of skada's estimators, and shows its parameters."""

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

    def _check_machines(
        self, X: ArrayLike, X_target: ArrayLike | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        if X_target is None:
            raise ValueError("skada's estimators need a target. Pass X_target=.")
        source = check_features(self, X, reset=True)
        target = check_features(self, X_target, name="X_target", source_shape=source.shape[1:])
        return source, target

    def _fit_stacked(self, source: NDArray[Any], target: NDArray[Any], y: NDArray[Any]) -> None:
        with config_context(enable_metadata_routing=True):
            self.estimator.fit(
                np.concatenate([source, target]),
                y,
                sample_domain=np.repeat([_SOURCE, _TARGET], [len(source), len(target)]),
            )

    def _ask(self, method: str, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        with config_context(enable_metadata_routing=True):
            return getattr(self.estimator, method)(check_features(self, X))


class SkadaClassifier(ClassifierMixin, _SkadaWrapper):
    """One of skada's classifiers, with ``X_target`` and labels of any kind.

    :class:`~skfd.Pipeline` puts it around a last step that is skada's. Parameters keep the names
    that they have in ``estimator``.

    Parameters
    ----------
    estimator : skada classifier or pipeline
        It is fitted in place, on class numbers.
    """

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
        self._check_kind()
        source, target = self._check_machines(X, X_target)
        self.classes_, numbers = np.unique(source_labels(X, y), return_inverse=True)
        self._fit_stacked(source, target, np.r_[numbers, np.full(len(target), _NO_LABEL)])
        return self

    def _check_kind(self) -> None:
        if is_skada_regressor(self.estimator):
            raise ValueError(
                "This SkadaClassifier holds a regressor, whose predictions it would round to "
                "classes. Fit a new skfd.Pipeline that ends with the skada estimator itself."
            )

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
        self._check_kind()  # An old model file may hold a regressor.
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


class SkadaRegressor(RegressorMixin, _SkadaWrapper):
    """One of skada's regressors, with ``X_target``.

    :class:`~skfd.Pipeline` puts it around a last step such as ``skada.CORAL(SVR())`` or
    ``skada.JDOTRegressor()``. Parameters keep the names that they have in ``estimator``.

    Parameters
    ----------
    estimator : skada regressor or pipeline
        It is fitted in place.
    """

    @guarded_fit
    def fit(self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None) -> Self:
        """Fit on the source with its values, and the target without any.

        Parameters
        ----------
        X, y : array-like
            The source's features, and one number for each row.
        X_target : array-like
            The target's features, which skada requires.

        Returns
        -------
        self
            The fitted estimator.
        """
        source, target = self._check_machines(X, X_target)
        values = _source_values(y)
        check_consistent_length(source, values)
        self._fit_stacked(source, target, np.r_[values, np.full(len(target), np.nan, values.dtype)])
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each target row's value.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n,)
            Real numbers.
        """
        return self._ask("predict", X)


def _source_values(y: Any) -> NDArray[np.floating]:
    """Return a regressor's ``y`` as a vector of floats."""
    try:
        values = check_array(y, ensure_2d=False, dtype=[np.float64, np.float32], input_name="y")
    except (TypeError, ValueError) as error:
        raise ValueError(
            "The last step is a regressor, so y must hold a finite number for each row. For "
            "classes, give skada a classifier, as in CORAL(SVC())."
        ) from error
    if values.size != len(values):
        raise ValueError(
            f"skada's regressors predict one value for each row, but y has shape {values.shape}. "
            "Fit one pipeline for each column."
        )
    return values.ravel()
