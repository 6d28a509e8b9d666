"""Holding rows out, so that no neighbouring window stays behind."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skfd.utils._rows import Indices, is_windows, n_rows, recording_numbers


def rows_by_class(y: Any, recordings: Indices) -> list[Indices]:
    """Group the rows by their recording's first label."""
    if y is None:
        return [np.arange(len(recordings))]
    labels = pd.factorize(np.asarray(y, dtype=object).ravel(), use_na_sentinel=False)[0]
    labels = labels[np.unique(recordings, return_index=True)[1]][recordings]
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def row_spans(X: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each window's start and length in seconds. Plain rows follow each other."""
    if is_windows(X):
        return X["start"], X["signal"].shape[-1] / X["fs"]
    return np.arange(n_rows(X), dtype=float), np.ones(n_rows(X))


def clear_of(
    tested: NDArray[Any], start: NDArray[Any], length: float, gap: float | None = None
) -> NDArray[np.bool_]:
    """Mark the windows of a recording that lie at least ``gap`` away from its tested block.

    By default the gap is one window, or nothing if no window is that far.
    """
    clearance = np.maximum(tested.min() - start, start - tested.max()) - length * (1 - 1e-9)
    far = clearance >= (length if gap is None else gap)
    return far if far.any() or gap is not None else clearance >= 0


def hold_out(y: Indices, groups: Any, fraction: float) -> tuple[NDArray[np.bool_], Indices]:
    """Return a mask of the training rows, and the numbers of about ``fraction`` of the rows.

    ``groups`` are windows, each row's recording, or None. Every class gives up whole recordings,
    or the end of its only one, and keeps some rows to train on.
    """
    recordings = recording_numbers(y, groups)
    start, length = row_spans(groups if is_windows(groups) else y)
    train, held = np.ones(len(y), bool), np.zeros(len(y), bool)
    for rows in rows_by_class(y, recordings):
        own = np.unique(recordings[rows])
        if len(own) > 1:
            count = np.clip(round(fraction * len(own)), 1, len(own) - 1)
            chosen = own[np.linspace(0, len(own), count, endpoint=False).astype(np.intp)]
            held[rows] = np.isin(recordings[rows], chosen)
            train[rows] = ~held[rows]
        else:
            last = rows[start[rows] >= np.quantile(start[rows], 1 - fraction)]
            earlier = clear_of(start[last], start[rows], length[rows[0]])
            if earlier.any():
                held[last], train[rows] = True, earlier
    if not held.any():
        raise ValueError(
            f"{len(y)} rows are too few to hold any out for validation. Let the callbacks "
            "monitor 'train_loss', and set validation_fraction=0."
        )
    return train, np.flatnonzero(held)
