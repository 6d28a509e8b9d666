"""Correcting a source model's labels for the target by the target's own clusters.

A fault that the source model misses is still a cluster of its own. So labellings are
compared by how tight they make the target's classes, plus what it costs to move the
source's class means onto them. That cost is what leaves a class empty when the target
lacks it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from skfd.utils import FEWEST_PER_CLASS, Indices, Points, class_means, labelling_costs, neighbours

_NEIGHBOURS = 4  # a cluster of five rows is the smallest that can stand apart
_FEWEST_ROWS = 20  # fewer show no gaps
_GAP = 0.02  # classes that part a larger share of neighbours cut through a cluster
_SMOOTHER = 0.5  # where clusters touch, new labels must part at most this share of the old's
_STRAYS = 0.04  # classes are clusters if fewer of their rows lie nearer another class's mean
_REFINEMENTS = 5  # rounds in which rows move to their cheapest class. Few move after that.


class TargetClusters:
    """The target's rows in a space of both inputs and learned features.

    The first ``n_inputs`` columns describe the input, and only they say which rows are
    neighbours. In the learned features, the model's own boundary looks like a gap.
    """

    def __init__(self, points: Points, n_inputs: int) -> None:
        self.points = points
        self.near = (
            neighbours(points[:, :n_inputs], _NEIGHBOURS) if len(points) >= _FEWEST_ROWS else None
        )

    def parted(self, labels: Indices) -> float:
        """Return the share of neighbouring rows that have different labels."""
        return 1.0 if self.near is None else float(np.mean(labels[self.near] != labels[:, None]))

    def follows_gaps(self, labels: Indices) -> bool:
        """Tell whether the classes are separated by gaps."""
        return self.parted(labels) <= _GAP

    def relabel(self, labels: Indices, source_means: Points) -> Indices:
        """Return the cheapest labelling that cuts through no cluster, or else ``labels``."""
        if self.near is None:
            return labels
        allowed = max(_GAP, _SMOOTHER * self.parted(labels))
        candidates = [labels]
        for candidate in (labels, *self._matched_clusters(source_means)):
            for _ in range(_REFINEMENTS):
                candidate = labelling_costs(self.points, candidate, source_means)[0].argmin(axis=1)
            if self.parted(candidate) <= allowed:
                candidates.append(candidate)
        return min(candidates, key=lambda c: labelling_costs(self.points, c, source_means)[1])

    def _matched_clusters(self, source_means: Points) -> Iterator[Indices]:
        """Cut the target into 1, 2, ... clusters, and give each a class of its own."""
        tree = ward(self.points)
        for count in range(1, len(source_means) + 1):
            clusters = fcluster(tree, count, "maxclust") - 1
            centres, _ = class_means(self.points, clusters, clusters.max() + 1)
            for shift in 0, centres.mean(axis=0) - source_means.mean(axis=0):
                yield linear_sum_assignment(cdist(centres - shift, source_means, "sqeuclidean"))[1][
                    clusters
                ]


def classes_are_clusters(inputs: Points, y: Indices, n_classes: int) -> bool:
    """Tell whether the source's classes are compact and apart, as relabelling supposes."""
    strays = np.mean(cdist(inputs, class_means(inputs, y, n_classes)[0]).argmin(axis=1) != y)
    return bool(np.bincount(y, minlength=n_classes).min() >= FEWEST_PER_CLASS and strays <= _STRAYS)
