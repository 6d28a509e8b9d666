"""Correcting a source model's labels for the target by the target's own clusters.

A fault that the source model misses is still a cluster of its own. So labellings are
compared by how tight they make the target's classes, plus what it costs to move the
source's class means onto them. That cost is what leaves a class empty when the target
lacks it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from skfd.utils import Points, class_means, labelling_costs, neighbours

Labels = NDArray[np.intp]

_CLEAR_GAIN = 0.97  # the model's own labels stand unless others cost this much less
_VALLEY = 0.02  # classes that part more neighbours than this cut through a cluster
_FEWEST_ROWS = 20


def relabel(
    points: Points,
    n_inputs: int,
    labels: Labels,
    source_means: Points,
    settled: NDArray[np.bool_] | bool = False,
) -> Labels:
    """Return better labels than ``labels`` if the points clearly show some, or else ``labels``.

    Neighbours are found in the first ``n_inputs`` columns, which describe the input. The
    other columns are learned features, in which the model's own boundary looks like a valley.
    A labelling that overturns the ``settled`` rows is not considered.
    """
    if len(points) < _FEWEST_ROWS:
        return labels
    near = neighbours(points[:, :n_inputs], 5)

    def parted(candidate: Labels) -> float:
        return float(np.mean(candidate[near] != candidate[:, None]))

    allowed = min(parted(labels) + _VALLEY / 4, max(_VALLEY, parted(labels) / 2))
    best = labels
    lowest = _CLEAR_GAIN * labelling_costs(points, labels, source_means)[1]
    for candidate in (labels, *_matched_clusters(points, source_means)):
        for _ in range(5):
            candidate = labelling_costs(points, candidate, source_means)[0].argmin(axis=1)
        cost = labelling_costs(points, candidate, source_means)[1]
        overturned = np.mean(settled & (candidate != labels))
        if cost < lowest and parted(candidate) <= allowed and overturned <= _VALLEY:
            best, lowest = candidate, cost
    return best


def within_source(inputs: Points, labels: Labels, source: Points, y: Labels) -> NDArray[np.bool_]:
    """Mark the rows that lie among source rows of their own label. There the model is right."""
    among_source = cdist(source, source)
    np.fill_diagonal(among_source, np.inf)
    distances = cdist(inputs, source)
    close = distances.min(axis=1) <= np.median(among_source.min(axis=1))
    return close & (y[distances.argmin(axis=1)] == labels)


def classes_are_clusters(points: Points, n_inputs: int, labels: Labels, means: Points) -> bool:
    """Tell whether :func:`relabel` is sound here, by trying it on the labelled source.

    It is not if classes are curved, or if one class alone would be split in two.
    """
    if np.mean(cdist(points, means).argmin(axis=1) != labels) > 2 * _VALLEY:
        return False
    for label in np.unique(labels):
        rows = labels == label
        if np.mean(relabel(points[rows], n_inputs, labels[rows], means) != label) > 2 * _VALLEY:
            return False
    return True


def _matched_clusters(points: Points, source_means: Points) -> Iterator[Labels]:
    """Cut the target into 1, 2, ... clusters, and give each a class of its own."""
    tree = ward(points)
    for count in range(1, len(source_means) + 1):
        clusters = fcluster(tree, count, "maxclust") - 1
        centres, shares = class_means(points, clusters, clusters.max() + 1)
        for shift in 0, points.mean(axis=0) - source_means.mean(axis=0):
            costs = shares[:, None] * cdist(centres - shift, source_means, "sqeuclidean")
            yield linear_sum_assignment(costs)[1][clusters]
