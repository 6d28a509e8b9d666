"""Estimating which classes the target's rows belong to."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from skfd.adaptation._clusters import classes_are_clusters, relabel, within_source
from skfd.nn import Network, RowSampler, SourceBatches, infer, row_chunks
from skfd.utils import Indices, Points, Projection, class_means

Mix = NDArray[np.float64]
Mask = NDArray[np.bool_]

_DECIDED = 0.65  # a recording's mean probability
_SAMPLE_ROWS = 1000
_SAMPLE_VALUES = 2**24


def class_mix(labels: Indices, n_classes: int) -> Mix:
    """Return each class's share of the labels."""
    return np.bincount(labels, minlength=n_classes) / max(len(labels), 1)


def estimate_labels(
    network: Network, source: SourceBatches, target: RowSampler, groups: Indices | None
) -> tuple[Indices, Mask]:
    """Label the target by a source-trained network, corrected by the target's clusters.

    The mask tells which rows are decided enough to be aligned.
    """
    labels, decided = _with_consensus(infer(network, target.X), groups)
    size = int(np.clip(_SAMPLE_VALUES // target.X[0].size, 100, _SAMPLE_ROWS))
    source_rows = _distinct(source.sample(size))
    target_rows = _distinct(target.draw(np.random.default_rng(0), (1, size))[0])
    X, y, X_target = source.rows.X[source_rows], source.y[source_rows], target.X[target_rows]

    # Inputs keep the structure that the network has learned to ignore. Features add what it knows.
    features, target_features = (infer(network, rows, features=True) for rows in (X, X_target))
    if not np.isfinite(target_features).all():
        return labels, decided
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
        return labels, decided
    if len(target_rows) < len(target):  # the other rows follow their nearest sampled row
        for rows in row_chunks(target.X):
            labels[rows] = corrected[cdist(place(target.X[rows]), points).argmin(axis=1)]
    labels[target_rows] = corrected
    return labels, np.ones_like(decided)


def _with_consensus(logits: NDArray[Any], groups: Indices | None) -> tuple[Indices, Mask]:
    """Let a row's recording sway its label. A sure row holds out, as a fault may start midway."""
    if groups is None:
        return logits.argmax(axis=1), np.ones(len(logits), bool)
    totals = np.zeros((groups.max() + 1, logits.shape[1]))
    np.add.at(totals, groups, softmax(logits, axis=1))
    shares = (totals / np.bincount(groups)[:, None])[groups]
    labels = (logits + 2 * np.log(shares + 0.1)).argmax(axis=1)
    # Aligning a recording that could go either way would turn a toss-up into a certainty.
    return labels, shares.max(axis=1) >= _DECIDED


def _distinct(rows: Indices) -> Indices:
    return np.array(list(dict.fromkeys(rows.tolist())))
