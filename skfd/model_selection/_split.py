"""Cross-validation that does not leak between neighbouring windows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from skfd.utils import (
    Indices,
    check_count,
    check_number,
    clear_of,
    recording_numbers,
    row_spans,
    rows_by_class,
)


def most_folds(X: Any, y: Any, groups: Any = None) -> int:
    """Return how many folds can each test every class that has more than one row."""
    recordings = recording_numbers(X, groups)
    counts = [
        (len(np.unique(recordings[rows])), len(rows)) for rows in rows_by_class(y, recordings)
    ]
    return min((n if n > 1 else size for n, size in counts if size > 1), default=0)


class RecordingKFold(BaseCrossValidator):
    """Stratified folds in which a recording's windows stay on one side.

    A class that has a single recording is cut in time instead, and the training windows
    near the test block are left out. A class with a single row is never tested.

    Recordings are read from the windows themselves, or from ``groups`` for plain arrays.

    Parameters
    ----------
    n_splits : int, default=3
        Number of folds.
    gap : float, optional
        Seconds between the test and training windows of a recording that is cut in time.
        By default one window's length, or none if that would leave nothing to train on.
        They never share a sample. For plain arrays it counts rows.

    Examples
    --------
    >>> folds = RecordingKFold(2).split(np.zeros((6, 1)), [0] * 6, groups=[7, 7, 8, 8, 9, 9])
    >>> [test.tolist() for _, test in folds]
    [[0, 1, 4, 5], [2, 3]]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 3, *, gap: float | None = None) -> None:
        self.n_splits = check_count(n_splits, "n_splits", at_least=2)
        self.gap = None if gap is None else check_number(gap, "gap", at_least=0)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups
            Ignored.

        Returns
        -------
        int
            ``n_splits``.
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Divide the rows into folds.

        Parameters
        ----------
        X : windows or array-like
            The rows.
        y : array-like, optional
            Their labels, which are spread over the folds.
        groups : array-like, optional
            Each row's recording, if the rows are not windows.

        Yields
        ------
        train, test : ndarray of int
            The row numbers of one fold.
        """
        recordings = recording_numbers(X, groups)
        start, length = row_spans(X)
        folds = np.full(len(recordings), -1)
        cut_in_time, turn = [], 0
        for rows in rows_by_class(y, recordings):
            own, numbers = np.unique(recordings[rows], return_inverse=True)
            if len(own) > 1:
                folds[rows] = (numbers + turn) % self.n_splits
                turn += len(own)
            elif len(rows) > 1:
                rows = rows[np.argsort(start[rows], kind="stable")]
                folds[rows] = np.arange(len(rows)) * self.n_splits // len(rows)
                cut_in_time.append(rows)
        if len(set(folds) - {-1}) < self.n_splits:
            raise ValueError(
                f"{recordings.max() + 1} recording(s) in {len(recordings)} rows cannot fill "
                f"{self.n_splits} folds. Lower n_splits, or add recordings."
            )
        for fold in range(self.n_splits):
            train = folds != fold
            for rows in cut_in_time:
                if (tested := rows[folds[rows] == fold]).size:
                    train[rows] = clear_of(start[tested], start[rows], length[rows[0]], self.gap)
            yield np.flatnonzero(train), np.flatnonzero(folds == fold)
