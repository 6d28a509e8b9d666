"""Blending real and simulated rows into the diagnoser's training set."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skfd.diagnosis._reader import FaultLineReader
from skfd.evidence import simulated_examples
from skfd.recordings import CONDITIONS

# How much of a class's training draws each kind of row gets, where the class has that kind.
_SHARES = {"source": 1.0, "target": 0.5, "simulated": 3.0}
_FULL_SHARE_ROWS = 20  # fewer real rows get less than their share, or they would be memorised
# Against each fault, since machines are mostly healthy. Half of this doubles the false alarms, and
# twice this misses weak faults.
_HEALTHY_ODDS = 4.0
_LOOKS_HEALTHY = 0.9  # the pretrained probability above which a window shows nothing of its fault


class LabelledFeatures(NamedTuple):
    """The reader's features, their class numbers and their recordings."""

    features: NDArray[np.float32]
    classes: NDArray[np.intp]
    recordings: NDArray[np.int64]


def simulated_rows(reader: FaultLineReader, count: int) -> LabelledFeatures:
    """Return ``count`` of the shipped simulated rows, evenly over the reader's first conditions."""
    features, conditions = simulated_examples()
    classes = np.arange(max(count, len(reader.first))) % len(reader.first)
    rows = np.empty(len(classes), np.intp)
    for number, name in enumerate(reader.first):
        own = np.flatnonzero(conditions == CONDITIONS.index(name))
        rows[classes == number] = np.resize(own, np.sum(classes == number))
    return LabelledFeatures(reader.arrange(features[rows]), classes, rows)


def blend(
    parts: dict[str, LabelledFeatures], is_normal: NDArray[np.bool_]
) -> tuple[LabelledFeatures, NDArray[np.float64]]:
    """Join the kinds of rows, and return them with how often each is to be drawn."""
    if simulated := parts.get("simulated"):
        parts = {k: p if p is simulated else _visible(p, is_normal) for k, p in parts.items()}
    rows = LabelledFeatures(*map(np.concatenate, zip(*parts.values(), strict=True)))
    weights = np.concatenate(
        [
            _SHARES[kind] / np.maximum(np.bincount(c)[c], _FULL_SHARE_ROWS if simulated else 1)
            for kind, (_, c, _) in parts.items()
        ]
    )
    odds = np.where(is_normal, _HEALTHY_ODDS, 1)
    return rows, weights * odds[rows.classes] / np.bincount(rows.classes, weights)[rows.classes]


def _visible(real: LabelledFeatures, is_normal: NDArray[np.bool_]) -> LabelledFeatures:
    """Drop faulty rows that look healthy. All that they could teach is false alarms."""
    healthy = softmax(real.features[:, : len(is_normal)], axis=1) @ is_normal > _LOOKS_HEALTHY
    kept = is_normal[real.classes] | ~healthy
    return LabelledFeatures(real.features[kept], real.classes[kept], real.recordings[kept])
