"""Estimating which classes the target's rows belong to, and whether that can be trusted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skfd.adaptation._target import Target
from skfd.modes import odds_of_rows
from skfd.nn import Network, infer
from skfd.utils import Indices, serial_blas

Mix = NDArray[np.float64]
Mask = NDArray[np.bool_]

_DECIDED = 0.65  # a recording whose best class has a lower mean probability could go either way
# A row's logits gain twice the log of its recording's probabilities, floored at 0.1. That moves
# a row by at most 4.8, so one that is over 99% sure keeps its label: a fault may start midway.
_CONSENSUS_WEIGHT, _CONSENSUS_FLOOR = 2, 0.1
_SURE = 0.9  # a row this sure keeps its label. Rows that stray over a boundary are less sure.
_NAMED = 0.4  # A mode is aligned if one name has this much. A close rival then shares the doubt.


@dataclass(frozen=True)
class TargetLabels:
    """Each target row's estimated class."""

    labels: Indices
    decided: Mask  # the rows that are sure enough to be aligned
    corrected: float  # the share of the rows to which the network gave another label
    basis: str | None  # What supports the labels: "shift", "modes", "recordings" or "labels".
    doubt: float = 0.0  # the largest chance that a mode has another name
    unexplained: float = 0.0  # the share of the rows that are probably of no known class


def class_mix(labels: Indices, n_classes: int) -> Mix:
    """Return each class's share of the labels."""
    return np.bincount(labels, minlength=n_classes) / max(len(labels), 1)


@serial_blas
def estimate_labels(network: Network, target: Target) -> TargetLabels:
    """Label the target by a source-trained network, corrected by what the target itself shows."""
    logits, shift = infer(network, target.rows.X), target.shift
    own = logits.argmax(axis=1)
    if shift is not None:
        # The shift was fitted on a sample, which may have missed a rare class.
        sure = softmax(logits, axis=1).max(axis=1, keepdims=True) >= _SURE
        logits = np.where(sure | np.isin(range(len(shift.mix)), shift.present), logits, -np.inf)
    labels, decided = _with_consensus(logits, target.recordings)
    basis, doubt, unexplained = None if target.recordings is None else "recordings", 0.0, 0.0
    if shift is not None:
        basis = "shift"
    elif target.match.row_modes is not None:
        odds, spills = odds_of_rows(target.match, target.rows.X)
        best = odds[:, :-1].max(axis=1)
        # A few rows of a rare fault may have joined a big mode. The network names those.
        labels, basis = np.where(spills, own, odds[:, :-1].argmax(axis=1)), "modes"
        # A few modes are easily misnamed, so with most classes absent only a sure name overturns.
        is_whole = 2 * len(set(labels[~spills])) > logits.shape[1]
        decided = best >= np.where(is_whole | (labels == own), _NAMED, _SURE)
        doubt, unexplained = float(1 - best.min()), float(np.mean(odds[:, -1] > best))
    if (labelled := target.labelled).any():
        labels = np.where(labelled, target.y, labels)
        decided, basis = labelled | decided & bool(basis), basis or "labels"
    corrected = float(np.mean((labels != own)[decided])) if decided.any() else 0.0
    return TargetLabels(labels, decided, corrected, basis, doubt, unexplained)


def _with_consensus(logits: NDArray[Any], groups: Indices | None) -> tuple[Indices, Mask]:
    """Let each row's recording sway its label, and mark the rows of decided recordings."""
    if groups is None:
        return logits.argmax(axis=1), np.ones(len(logits), bool)
    totals = np.zeros((groups.max() + 1, logits.shape[1]))
    np.add.at(totals, groups, softmax(logits, axis=1))
    shares = (totals / np.bincount(groups)[:, None])[groups]
    labels = (logits + _CONSENSUS_WEIGHT * np.log(shares + _CONSENSUS_FLOOR)).argmax(axis=1)
    # Aligning a recording that could go either way would turn a toss-up into a certainty.
    return labels, shares.max(axis=1) >= _DECIDED


@serial_blas
def mean_shift(target: Target, mix: Mix) -> NDArray[np.float32]:
    """Return how far the target's rows lie from the source's rows of the same class, on average."""
    ours, theirs = target.samples
    weights = mix[ours.y] / np.bincount(ours.y)[ours.y]
    expected = np.tensordot(weights.astype(np.float32), ours.X, 1)
    shift = (theirs.X.mean(axis=0) - expected).astype(np.float32)
    # An image's timing is arbitrary, so its shift is averaged over time.
    return shift.mean(axis=-1, keepdims=True) if shift.ndim == 3 else shift
