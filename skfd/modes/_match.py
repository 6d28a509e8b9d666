"""Both machines' modes, and which is which."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skfd.modes._clusters import centres_of, find_modes
from skfd.modes._transport import UNEXPLAINED, transport_modes
from skfd.modes._views import squared_distances, views
from skfd.utils import FEWEST_PER_CLASS, Indices, Points, column_scales, serial_blas

# A model keeps this plain dict. It holds the ``origin`` and ``scale`` of the views, the ``known``
# modes with their ``spread`` and ``classes``, and the ``target`` modes with their ``reach`` and
# ``odds``. ``unseen`` is set if the network was moved to a target that lacked some classes.
Modes = dict[str, Any]

UNLABELLED = -1

_RIDGE = 0.3  # This share of the mean noise is added to each value's, so that none weighs too much.
_STRAYS = 0.04  # Classes are modes if fewer of the source's rows lie nearest to another class.
_TARGET_STRAYS = 0.15  # The target may be noisier, and two of its like classes may share a mode.
_FEWEST_ROWS = 20  # Fewer target rows show no gaps.
_MOST_MODES = 200  # With more, the source's sample has under five rows for each.
_OVERLAP = 4  # This many overlapping windows are worth one that is independent.
# A target has not moved if 80% of its rows are as near to a source row as 98% of those are.
_UNMOVED, _USUAL_GAP = 0.8, 0.98
_LABEL_NATS = 30  # A label outweighs any likeness.
_REACH = 4  # A row belongs to a mode within this many times its rows' mean squared distance.


class Sample(NamedTuple):
    """Some rows of one side, and what is known of them."""

    X: NDArray[Any]
    y: Indices  # class numbers, or UNLABELLED
    recordings: Indices | None = None
    domains: Indices | None = None


@dataclass(frozen=True)
class Match:
    """What to keep of the modes, and the sampled target rows' modes if those could be named."""

    modes: Modes
    points: Points | None = None
    row_modes: Indices | None = None
    spills: NDArray[np.bool_] | None = (
        None  # the rows that the network names better than their mode
    )


def place(modes: Modes, X: NDArray[Any]) -> Points:
    """Return rows in the space of the modes."""
    return (views(X) - modes["origin"]) / modes["scale"]


@serial_blas
def match_modes(source: Sample, target: Sample | None, n_classes: int) -> Match:
    """Find the source's modes, and name the target's by them where classes are modes."""
    seen = views(source.X)
    domains = _whole_domains(source)
    cells = np.unique(domains * n_classes + source.y, return_inverse=True)[1]
    modes: Modes = {"origin": seen.mean(axis=0), "scale": _scale(seen, cells, source)}
    points = (seen - modes["origin"]) / modes["scale"]
    own = np.zeros(len(points), np.intp)
    for cell in range(cells.max() + 1):
        rows = cells == cell
        recordings = None if source.recordings is None else source.recordings[rows]
        own[rows] = own.max() + (cell > 0) + find_modes(points[rows], recordings)
    centres, first = centres_of(points, own), np.unique(own, return_index=True)[1]
    classes = source.y[first]
    modes |= {"known": centres, "spread": _spread(points, centres, own), "target": None}
    if target is None:
        return Match(modes)

    target_points = place(modes, target.X)
    labelled = target.y != UNLABELLED
    examples = target_points[:0]
    if labelled.any():
        examples = centres_of(target_points[labelled], _renumber(target.y[labelled]))
    modes["known"] = np.concatenate([centres, examples])
    # A row pulls its own mode's centre towards itself, so that pull is taken out.
    sizes = np.bincount(own)[own, None, None]
    residuals = (points - centres[own]) * sizes / np.maximum(sizes - 1, 1)
    if (
        len(target_points) < _FEWEST_ROWS
        or len(centres) > _MOST_MODES
        or np.bincount(source.y)[classes].min() < FEWEST_PER_CLASS
        or _strays(residuals, own, centres, classes).mean() > _STRAYS
        or not np.isfinite(target_points**2).all()
    ):
        return Match(modes)

    found = find_modes(target_points, target.recordings)
    target_centres = centres_of(target_points, found)
    spread = _spread(target_points, target_centres, found)
    families = [np.flatnonzero(domains[first] == d) for d in range(domains.max() + 1)]
    families += [np.arange(len(centres))] * (len(families) > 1)
    noise = _OVERLAP * spread * len(target_centres) / len(found)
    at_home, neighbours = _at_home(points, target_points)
    y = np.where(at_home & ~labelled, source.y[neighbours], target.y)
    log_prior = _said_by_labels(found, y, classes, n_classes)
    transport = transport_modes(centres, classes, families, target_centres, noise, log_prior)

    # A mode may hold several classes that touch. Set on its source mode, it then spills over.
    residuals, origins = target_points - target_centres[found], transport.plan[found]
    spills = _strays(residuals, origins, centres, classes) & (origins != UNEXPLAINED)
    if spills.mean() > _TARGET_STRAYS:
        return Match(modes)
    modes |= {
        "known": np.concatenate([transport.moved, target_centres[np.unique(found[labelled])]]),
        "spread": spread,
        "target": target_centres,
        "reach": _REACH * np.bincount(found, (residuals**2).sum(axis=(1, 2))) / np.bincount(found),
        "odds": transport.odds,
        "classes": transport.classes,
    }
    return Match(modes, target_points, found, spills | at_home)


