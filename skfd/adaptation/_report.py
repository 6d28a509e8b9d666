"""Saying how an adaptation went, without any target label."""

from __future__ import annotations

from typing import Any

import numpy as np

from skfd.adaptation._training import NEAR, PairedBatches

_DOUBTFUL = 0.1  # A name that has a greater chance of being wrong is worth checking with a label.
_EXPLANATIONS = {
    "none": "The source explains it as it is.",
    "offset and gain": "An offset and a gain explain it, so the source was moved onto it.",
    "linear map": "A linear map explains it, so the source was moved onto it.",
    "modes": "Its clusters were matched to those of the classes.",
    "labels": "Neither a shift nor clusters explain it, so only its labelled rows were used.",
    "recordings": "Its recordings were labelled by the votes of their rows.",
    "stated": "Its class mix was stated, and was not checked.",
    None: "Neither a shift nor clusters explain it, so its class mix cannot be trusted.",
}


def describe_adaptation(paired: PairedBatches) -> dict[str, Any]:
    """Return a classifier's ``adaptation_``."""
    estimate, shift, distance = paired.estimate, paired.target.shift, paired.target.distance
    basis = estimate.basis if estimate else None if paired.mix is None else "stated"
    aligned = bool(paired.aligns)
    corrected = estimate.corrected if estimate else 0.0
    kind = shift.kind if shift else "by class" if basis == "modes" else "unknown"
    action = "Features were aligned."
    if corrected:
        action = f"That changed {corrected:.1%} of its labels. {action}"
    if not aligned:
        action = "Features were not aligned, which is the safe choice."
    lies = f"The target lies {distance:.1f} class spreads from the source."
    trusted = estimate is not None and basis is not None and bool(estimate.decided.all())
    doubt, unexplained = (estimate.doubt, estimate.unexplained) if estimate else (0.0, 0.0)
    if unexplained:
        action = f"{action} {unexplained:.0%} of its rows are like no class of the source."
    if doubt > _DOUBTFUL:
        trusted = False
        action = f"{action} A cluster could have another name: label a few rows_to_label to tell."
    if trusted and shift is not None and shift.contested:
        trusted, action = False, f"{action} Another class mix would explain it nearly as well."
    # A cluster that has moved far may have taken the name of a class that seems absent.
    lines_up = (shift is not None and len(shift.present) > 1) or paired.target.labelled.any()
    if trusted and not lines_up and distance > NEAR and not np.all(paired.mix):
        trusted, action = False, f"{action} Some classes seem absent, so the names are a guess."
    return {
        "distance": distance,
        "shift": kind,
        "aligned": aligned,
        "corrected": corrected,
        "doubt": doubt,
        "unexplained": unexplained,
        "mix_trusted": trusted,
        "summary": f"{lies} {_EXPLANATIONS[shift.kind if shift else basis]} {action}",
    }
