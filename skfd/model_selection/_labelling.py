"""Choosing the target rows that are worth an inspection."""

from __future__ import annotations

from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import pipeline
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from skfd.features import STFTTransformer
from skfd.pipeline import is_skada
from skfd.utils import (
    Indices,
    Points,
    Projection,
    check_count,
    is_skipped,
    is_windows,
    n_rows,
    serial_blas,
    take_rows,
    unwrap,
)

_RESTARTS = 10  # One run of k-means often merges two clusters, and the best of ten seldom does.
_DECIMALS = 5  # The points have unit variance, so finer differences are float32's rounding.


def rows_to_label(model: Any, X_target: Any, n: int) -> Indices:
    """Choose the target rows whose labels would help most.

    The target is divided into ``n`` clusters by k-means, as the model's last step sees it, and
    the row nearest to each centre is chosen. Unlike a random choice, this seldom misses a fault
    or a load that has few rows. The same rows are chosen every time, whatever their order.

    Parameters
    ----------
    model : classifier, pipeline or search
        Fitted or not, and left as it is. Only its transformers are used. Copies of those that are
        unfitted are fitted on the target. A last step that takes raw windows is taken to see their
        spectra.
    X_target : windows or array-like
        The target's rows, as you would pass them to ``fit``.
    n : int
        How many rows to choose, from 1 to all. Twice the number of classes is a good start.

    Returns
    -------
    ndarray of int, of shape (n,)
        Distinct positions in ``X_target``, the most useful first. The first stands for the largest
        cluster, and each later one for the cluster that those before it represent worst.

    See Also
    --------
    MOTLClassifier : Learns from the labels, which it takes as ``y_target``.

    Examples
    --------
    >>> from skfd import MOTLClassifier
    >>> X_target = [[0.0], [0.1], [0.2], [0.3], [0.4], [5.0], [5.1], [5.2]]
    >>> rows_to_label(MOTLClassifier(), X_target, 2).tolist()
    [2, 6]
    """
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(
            f"model must be a classifier, a pipeline or a search; got {type(model).__name__}. "
            "Call rows_to_label(model, X_target, n)."
        )
    X = unwrap(X_target)
    if X is None or issparse(X) or np.ndim(X) == 0 or not n_rows(X):
        raise ValueError("X_target must hold the target's rows, as windows or a dense array.")
    n = check_count(n, "n, the number of rows to label,", at_most=n_rows(X))
    order = _order_by_content(X)
    try:
        features = _features(model, take_rows(X, order))
    except ValueError:
        _features(model, X)  # This raises the same error with the caller's row numbers.
        raise
    with serial_blas:
        project = Projection(features, features[:1], by_column=features.ndim == 2)
        return order[_representatives(project(features).round(_DECIMALS), n)]


def _order_by_content(X: Any) -> Indices:
    """Return an order of the rows that depends only on what they hold."""
    rows = X["signal"] if is_windows(X) else np.asarray(X)
    if rows.dtype == object:
        table = pd.DataFrame(rows.reshape(len(rows), -1))
        rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return np.argsort(
        [blake2b(row.tobytes(), digest_size=8).digest() for row in rows], kind="stable"
    )


def _features(model: Any, X: Any) -> NDArray[Any]:
    seen = _seen_by_last_step(model, X)
    if is_windows(seen):  # Two windows of one recording share their spectrum, not their samples.
        n_fft = min(STFTTransformer().n_fft, seen["signal"].shape[-1])
        seen = STFTTransformer(n_fft).fit_transform(seen)
    seen = seen.toarray() if issparse(seen) else seen
    return check_array(seen, allow_nd=True, dtype=[np.float32, np.float64], input_name="X_target")


def _seen_by_last_step(model: Any, X: Any) -> Any:
    """Pass the rows through the transformers of any nesting of pipelines and wrappers."""
    if is_skada(model):
        return X
    if isinstance(model, pipeline.Pipeline):
        for _, step in model.steps[:-1]:
            X = X if is_skipped(step) else _transformed(step, X)
        return _seen_by_last_step(model.steps[-1][1], X)
    inner = getattr(model, "best_estimator_", getattr(model, "estimator", None))
    if inner is not None:
        return _seen_by_last_step(inner, X)
    if hasattr(model, "make_transformer"):  # It has a front end of its own.
        return _transformed(getattr(model, "transformer_", None) or model.make_transformer(), X)
    return X


def _transformed(step: Any, X: Any) -> Any:
    try:
        check_is_fitted(step)
    except NotFittedError:
        step = clone(step)
        seeds = step.get_params().items()
        step.set_params(**{k: 0 for k, v in seeds if k.endswith("random_state") and v is None})
        try:
            step.fit(X, None)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{type(step).__name__} is unfitted, and fitting it on the target failed: {error}\n"
                "If it needs labels, fit the model on the source first."
            ) from error
    return step.transform(X)


def _representatives(points: Points, n: int) -> Indices:
    """Return the point nearest to each of ``n`` k-means centres, the most useful first."""
    distinct, first, counts = np.unique(points, axis=0, return_index=True, return_counts=True)
    clusters = np.arange(len(distinct))
    if n < len(distinct):
        # Several threads would add up the centres in an order that varies from run to run.
        with threadpool_limits(1, "openmp"):
            means = KMeans(n, n_init=_RESTARTS, random_state=0).fit(distinct, sample_weight=counts)
        clusters = means.labels_
        misfit = ((distinct - means.cluster_centers_[clusters]) ** 2).sum(axis=1)
        by_misfit = np.argsort(misfit, kind="stable")
        nearest = by_misfit[np.unique(clusters[by_misfit], return_index=True)[1]]
    else:
        nearest = clusters
    sizes = np.bincount(clusters, counts)[clusters[nearest]]
    chosen = first[nearest[_by_usefulness(distinct[nearest], sizes)]]
    # Where there are fewer distinct rows than were asked for, repeats make up the number.
    return np.r_[chosen, np.setdiff1d(np.arange(len(points)), chosen)[: n - len(chosen)]]


def _by_usefulness(centres: Points, sizes: NDArray[Any]) -> Indices:
    """Order clusters so that each is the one whose rows lie furthest, in all, from those before."""
    order, gaps = [int(sizes.argmax())], np.full(len(centres), np.inf)
    while len(order) < len(centres):
        gaps = np.minimum(gaps, ((centres - centres[order[-1]]) ** 2).sum(axis=1))
        gaps[order[-1]] = -1
        order.append(int((sizes * gaps).argmax()))
    return np.array(order, dtype=np.intp)