def _renumber(labels: Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1]


def _whole_domains(source: Sample) -> Indices:
    """Number the domains that show every class. The rows of the others are pooled as one more."""
    if source.domains is None:
        return np.zeros(len(source.y), np.intp)
    domains, classes = _renumber(source.domains), _renumber(source.y)
    counts = np.zeros((domains.max() + 1, classes.max() + 1))
    np.add.at(counts, (domains, classes), 1)
    return _renumber(np.where(counts.min(axis=1)[domains] >= FEWEST_PER_CLASS, domains, -1))


def _scale(seen: Points, cells: Indices, source: Sample) -> Points:
    """Return units in which each value has about the same noise, and each view unit variance."""
    units = column_scales(seen[:, 0]) if source.X.ndim == 2 else np.ones(seen.shape[1:])
    if source.recordings is not None:
        parts = _renumber(cells * (source.recordings.max() + 1) + source.recordings)
        cells = parts if len(parts) >= FEWEST_PER_CLASS * (parts.max() + 1) else cells
    noise = ((seen - centres_of(seen, cells)[cells]) / units).var(axis=0)
    scale = units * np.sqrt(noise + _RIDGE * noise.mean(axis=1, keepdims=True) + 1e-12)
    size = np.sqrt((seen / scale).var(axis=0).sum(axis=1, keepdims=True))
    return scale * np.where(size > 0, size, 1)


def _spread(points: Points, centres: Points, modes: Indices) -> Points:
    """Return the rows' mean squared distance from their modes, in each view."""
    return ((points - centres[modes]) ** 2).sum(axis=2).mean(axis=0)


def _at_home(source: Points, target: Points) -> tuple[NDArray[np.bool_], Indices]:
    """Return which rows of a target that has not moved lie among the source's, and next to which.

    Such a target may be a mere part of the source, and its clusters only cuts through the classes.
    """
    own, across = (squared_distances(rows, source).sum(axis=0) for rows in (source, target))
    np.fill_diagonal(own, np.inf)
    among = across.min(axis=1) <= np.quantile(own.min(axis=1), _USUAL_GAP)
    return among & (among.mean() >= _UNMOVED), across.argmin(axis=1)


def _strays(residuals: Points, modes: Indices, centres: Points, classes: Indices) -> NDArray[Any]:
    """Tell which rows, set this far from their source modes, lie nearest to another class."""
    nearest = squared_distances(centres[modes] + residuals, centres).sum(axis=0).argmin(axis=1)
    return classes[nearest] != classes[modes]


def _said_by_labels(modes: Indices, y: Indices, classes: Indices, n_classes: int) -> Points:
    """Return each target mode's log-prior. A class that the source lacks counts as unexplained."""
    labelled = y != UNLABELLED
    counts = np.zeros((modes.max() + 1, n_classes + 1))
    np.add.at(counts, (modes[labelled], np.where(np.isin(y, classes), y, UNEXPLAINED)[labelled]), 1)
    most = counts.max(axis=1, keepdims=True)
    return _LABEL_NATS * (counts - most) / np.maximum(most, 1)
