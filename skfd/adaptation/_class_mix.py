"""Estimating which classes the target's rows belong to."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from skfd._geometry import Points, Projection, class_means
from skfd.adaptation._clusters import classes_are_clusters, relabel, within_source
from skfd.nn._batches import Indices, Rows, SourceBatches, row_chunks
from skfd.nn._net import infer
from skfd.nn._network import Network

Mix = NDArray[np.float64]

_SAMPLE_ROWS = 1000
_SAMPLE_VALUES = 2**24


def class_mix(labels: Indices, n_classes: int) -> Mix:
    """Return each class's share of the labels."""
    return np.bincount(labels, minlength=n_classes) / len(labels)


def estimate_labels(
    network: Network, source: SourceBatches, target: Rows, groups: Indices | None
) -> Indices:
    """Label the target by a source-trained network, corrected by the target's clusters."""
    labels = _with_consensus(infer(network, target.X), groups)
    size = int(np.clip(_SAMPLE_VALUES // target.X[0].size, 100, _SAMPLE_ROWS))
    source_rows = _distinct(source.sample(size))
    target_rows = _distinct(target.draw(np.random.default_rng(0), (1, size))[0])
    X, y, X_target = source.rows.X[source_rows], source.y[source_rows], target.X[target_rows]

    # Inputs keep the structure that the network has learned to ignore. Features add what it knows.
    features, target_features = (infer(network, rows, features=True) for rows in (X, X_target))
    if not np.isfinite(target_features).all():
        return labels
    by_input = Projection(X, X_target, by_column=X.ndim == 2)
    by_feature = Projection(features, target_features)
    n_inputs = by_input.axes.shape[1]

    def place(rows: NDArray[Any], learned: NDArray[Any] | None = None) -> Points:
        learned = infer(network, rows, features=True) if learned is None else learned
        return np.hstack([by_input(rows), by_feature(learned)])

    source_points, points = place(X, features), place(X_target, target_features)
    means, shares = class_means(source_points, y, network.head.out_features)
    settled = within_source(
        points[:, :n_inputs], labels[target_rows], source_points[:, :n_inputs], y
    )
    corrected = relabel(points, n_inputs, labels[target_rows], means, settled)
    unchanged = (corrected == labels[target_rows]).all()
    if unchanged or not shares.all() or not classes_are_clusters(source_points, n_inputs, y, means):
        return labels
    if len(target_rows) < len(target):  # the other rows follow their nearest sampled row
        for rows in row_chunks(target.X):
            labels[rows] = corrected[cdist(place(target.X[rows]), points).argmin(axis=1)]
    labels[target_rows] = corrected
    return labels


def _with_consensus(logits: NDArray[Any], groups: Indices | None) -> Indices:
    """Let a row's recording sway its label. A sure row holds out, as a fault may start midway."""
    if groups is not None:
        totals = np.zeros((groups.max() + 1, logits.shape[1]))
        np.add.at(totals, groups, softmax(logits, axis=1))
        logits = logits + 2 * np.log(totals / np.bincount(groups)[:, None] + 0.1)[groups]
    return logits.argmax(axis=1)


def _distinct(rows: Indices) -> Indices:
    return np.array(list(dict.fromkeys(rows.tolist())))
