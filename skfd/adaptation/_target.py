"""What is known of the target before a network has looked at it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from skfd.adaptation._common_shift import NO_SHIFT, CommonShift, MovedRows, find_common_shift
from skfd.modes import UNLABELLED, Match, Sample, match_modes
from skfd.nn import Origins, RowSampler, SourceBatches, sample_source, sample_target
from skfd.utils import Indices, Projection, class_means, serial_blas, spread_sample

# The distance uses this many rows of each machine, so that it is comparable between fits.
_DISTANCE_ROWS = 200


@dataclass(frozen=True)
class Target:
    """The target's rows, and how they compare with the source's."""

    rows: RowSampler
    y: Indices  # class numbers, or UNLABELLED
    recordings: Indices | None
    samples: tuple[Sample, Sample]  # of the source and of the target
    distance: float
    shift: CommonShift | None
    match: Match

    @property
    def labelled(self) -> np.typing.NDArray[np.bool_]:
        """Which rows the user has labelled."""
        return self.y != UNLABELLED


def survey_target(
    source: SourceBatches,
    origins: Origins,
    rows: RowSampler,
    y: Indices,
    recordings: Indices | None,
    n_classes: int,
    *,
    seek_shift: bool,
    seek_modes: bool,
) -> Target:
    """Compare the two machines. Where one shift explains a table, ``source`` is moved by it."""
    ours, theirs = sample_source(source, origins), sample_target(rows, y, Origins(recordings))
    distance = _distance(ours, theirs)
    shift = find_common_shift(ours.X, ours.y, theirs.X, n_classes) if seek_shift else None
    if shift is not None and (theirs.y != UNLABELLED).any():
        shift = shift if _agrees_with_labels(ours._replace(X=shift(ours.X)), theirs) else None
    if shift is not None and shift.kind != NO_SHIFT:
        source.rows = RowSampler(MovedRows(source.rows.X, shift), source.rows.device)
        ours = ours._replace(X=shift(ours.X))
    match = match_modes(ours, theirs if seek_modes and shift is None else None, n_classes)
    return Target(rows, y, recordings, (ours, theirs), distance, shift, match)


@serial_blas
def _distance(source: Sample, target: Sample) -> float:
    """Return the median distance from a target row to the nearest source row, in class spreads."""
    X, y, X_target = (spread_sample(a, _DISTANCE_ROWS) for a in (source.X, source.y, target.X))
    project = Projection(X, X_target, by_column=X.ndim == 2)
    points = project(X)
    means, _ = class_means(points, y, int(y.max()) + 1)
    spread = np.sqrt(((points - means[y]) ** 2).sum(axis=1).mean())
    return float(np.median(cdist(project(X_target), points).min(axis=1)) / (spread or 1))


def _agrees_with_labels(source: Sample, target: Sample) -> bool:
    """Tell whether, in each labelled class, most rows lie nearest to a source row of that class."""
    labelled, project = target.y != UNLABELLED, Projection(source.X, target.X, by_column=True)
    nearest = cdist(project(target.X[labelled]), project(source.X)).argmin(axis=1)
    y = target.y[labelled]
    return bool((np.bincount(y, source.y[nearest] == y) >= np.bincount(y) / 2).all())
