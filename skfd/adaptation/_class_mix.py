"""Estimating which classes the target's rows belong to, and whether that can be trusted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from skfd.adaptation._clusters import TargetClusters, classes_are_clusters
from skfd.adaptation._common_shift import CommonShift
from skfd.nn import Network, RowSampler, SourceBatches, infer, row_chunks
from skfd.utils import Indices, Points, Projection, class_means, sample_size, serial_blas

Mix = NDArray[np.float64]
Mask = NDArray[np.bool_]

_DECIDED = 0.65  # a recording whose best class has a lower mean probability could go either way
# A row's logits gain twice the log of its recording's probabilities, floored at 0.1. That moves
# a row by at most 4.8, so one that is over 99% sure keeps its label: a fault may start midway.
_CONSENSUS_WEIGHT, _CONSENSUS_FLOOR = 2, 0.1
_SURE = 0.9  # a row this sure keeps its label. Rows that stray over a boundary are less sure.
_CLUSTERED_ROWS = 100, 1000  # the fewest and the most of each machine


@dataclass(frozen=True)
class TargetLabels:
    """Each target row's estimated class."""

    labels: Indices
    decided: Mask  # the rows that are sure enough to be aligned
    corrected: float  # the share of the rows to which the network gave another label
    basis: str | None  # What supports the labels: "shift", "clusters" or "recordings".


def class_mix(labels: Indices, n_classes: int) -> Mix:
    """Return each class's share of the labels."""
    return np.bincount(labels, minlength=n_classes) / max(len(labels), 1)


def sample_both(source: SourceBatches, target: RowSampler) -> tuple[Indices, Indices]:
    """Return distinct rows of each machine, in an order that depends only on their content."""
    size = sample_size(target.X, *_CLUSTERED_ROWS)
    drawn = source.sample(size), target.draw(np.random.default_rng(0), (1, size))[0]
    return pd.unique(drawn[0]), pd.unique(drawn[1])


@serial_blas
def estimate_labels(
    network: Network,
    source: SourceBatches,
    target: RowSampler,
    groups: Indices | None,
    shift: CommonShift | None,
) -> TargetLabels:
    """Label the target by a source-trained network, corrected by what the target itself shows."""
    logits = infer(network, target.X)
    own = logits.argmax(axis=1)
    if shift is not None:
        # The shift was fitted on a sample, which may have missed a rare class.
        sure = softmax(logits, axis=1).max(axis=1, keepdims=True) >= _SURE
        logits = np.where(sure | np.isin(range(len(shift.mix)), shift.present), logits, -np.inf)
    labels, decided = _with_consensus(logits, groups)
    basis = None if groups is None else "recordings"
    if shift is not None:
        basis = "shift"
    elif (clustered := _by_clusters(network, source, target, labels)) is not None:
        if (clustered != labels).any():
            decided = np.ones_like(decided)
        labels, basis = clustered, "clusters"
    return TargetLabels(
        labels,
        decided,
        float(np.mean((labels != own)[decided])) if decided.any() else 0.0,
        basis,
    )


def _by_clusters(
    network: Network, source: SourceBatches, target: RowSampler, labels: Indices
) -> Indices | None:
    """Return labels that follow the target's clusters, or None if there are none."""
    source_rows, target_rows = sample_both(source, target)
    X, y, X_target = source.rows.X[source_rows], source.y[source_rows], target.X[target_rows]
    n_classes = network.head.out_features

    # Inputs keep the structure that the network has learned to ignore. Features add what it knows.
    features, target_features = (infer(network, rows, features=True) for rows in (X, X_target))
    if not np.isfinite(target_features).all():
        return None
    by_input = Projection(X, X_target, by_column=X.ndim == 2)
    by_feature = Projection(features, target_features)
    n_inputs = by_input.axes.shape[1]

    def place(rows: NDArray[Any], learned: NDArray[Any] | None = None) -> Points:
        learned = infer(network, rows, features=True) if learned is None else learned
        return np.hstack([by_input(rows), by_feature(learned)])

    source_points, points = place(X, features), place(X_target, target_features)
    if not classes_are_clusters(source_points[:, :n_inputs], y, n_classes):
        return None
    clusters, own = TargetClusters(points, n_inputs), labels[target_rows]
    corrected = clusters.relabel(own, class_means(source_points, y, n_classes)[0])
    if (corrected == own).all():
        return labels if clusters.follows_gaps(own) else None
    labels = labels.copy()
    if len(target_rows) < len(target):
        # Another row follows its nearest sampled row, if the network had labelled the two alike.
        for rows in row_chunks(target.X):
            nearest = cdist(place(target.X[rows]), points).argmin(axis=1)
            labels[rows] = np.where(labels[rows] == own[nearest], corrected[nearest], labels[rows])
    labels[target_rows] = corrected
    return labels


def _with_consensus(logits: NDArray[Any], groups: Indices | None) -> tuple[Indices, Mask]:
    """Let each row's recording sway its label, and mark the rows of decided recordings."""
    if groups is None:
        return logits.argmax(axis=1), np.ones(len(logits), bool)
    totals = np.zeros((groups.max() + 1, logits.shape[1]))
    np.add.at(totals, groups, softmax(logits, axis=1))
    shares = (totals / np.bincount(groups)[:, None])[groups]
    labels = (logits + _CONSENSUS_WEIGHT * np.log(shares + _CONSENSUS_FLOOR)).argmax(axis=1)
    # Aligning a recording that could go either way would turn a toss-up into a certainty.
    return labels, shares.max(axis=1) >= _DECIDED


@serial_blas
def mean_shift(source: SourceBatches, target: RowSampler, mix: Mix) -> NDArray[np.float32]:
    """Return how far the target's rows lie from the source's rows of the same class, on average."""
    source_rows, target_rows = sample_both(source, target)
    y = source.y[source_rows]
    weights = mix[y] / np.bincount(y)[y]
    expected = np.tensordot(weights.astype(np.float32), source.rows.X[source_rows], 1)
    shift = (target.X[target_rows].mean(axis=0) - expected).astype(np.float32)
    # An image's timing is arbitrary, so its shift is averaged over time.
    return shift.mean(axis=-1, keepdims=True) if shift.ndim == 3 else shift
