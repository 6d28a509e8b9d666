"""Classes as mixtures of Gaussians, which can follow a curved or scattered class."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward

from skfd.utils import Indices, Points, class_means

_MOST_COMPONENTS = 8  # per class
_BLUR = 0.2  # of a class's covariance, shared among its pieces
_RIDGE = 0.01  # of the mean variance, added in every direction so that none is exactly flat


class Explanation(NamedTuple):
    """How well a mixture explains some points."""

    log_likelihoods: Points  # up to a constant
    mix: Points  # each class's share of the points
    by_point: Points  # the mean log-likelihood's gradient
    by_noise: float


class ClassMixture:
    """A few Gaussians per class, with at least ``rows_per_axis`` rows for each axis of each."""

    def __init__(
        self, points: Points, y: Indices, rows_per_axis: int = 8, most: int = _MOST_COMPONENTS
    ) -> None:
        self.n_rows, n_axes = points.shape
        prior_rows = n_axes + 2  # the fewest that give a covariance a finite mean
        component = np.zeros(len(y), np.intp)
        classes: list[int] = []
        for label in np.unique(y):
            rows = np.flatnonzero(y == label)
            count = min(len(rows) // (rows_per_axis * prior_rows), most)
            parts = fcluster(ward(points[rows]), count, "maxclust") - 1 if count > 1 else 0
            component[rows] = len(classes) + parts
            classes += [label] * (np.max(parts) + 1)
        self.classes = np.array(classes)
        self.means, shares = class_means(points, component, len(classes))
        self.weights = shares / np.bincount(self.classes, shares)[self.classes]  # within the class

        # A component with few rows borrows its shape from the others.
        residuals = [points[component == k] - mean for k, mean in enumerate(self.means)]
        scatters = np.array([rows.T @ rows for rows in residuals])
        pooled = scatters.sum(axis=0) / len(y)
        pooled += np.eye(n_axes) * (_RIDGE * pooled.diagonal().mean() + 1e-9)
        counts = shares[:, None, None] * len(y)
        covariances = (scatters + prior_rows * pooled) / (counts + prior_rows)
        # Cutting a class into pieces leaves dips between them, which a little blur fills in.
        for label in np.unique(y):
            own = self.classes == label
            if own.sum() > 1:
                covariances[own] += _BLUR * np.cov(points[y == label].T) / own.sum()
        self.variances, self.axes = np.linalg.eigh(covariances)

    def explain(self, points: Points, log_mix: NDArray[Any], noise: float = 0.0) -> Explanation:
        """Evaluate the mixture, with ``noise`` added to its variance in every direction."""
        variances = self.variances[:, None] + noise
        offsets = (self.means[:, None] - points) @ self.axes
        pulls = offsets / variances
        log_priors = np.log(self.weights) + log_mix[self.classes]
        joint = np.einsum("knd,knd->kn", pulls, offsets) + np.log(variances).sum(axis=2)
        joint = log_priors[:, None] - joint / 2
        peak = joint.max(axis=0)
        odds = np.exp(joint - peak)
        total = odds.sum(axis=0)
        odds /= total
        by_noise = np.einsum("knd,knd->kn", pulls, pulls) - (1 / variances).sum(axis=2)
        return Explanation(
            peak + np.log(total),
            np.bincount(self.classes, odds.mean(axis=1), len(log_mix)).astype(float),
            np.einsum("kn,knd->nd", odds, pulls @ self.axes.swapaxes(1, 2)) / len(points),
            float((odds * by_noise).sum() / 2 / len(points)),
        )

    def moments(self, mix: NDArray[Any]) -> tuple[Points, float]:
        """Return the mean and the total variance, with the classes in this mix."""
        weights = self.weights * mix[self.classes]
        mean = weights @ self.means
        return mean, float(weights @ (self.variances + (self.means - mean) ** 2).sum(axis=1))
