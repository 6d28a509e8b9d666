"""What a fitted model's modes say of new rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from skfd.modes._match import Match, Modes, place
from skfd.modes._views import squared_distances
from skfd.utils import Indices, Points, sample_size

_CHUNK_ROWS, _CHUNK_VALUES = 4096, 2**21  # Rows are read this many at a time, to bound memory.


def _chunks(X: NDArray[Any]) -> Any:
    return gen_batches(len(X), sample_size(X, 1, _CHUNK_ROWS, _CHUNK_VALUES))


def familiarity(modes: Modes, X: NDArray[Any]) -> Points:
    """Return minus the log of each row's distance to the nearest known mode, in mode spreads."""
    scores = np.empty(len(X))
    spread = modes["spread"][:, None, None] + 1e-9
    for rows in _chunks(X):
        distances = squared_distances(place(modes, X[rows]), modes["known"]) / spread
        scores[rows] = -np.log(distances + 1e-3).mean(axis=0).min(axis=1) / 2
    return scores


def modes_of_rows(match: Match, X: NDArray[Any]) -> Indices:
    """Return each target row's mode, which is that of the nearest row that was sampled."""
    assert match.points is not None and match.row_modes is not None
    nearest = np.empty(len(X), np.intp)
    for rows in _chunks(X):
        distances = squared_distances(place(match.modes, X[rows]), match.points).sum(axis=0)
        nearest[rows] = distances.argmin(axis=1)
    return match.row_modes[nearest]


def with_doubt(modes: Modes, X: NDArray[Any], proba: Points) -> Points:
    """Share each row's probability with the rival names of its mode. Its class stays the same."""
    odds, n_classes = modes["odds"], proba.shape[1]
    named = np.eye(n_classes)[odds[:, :-1].argmax(axis=1)]
    rivals = odds[:, :-1] * (1 - named) + odds[:, -1:] / n_classes
    shared = proba.copy()
    for rows in _chunks(X):
        distances = squared_distances(place(modes, X[rows]), modes["target"]).sum(axis=0)
        nearest = distances.argmin(axis=1)
        doubt = rivals[nearest] * (distances.min(axis=1) <= modes["reach"][nearest])[:, None]
        shared[rows] = (1 - doubt.sum(axis=1, keepdims=True)) * proba[rows] + doubt
    chosen = np.eye(n_classes, dtype=bool)[proba.argmax(axis=1)]
    shared = np.where(chosen, shared, np.minimum(shared, (1 - 1e-9) * shared[chosen][:, None]))
    return (shared + 1e-12 * chosen) / (shared + 1e-12 * chosen).sum(axis=1, keepdims=True)
