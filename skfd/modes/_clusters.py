"""Finding modes: the clusters that a class forms at each load, speed and mounting."""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform

from skfd.modes._views import squared_distances
from skfd.utils import Indices, Points, class_means

_NEIGHBOURS = 4  # A cluster of five rows is the smallest that can stand apart.
_MOST_PIECES, _ROWS_PER_PIECE = 40, 3  # The rows are first cut into pieces, which then join.
_TOUCHING = 0.01  # Pieces touch if this share of the smaller one's links cross over.
_SPARSER = 16  # The edge of a cluster may be this many times sparser than the rows next to it.
# Pieces also join if their squared distance is under this many times its sampling variance. Windows
# overlap about fourfold, and a cut that was chosen to part them looks about four times too wide.
_CHANCE = 16
_FURTHEST = 3  # However small they are, pieces this many times their spread apart are two modes.
_SAME_RECORDING = 20  # Pieces of one recording must be this much further apart to stay so.


def centres_of(points: Points, modes: Indices) -> Points:
    """Return the mean of each mode's rows."""
    means = class_means(points.reshape(len(points), -1), modes, modes.max() + 1)[0]
    return means.reshape(-1, *points.shape[1:])


def find_modes(points: Points, recordings: Indices | None) -> Indices:
    """Number each row's mode. Modes are parted by gaps, so a curved or scattered class is one."""
    if len(points) < 2 * (_NEIGHBOURS + 1):
        return np.zeros(len(points), np.intp)
    points = (points - points.mean(axis=0)).reshape(len(points), 1, -1)
    if recordings is not None:
        # Going halfway to its recording's mean halves a row's noise. A fault that starts in the
        # middle of a recording still stands apart.
        recordings = np.unique(recordings, return_inverse=True)[1]
        points = (points + centres_of(points, recordings)[recordings]) / 2
    distances = squared_distances(points, points)[0]
    tree = ward(np.sqrt(squareform(distances, checks=False)))
    pieces = fcluster(tree, min(_MOST_PIECES, len(points) // _ROWS_PER_PIECE), "maxclust") - 1

    # Whatever the pieces join into is a sum over them, so the rows are read only once.
    n_pieces = pieces.max() + 1
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    links = np.zeros((n_pieces, n_pieces))
    # A lone row has neighbours too, so a link counts only if it is short from the other end.
    lengths = np.take_along_axis(distances, nearest, axis=1)
    slack = _SPARSER ** (2 / _dimension((points - centres_of(points, pieces)[pieces])[:, 0]))
    is_short = lengths <= slack * lengths.max(axis=1)[nearest]
    np.add.at(links, (pieces[:, None], pieces[nearest]), is_short / 2)
    counts = np.bincount(pieces)
    totals = centres_of(points, pieces)[:, 0] * counts[:, None]
    shared = np.zeros_like(links)
    if recordings is not None:
        members = np.zeros((n_pieces, recordings.max() + 1))
        np.add.at(members, (pieces, recordings), 1)
        shared = members @ members.T
    scatter = np.bincount(pieces, (points**2).sum(axis=(1, 2))) - (totals**2).sum(axis=1) / counts
    return _join(counts, scatter, totals @ totals.T, links + links.T, shared)[pieces]


def _dimension(residuals: Points) -> float:
    """Return about how many directions the residuals fill."""
    products = (
        residuals @ residuals.T if len(residuals) < residuals.shape[1] else residuals.T @ residuals
    )
    return max(np.trace(products) ** 2 / ((products**2).sum() or 1), 1)


def _join(
    counts: Indices, scatter: Points, products: Points, links: Points, shared: Points
) -> Indices:
    """Join the closest two pieces until all stand apart, and return each piece's mode."""
    modes = np.arange(len(counts))
    while modes.max():
        members = np.eye(modes.max() + 1)[modes]
        sizes = counts @ members
        pairs = np.outer(sizes, sizes)
        inner, linked, together = (members.T @ m @ members for m in (products, links, shared))
        lengths = np.diag(inner / pairs)
        # The spread is that within the first pieces, so one wrong join cannot lead to the next.
        spread = scatter @ members / np.maximum((counts - 1) @ members, 1)
        chance = np.minimum(_CHANCE * np.add.outer(1 / sizes, 1 / sizes), _FURTHEST)
        chance *= np.maximum.outer(spread, spread)
        apart = np.maximum(np.add.outer(lengths, lengths) - 2 * inner / pairs, 1e-12)
        closeness = np.maximum(
            linked / (_TOUCHING * _NEIGHBOURS * np.minimum.outer(sizes, sizes)),
            (1 + _SAME_RECORDING * together / pairs) * chance / apart,
        )
        np.fill_diagonal(closeness, 0)
        if closeness.max() < 1:
            break
        kept, joined = np.unravel_index(closeness.argmax(), closeness.shape)
        modes = np.unique(np.where(modes == joined, kept, modes), return_inverse=True)[1]
    return modes
