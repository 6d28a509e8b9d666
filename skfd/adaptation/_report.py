"""Saying how an adaptation went, without any target label."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from skfd.adaptation._training import NEAR, PairedBatches
from skfd.utils import Indices, Projection, class_means, serial_blas, spread_sample

# The distance uses this many rows of each machine, so that it is comparable between fits.
_DISTANCE_ROWS = 200
_EXPLANATIONS = {
    "none": "The source explains it as it is.",
    "offset and gain": "An offset and a gain explain it, so the source was moved onto it.",
    "linear map": "A linear map explains it, so the source was moved onto it.",
    "clusters": "Its clusters were matched to the classes.",
    "recordings": "Its recordings were labelled by the votes of their rows.",
    "stated": "Its class mix was stated, and was not checked.",
    None: "Neither a shift nor clusters explain it, so its class mix cannot be trusted.",
}


@serial_blas
def target_distance(X: NDArray[Any], y: Indices, X_target: NDArray[Any]) -> float:
    """Return the median distance from a target row to the nearest source row, in class spreads."""
    X, y, X_target = (spread_sample(rows, _DISTANCE_ROWS) for rows in (X, y, X_target))
    project = Projection(X, X_target, by_column=X.ndim == 2)
    source, target = project(X), project(X_target)
    means, _ = class_means(source, y, int(y.max()) + 1)
    spread = np.sqrt(((source - means[y]) ** 2).sum(axis=1).mean())
    return float(np.median(cdist(target, source).min(axis=1)) / (spread or 1))


def describe_adaptation(paired: PairedBatches) -> dict[str, Any]:
    """Return a classifier's ``adaptation_``."""
    estimate, shift, distance = paired.estimate, paired.shift, paired.distance
    basis = estimate.basis if estimate else None if paired.mix is None else "stated"
    aligned = bool(paired.aligns)
    corrected = estimate.corrected if estimate else 0.0
    kind = shift.kind if shift else "by class" if basis == "clusters" else "unknown"
    action = "Features were aligned."
    if corrected:
        action = f"That changed {corrected:.1%} of its labels. {action}"
    if not aligned:
        action = "Features were not aligned, which is the safe choice."
    lies = f"The target lies {distance:.1f} class spreads from the source."
    trusted = estimate is not None and basis is not None and bool(estimate.decided.all())
    if trusted and shift is not None and shift.contested:
        trusted, action = False, f"{action} Another class mix would explain it nearly as well."
    # A cluster that has moved far may have taken the name of a class that seems absent.
    lines_up = shift is not None and len(shift.present) > 1
    if trusted and not lines_up and distance > NEAR and not np.all(paired.mix):
        trusted, action = False, f"{action} Some classes seem absent, so the names are a guess."
    return {
        "distance": distance,
        "shift": kind,
        "aligned": aligned,
        "corrected": corrected,
        "mix_trusted": trusted,
        "summary": f"{lies} {_EXPLANATIONS[shift.kind if shift else basis]} {action}",
    }
