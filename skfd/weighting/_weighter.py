"""Weights that say how much each source row helps the target."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from skfd.utils import (
    TargetMixin,
    Versioned,
    check_choice,
    check_features,
    check_number,
    guarded_fit,
    join_labels,
    source_labels,
    spread_sample,
    summarize,
    target_labels,
)
from skfd.weighting._indicators import instance_mmd, label_divergence, median_gamma, to_weights

_OWN_CLASS_ROWS = 500  # This many source rows stand in for a class with no target label.


def linear_model(penalty: float = 1.0) -> Pipeline:
    """Return a classifier for rows of any shape that is too simple to memorise wrong labels."""
    regression = LogisticRegression(class_weight="balanced", max_iter=1000)
    # scikit-learn 1.10 takes the penalty as alpha, and 1.9 takes its inverse as C.
    strength = {"alpha": penalty} if hasattr(regression, "alpha") else {"C": 1 / penalty}
    regression.set_params(**strength)
    return make_pipeline(FunctionTransformer(summarize), StandardScaler(), regression)


class InstanceWeighter(TargetMixin, Versioned, BaseEstimator):
    """Weigh each source row by two measures of how unlike the target it is.

    One measure is the KL divergence from the row's label to a target model's prediction. The
    other is its maximum mean discrepancy (MMD) to the target. Each gives a weight that falls as
    a parabola from 1 at its lowest value to 0 at the cut-off. A class that this would wipe out
    is weighed on its own.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        The target model. It is fitted on the labelled target rows, with source rows for
        any class that they lack. One that takes ``y_target`` is fitted on both machines.
        By default a logistic regression, or inside :class:`MOTLClassifier` its network.
    kld_weight : float, default=0.5
        Share of the divergence in the final weight. Without target labels it is 0.
    mmd_reference : {"class", "all"}, default="class"
        Compare a row with the target rows of its own class, or with the whole target as
        the paper does. A class with no target label is compared with its own source rows.
    gamma : float, optional
        Width of the RBF kernel. By default one over the median squared distance.
    cutoff : float, default=1.0
        Standard deviations above a measure's mean at which its weight reaches 0.

    Attributes
    ----------
    weights_, kld_, mmd_ : ndarray of shape (n_source_rows,)
        The weights in [0, 1], and the two measures. A measure that was not taken is 0.
    gamma_ : float
        The kernel width that was used.

    See Also
    --------
    MOTLClassifier, InstanceWeightedClassifier : Classifiers that use the weights.

    References
    ----------
    Lee et al., "Multi-Objective Instance Weighting-Based Deep Transfer Learning Network for
    Intelligent Fault Diagnosis", Applied Sciences 11:2370 (2021).

    Examples
    --------
    >>> X, y = [[0.0], [0.1], [5.0], [5.1], [0.05]], [0, 0, 1, 1, 1]
    >>> weighter = InstanceWeighter().fit(X, y, X_target=[[0.0], [5.0]], y_target=[0, 1])
    >>> weighter.weights_.round(1)
    array([1., 1., 1., 1., 0.])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        kld_weight: float = 0.5,
        mmd_reference: str = "class",
        gamma: float | None = None,
        cutoff: float = 1.0,
    ) -> None:
        self.estimator = estimator
        self.kld_weight = kld_weight
        self.mmd_reference = mmd_reference
        self.gamma = gamma
        self.cutoff = cutoff

    def check_settings(self) -> None:
        """Raise if a parameter is invalid."""
        check_number(self.kld_weight, "kld_weight", at_least=0, at_most=1)
        check_number(self.cutoff, "cutoff", at_least=0)
        check_choice(self.mmd_reference, "mmd_reference", ["class", "all"])
        if self.gamma is not None:
            check_number(self.gamma, "gamma", above=0)
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise ValueError(f"estimator needs predict_proba, which {self.estimator!r} lacks.")

    @guarded_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: ArrayLike | None = None,
        y_target: ArrayLike | None = None,
        *,
        proba: NDArray[np.floating] | None = None,
    ) -> Self:
        """Compute the weights.

        Parameters
        ----------
        X, y : array-like
            The source's features and labels.
        X_target : array-like, optional
            The target's features. Without them every weight is 1.
        y_target : array-like, optional
            Their labels, with ``None`` for an unlabelled row.
        proba : ndarray of shape (n_source_rows, n_classes), optional
            A target model's predictions for the source, in the order of both machines'
            sorted labels. They take the place of ``estimator``.

        Returns
        -------
        self
            The fitted weighter.
        """
        self.check_settings()
        source = check_features(self, X, reset=True)
        labelled, known = target_labels(X_target, y_target)
        self.classes_, encoded = np.unique(
            join_labels(source_labels(X, y), known), return_inverse=True
        )
        labels, known = encoded[: len(source)], encoded[len(source) :]
        self.kld_, self.mmd_ = np.zeros((2, len(source)))
        self.weights_ = np.ones(len(source))
        if X_target is None:
            return self
        target = check_features(self, X_target, name="X_target", source_shape=source.shape[1:])
        self.gamma_ = self.gamma or median_gamma(source, target)

        # What each class looks like on the target, as far as that is known.
        examples = []
        for label in range(len(self.classes_) if len(known) else 0):
            own = np.flatnonzero(labels == label)
            rows = target[labelled[known == label]]
            examples.append(rows if len(rows) else source[spread_sample(own, _OWN_CLASS_ROWS)])
        if self.mmd_reference == "all" or not examples:
            self.mmd_ = instance_mmd(source, target, self.gamma_)
        else:
            for label in np.unique(labels):
                own = np.flatnonzero(labels == label)
                self.mmd_[own] = instance_mmd(source, examples[label], self.gamma_, own)
        share = self.kld_weight if len(examples) > 1 else 0
        if len(examples) > 1:
            if proba is None:
                proba = self._predict_source(source, labels, target[labelled], known, examples)
            self.kld_ = label_divergence(proba, labels)
        by_kld, by_mmd = (to_weights(v, labels, self.cutoff) for v in (self.kld_, self.mmd_))
        self.weights_ = share * by_kld + (1 - share) * by_mmd
        return self

    def _predict_source(
        self,
        source: NDArray[Any],
        labels: NDArray[np.intp],
        target: NDArray[Any],
        known: NDArray[np.intp],
        examples: list[NDArray[Any]],
    ) -> NDArray[np.float64]:
        model = linear_model() if self.estimator is None else clone(self.estimator)
        if self.estimator is not None and not get_tags(model).input_tags.three_d_array:
            source, target, *examples = (A.reshape(len(A), -1) for A in (source, target, *examples))
        last = model[-1] if isinstance(model, Pipeline) else model
        if has_fit_parameter(last, "y_target"):
            model.fit(source, self.classes_[labels], X_target=target, y_target=self.classes_[known])
        else:
            model.fit(np.concatenate(examples), self.classes_.repeat([len(e) for e in examples]))
        proba = np.zeros((len(source), len(self.classes_)))
        proba[:, np.searchsorted(self.classes_, model.classes_)] = model.predict_proba(source)
        return proba

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.three_d_array = True
        return tags
