"""What a fitted model's modes say of new rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.utils import gen_batches

from skfd.modes._match import Match, Modes, place
from skfd.modes._transport import FREEDOM
from skfd.modes._views import squared_distances
from skfd.utils import Points, sample_size

_CHUNK_ROWS, _CHUNK_VALUES = 4096, 2**21  # Rows are read this many at a time, to bound memory.


def _chunks(X: NDArray[Any]) -> Any:
    return gen_batches(len(X), sample_size(X, 1, _CHUNK_ROWS, _CHUNK_VALUES))


def familiarity(modes: Modes, X: NDArray[Any]) -> Points:
    """Return minus the log of each row's distance to the nearest known mode, in mode spreads."""
    scores = np.empty(len(X))
    spread = modes["spread"][:, None, None] + 1e-9
    for rows in _chunks(X):
        distances = squared_distances(place(modes, X[rows]), modes["known"]) / spread
        scores[rows] = -np.log(distances.mean(axis=0).min(axis=1) + 1e-3) / 2
    return scores


def odds_of_rows(match: Match, X: NDArray[Any]) -> tuple[Points, NDArray[np.bool_]]:
    """Return the odds of each target row's mode, and whether the row spills into another class.

    A row follows the nearest row that was sampled.
    """
    assert match.points is not None and match.row_modes is not None and match.spills is not None
    nearest = np.empty(len(X), np.intp)
    for rows in _chunks(X):
        distances = squared_distances(place(match.modes, X[rows]), match.points).sum(axis=0)
        nearest[rows] = distances.argmin(axis=1)
    return match.modes["odds"][match.row_modes[nearest]], match.spills[nearest]


def probabilities(modes: Modes, X: NDArray[Any], logits: Points) -> Points:
    """Return a network's probabilities, with what the target's modes add to them."""
    odds, n_classes = modes["odds"], logits.shape[1]
    named = np.eye(n_classes)[odds[:, :-1].argmax(axis=1)]
    rivals = odds[:, :-1] * (1 - named) + odds[:, -1:] / n_classes
    proba = np.empty(logits.shape)
    for rows in _chunks(X):
        points = place(modes, X[rows])
        distances = squared_distances(points, modes["target"]).sum(axis=0)
        nearest = distances.argmin(axis=1)
        inside = (distances.min(axis=1) <= modes["reach"][nearest])[:, None]
        own = logits[rows]
        if "unseen" in modes:
            own = own + _likeness(modes, points, n_classes)
        proba[rows] = _share(softmax(own, axis=1), rivals[nearest] * inside)
    return proba


def _likeness(modes: Modes, points: Points, n_classes: int) -> Points:
    """Return each class's log-odds by its nearest moved mode.

    A network knows a class that the target lacked only as the source showed it. The modes are a
    second opinion, which errs in other ways.
    """
    classes = modes["classes"]
    distances = squared_distances(points, modes["known"][: len(classes)])
    misfit = np.log(distances + 1e-9).mean(axis=0)
    nearest = np.tile(misfit.max(axis=1), (n_classes, 1))
    np.minimum.at(nearest, classes, misfit.T)
    return -min(FREEDOM, points[0].size) / 2 * nearest.T


def _share(proba: Points, rivals: Points) -> Points:
    """Give a mode's rival names their share of each row, short of changing its class."""
    shared = (1 - rivals.sum(axis=1, keepdims=True)) * proba + rivals
    chosen = np.eye(proba.shape[1], dtype=bool)[proba.argmax(axis=1)]
    shared = np.minimum(shared, shared[chosen][:, None]) + 1e-9 * chosen
    return shared / shared.sum(axis=1, keepdims=True)
