"""Joining a recording's windows back into continuous signals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skfd.utils import Indices, describe_row


@dataclass(frozen=True)
class Stretch:
    """Windows that touch or overlap."""

    rows: Indices
    offsets: Indices  # of each window's first sample

    def signal(self, X: NDArray[np.void]) -> NDArray[np.float32]:
        """Return the (channels, samples) signal that the windows cover."""
        n_channels, length = X["signal"].shape[1:]
        joined = np.empty((n_channels, self.offsets[-1] + length), np.float32)
        stops = [*self.offsets[1:], joined.shape[1]]
        for row, first, stop in zip(self.rows, self.offsets, stops, strict=True):
            joined[:, first:stop] = X["signal"][row, :, : stop - first]
            if not np.isfinite(joined[:, first:stop]).all():
                raise ValueError(f"{describe_row(X, row)} holds NaN or infinity. Leave it out.")
        return joined


def stretches(X: NDArray[np.void], rows: Indices, most_samples: float) -> Iterator[Stretch]:
    """Group one recording's windows at its gaps, and wherever a group would grow too long."""
    rows = rows[np.argsort(X["start"][rows], kind="stable")]
    length, fs = X["signal"].shape[2], X["fs"][rows]
    offsets = np.rint((X["start"][rows] - X["start"][rows[0]]) * fs).astype(np.intp)
    breaks = np.flatnonzero((np.diff(offsets) > length) | (np.diff(fs) != 0)) + 1
    for run in np.split(np.arange(len(rows)), breaks):
        count = np.ceil((offsets[run[-1]] - offsets[run[0]] + length) / max(most_samples, length))
        for part in np.array_split(run, min(len(run), int(count))):
            yield Stretch(rows[part], offsets[part] - offsets[part[0]])
