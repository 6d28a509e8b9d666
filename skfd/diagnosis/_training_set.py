"""Blending real and simulated rows into the diagnoser's training set."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# How much of a class's training draws each kind of row gets, where the class has that kind.
_SHARES = {"source": 1.0, "target": 0.5, "simulated": 3.0}
_FULL_SHARE_ROWS = 20  # fewer real rows get less than their share, or they would be memorised
_HEALTHY_ODDS = 2.0  # against each fault, since machines are mostly healthy
_HEALTHY_QUANTILE = 0.75  # a fault's envelope must be livelier than this share of healthy ones


class LabelledFeatures(NamedTuple):
    """Envelope features, their class numbers and their recordings."""

    features: NDArray[np.float32]
    classes: NDArray[np.intp]
    recordings: NDArray[np.int64]

    def energies(self) -> NDArray[np.float32]:
        return np.einsum("ncb,ncb->n", self.features, self.features)


def blend(
    parts: dict[str, LabelledFeatures], is_normal: NDArray[np.bool_]
) -> tuple[LabelledFeatures, NDArray[np.float64]]:
    """Join the kinds of rows, and return them with how often each is to be drawn."""
    if simulated := parts.get("simulated"):
        real = {
            k: _visible(p, simulated, is_normal) for k, p in parts.items() if p is not simulated
        }
        parts = parts | real
    rows = LabelledFeatures(*map(np.concatenate, zip(*parts.values(), strict=True)))
    weights = np.concatenate(
        [
            _SHARES[kind] / np.maximum(np.bincount(c)[c], _FULL_SHARE_ROWS if simulated else 1)
            for kind, (_, c, _) in parts.items()
        ]
    )
    odds = np.where(is_normal, _HEALTHY_ODDS, 1)
    return rows, weights * odds[rows.classes] / np.bincount(rows.classes, weights)[rows.classes]


def _visible(
    source: LabelledFeatures, simulated: LabelledFeatures, is_normal: NDArray[np.bool_]
) -> LabelledFeatures:
    """Drop faulty rows whose envelope looks healthy. All that they could teach is false alarms."""
    healthy = simulated.energies()[is_normal[simulated.classes]]
    limit = np.quantile(healthy, _HEALTHY_QUANTILE) if healthy.size else 0
    kept = is_normal[source.classes] | (source.energies() > limit)
    return LabelledFeatures(source.features[kept], source.classes[kept], source.recordings[kept])
