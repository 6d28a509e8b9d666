"""A compact space in which rows of any shape can be compared and clustered."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

from skfd.utils._scales import column_scales

Points = NDArray[np.float64]

FEWEST_PER_CLASS = 5  # A class with fewer source rows has no measurable shape.
_N_COMPONENTS = 24  # This leaves several components for each class of a usual problem.
# The cost of moving a class, against the spread within it. At a quarter, a cluster gets a class
# of its own if that class must move less than twice the cluster's distance from its neighbour.
_MOVE_COST = 0.25
_TILT_BINS = 32  # In a shorter spectrum, a tilt cannot be told from the resonances.


def rms_spectrum(X: NDArray[Any]) -> NDArray[np.float32]:
    """Return the log of each band's RMS over time, from log images."""
    X = X.astype(np.float32, copy=False)
    peak = X.max(axis=3)
    return peak + np.log(np.exp(2 * (X - peak[..., None])).mean(axis=3)) / 2


def summarize(X: NDArray[Any]) -> NDArray[np.float32]:
    """Flatten rows. An image is first reduced to a spectrum, since its timing is arbitrary."""
    X = X.astype(np.float32, copy=False)
    if X.ndim == 4:
        X = rms_spectrum(X)
        # Speed and load tilt a spectrum but leave its resonances in place, so the tilt is removed.
        if X.shape[2] >= _TILT_BINS:
            X = X - uniform_filter1d(X, X.shape[2] // 4, axis=2)
    return X.reshape(len(X), -1)


class Projection:
    """The main components of both machines' rows, scaled to unit variance on the source."""

    def __init__(
        self, source: NDArray[Any], target: NDArray[Any], *, by_column: bool = False
    ) -> None:
        source = summarize(source)
        both = np.concatenate([source, summarize(target)])
        self.mean = both.mean(axis=0)
        both -= self.mean
        spread = np.ones_like(self.mean)
        if by_column:
            spread[:] = column_scales(source)
        both /= spread
        rank = min(_N_COMPONENTS, *both.shape)
        axes = randomized_svd(both, rank, n_iter=2, random_state=0)[2].T
        size = np.sqrt((both[: len(source)] @ axes).var(axis=0).sum()) or 1
        self.axes = axes / spread[:, None] / size

    def __call__(self, X: NDArray[Any]) -> Points:
        return ((summarize(X) - self.mean) @ self.axes).astype(float)


def neighbours(points: Points, count: int) -> NDArray[np.intp]:
    """Return each point's nearest other points."""
    search = NearestNeighbors(n_neighbors=min(count, len(points) - 1), algorithm="brute")
    return search.fit(points).kneighbors(return_distance=False)


def class_means(points: Points, labels: NDArray[np.intp], n_classes: int) -> tuple[Points, Points]:
    """Return each class's mean, which is 0 for an absent one, and its share of the rows."""
    members = np.eye(n_classes)[labels]
    counts = members.sum(axis=0)
    return members.T @ points / np.maximum(counts, 1)[:, None], counts / len(labels)


def labelling_costs(
    points: Points, labels: NDArray[np.intp], source_means: Points
) -> tuple[Points, float]:
    """Return what each row would cost in each class, and the labelling's total.

    The total is the spread within the classes, plus the cost of moving the source's class
    means onto them.
    """
    centres, shares = class_means(points, labels, len(source_means))
    # A shift that all classes share is only to be expected of another machine. It is paid for
    # once, and the total is least when it is half of the classes' mean move.
    shift = shares @ (centres - source_means) / 2
    moves = centres - source_means - shift
    spread = cdist(points, centres, "sqeuclidean")
    moving = (moves**2).sum(axis=1)
    total = spread[np.arange(len(points)), labels].mean()
    total += _MOVE_COST * (shares @ moving + shift @ shift)
    # What a row would add to the cost of moving a class, by pulling its centre.
    marginal = moving + 2 * (points @ moves.T - (centres * moves).sum(axis=1))
    return np.where(shares > 0, spread + _MOVE_COST * marginal, np.inf), total
