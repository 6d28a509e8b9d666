"""Small samples of each machine's rows, which stand for all of them in a comparison."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.modes import UNLABELLED, Sample
from skfd.nn._batches import RowSampler, SourceBatches
from skfd.utils import Indices, n_rows, recording_numbers, sample_size

_ROWS = 100, 1000  # the fewest and the most of each machine


@dataclass(frozen=True)
class Origins:
    """Each row's recording and machine, as numbers, where they are known."""

    recordings: Indices | None = None
    domains: Indices | None = None

    @classmethod
    def of(cls, X: Any, groups: Any, domains: Any = None) -> Origins:
        """Check and number what the user says of the rows of ``X``."""
        if domains is not None:
            if np.shape(domains) != (n_rows(X),):
                raise ValueError(
                    f"source_domains has shape {np.shape(domains)}, but there are {n_rows(X)} "
                    "source rows. Give one machine's name or number for each row."
                )
            names = np.asarray(domains, dtype=object).astype(str)
            domains = np.unique(names, return_inverse=True)[1]
        return cls(None if groups is None else recording_numbers(X, groups), domains)

    def sample(self, X: NDArray[Any], y: Indices, rows: Indices) -> Sample:
        """Return these rows with what is known of them."""
        facts = (None if fact is None else fact[rows] for fact in (self.recordings, self.domains))
        return Sample(X[rows], y[rows], *facts)


def sample_source(source: SourceBatches, origins: Origins) -> Sample:
    """Return distinct source rows, in an order that depends only on their content."""
    rows = source.rows.distinct(source.sample(sample_size(source.rows.X, *_ROWS)), source.y)
    return origins.sample(source.rows.X, source.y, rows)


def sample_target(target: RowSampler, y: Indices, origins: Origins) -> Sample:
    """Return distinct target rows likewise. The labelled ones are among them, up to as many."""
    size, rng = sample_size(target.X, *_ROWS), np.random.default_rng(0)
    rows = target.draw(rng, (1, size))[0]
    if (labelled := y != UNLABELLED).any():
        rows = np.r_[rows, target.draw(rng, (1, size), y, labelled)[0]]
    return origins.sample(target.X, y, target.distinct(rows, y))
