"""How unlike the target each source row is, and the weight that follows (Lee et al., 2.5)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from sklearn.utils import gen_batches

from skfd.utils import Values, spread_sample

_BLOCK_VALUES = 2**20
_SMALLEST_PROBABILITY = 1e-12
_LOST_CLASS = 0.02  # a class whose mean weight is below this is weighed on its own


def label_divergence(proba: NDArray[Any], y: NDArray[np.intp]) -> Values:
    """Return the KL divergence from each one-hot label to its prediction (Eq. 6)."""
    return -np.log(np.maximum(proba[np.arange(len(y)), y], _SMALLEST_PROBABILITY))


def median_gamma(X: NDArray[Any], X_target: NDArray[Any]) -> float:
    """Return one over the median squared distance in an even sample of both machines' rows."""
    sample = np.concatenate([spread_sample(rows, 100) for rows in (X, X_target)])
    distances = pdist(sample.reshape(len(sample), -1), "sqeuclidean")
    return 1 / float(np.median(distances[distances > 0])) if distances.any() else 1.0


def instance_mmd(
    X: NDArray[Any], reference: NDArray[Any], gamma: float, rows: NDArray[np.intp] | None = None
) -> Values:
    """Return each row's squared RBF-kernel MMD to the reference rows (Eq. 8), in blocks."""
    reference = reference.reshape(len(reference), -1)
    dtype = np.result_type(X.dtype, np.float32)
    # Centring reduces the rounding error of distances that are computed from products.
    centre = reference.mean(axis=0).astype(dtype)
    centred = reference - centre
    # With two more columns, one product gives the kernel's whole exponent.
    norms = np.einsum("ij,ij->i", centred, centred)
    right = np.column_stack([2 * gamma * centred, -gamma * norms, np.full(len(norms), -gamma)])
    right = right.astype(dtype)
    average = np.full(len(right), 1 / len(right), dtype)
    size = max(1, _BLOCK_VALUES // max(right.shape))
    left, kernel = np.ones((size, right.shape[1]), dtype), np.empty((size, len(right)), dtype)

    def similarity(A: NDArray[Any], chosen: NDArray[np.intp] | None) -> Values:
        out = np.empty(len(A if chosen is None else chosen))
        for block in gen_batches(len(out), size):
            part = A[block if chosen is None else chosen[block]]
            x, k = left[: len(part)], kernel[: len(part)]
            np.subtract(part.reshape(len(part), -1), centre, out=x[:, :-2])
            x[:, -1] = np.einsum("ij,ij->i", x[:, :-2], x[:, :-2])
            out[block] = np.exp(np.matmul(x, right.T, out=k), out=k) @ average
        return out

    return np.maximum(1 - 2 * similarity(X, rows) + similarity(reference, None).mean(), 0)


def to_weights(indicator: Values, y: NDArray[np.intp], cutoff: float) -> Values:
    """Map an indicator to weights, and keep every class."""
    weights = _ramp(indicator, cutoff)
    for label in np.unique(y):
        if weights[y == label].mean() < _LOST_CLASS:
            weights[y == label] = _ramp(indicator[y == label], cutoff)
    return weights


def _ramp(indicator: Values, cutoff: float) -> Values:
    """Fall from 1 at the lowest value to 0 at ``cutoff`` standard deviations above the mean.

    It falls as a square. Many bad rows put the cut-off in their own midst, and a straight line
    would leave them too much weight.
    """
    span = indicator.mean() + cutoff * indicator.std() - indicator.min()
    if span <= 1e-9 * max(1, indicator.max()):
        return np.ones(len(indicator))
    return np.clip(1 - (indicator - indicator.min()) / span, 0, 1) ** 2


def rescale_by_class(weights: Values, y: NDArray[np.intp]) -> Values:
    """Give each class's weights a mean of 1."""
    return weights * np.bincount(y)[y] / np.bincount(y, weights)[y]


def accuracy_lost(on_source: NDArray[np.bool_], on_target: NDArray[np.bool_]) -> float:
    """Return the share of its source accuracy that a model loses, from the rows that it got right.

    One standard error is forgiven, since a few target labels can be unlucky.
    """
    usual, found = on_source.mean(), on_target.mean()
    error = np.sqrt(found * (1 - found) / len(on_target))
    return float(max(0, usual - found - error) / max(usual, 1e-9))
