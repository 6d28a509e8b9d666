"""One checked verdict per recording."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skfd.diagnosis._evidence import window_evidence
from skfd.diagnosis._signal_checks import (
    SAMPLED_WINDOWS,
    doubt_about_health,
    healthy_levels,
    is_too_quiet,
)
from skfd.pipeline import final_step
from skfd.recordings import condition_of, recording_times, require_windows, rows_by_recording
from skfd.signal import AXES, is_impulsive, levels
from skfd.utils import spread_sample

UNCERTAIN = "uncertain"
_IMPACTS = "impacts that no known fault explains: check the mounting, speed and bearing"

_SURE = 0.7  # a lower probability or agreement is no verdict
# Heights of a fault's harmonics over the spectrum's floor, at which noise alone stands near 1.
_ANY_LINE = 1.2  # lower, and a race fault has no line to show for itself
_CLEAR_LINE = 1.7  # above the faint lines of healthy bearings
_LEAD = 1.15  # by which another fault's lines must exceed the verdict's own to cast doubt on it


def diagnose(model: Any, X: Any, *, label_map: Mapping[Any, str] | None = None) -> pd.DataFrame:
    """Return one verdict per recording.

    The windows' probabilities are averaged, and the verdict is then checked against the
    signal itself. It becomes ``"uncertain"`` if the model is unsure, the windows disagree,
    the envelope shows a fault that the model has no class for, or a healthy verdict comes
    from a stopped machine, a loose or clipped sensor, or unexplained impacts.

    Parameters
    ----------
    model : fitted classifier, pipeline or search
        Anything that predicts from windows.
    X : windows
        From :func:`make_windows`.
    label_map : mapping, optional
        Says which labels mean ``"normal"``, ``"inner"``, ``"outer"`` and ``"ball"``, if
        they are not common spellings. The checks for a healthy verdict need it.

    Returns
    -------
    DataFrame
        One row per recording, in order of appearance, with these columns:

        ``name``, ``machine``, ``time``
            As given to the recording.
        ``fault``
            The label, or ``"uncertain"``.
        ``probability``
            The mean probability of the best guess. For a model without
            ``predict_proba``, its share of the votes.
        ``agreement``
            The share of the windows that vote for it.
        ``rms``, ``kurtosis``
            Of the raw signal about its mean, in the channel where each is highest.
            Gaussian noise has a kurtosis of 3.
        ``uncertain``, ``reason``, ``best_guess``
            Whether the verdict was withheld, why, and what it would have been.
        ``n_windows``
            How many windows it rests on.
    """
    X = require_windows(X, "X")
    evidence = window_evidence(model, X)
    classes, proba, usable = evidence.classes, evidence.proba, evidence.usable
    conditions = getattr(final_step(model), "conditions_", None) or {
        label: condition_of(label, label_map) for label in classes
    }
    groups = rows_by_recording(X)
    healthy = np.array([conditions[label] == "normal" for label in classes])[proba.argmax(axis=1)]
    all_levels = [levels(X["signal"], rows) for rows in groups]
    seen_now = healthy_levels(X, groups, [level.rms for level in all_levels], healthy & usable)
    known = getattr(final_step(model), "healthy_levels_", []) + seen_now
    table = pd.DataFrame(known, columns=["machine", "rpm", "rms"]).groupby("machine")
    usual = {str(key): rows[["rpm", "rms"]].to_numpy() for key, rows in table}

    verdicts = []
    for rows, level in zip(groups, all_levels, strict=True):
        live = rows[usable[rows]]
        guess, probability, agreement = None, np.nan, np.nan
        if len(live):
            mean = proba[live].mean(axis=0)
            guess, probability = classes[mean.argmax()], mean.max()
            agreement = np.mean(proba[live].argmax(axis=1) == mean.argmax())
        reason: str | None
        if len(live) < len(rows):
            reason = "the machine is stopped" if X["rpm"][rows[0]] == 0 else "the signal drops out"
        else:
            sample = spread_sample(rows, SAMPLED_WINDOWS)
            lines = evidence.fault_lines(X, sample)
            reason = _doubt(X[sample], lines, conditions[guess], list(conditions.values()))
            has_line = lines is not None and lines.max() > _CLEAR_LINE
            if reason == _IMPACTS and has_line and agreement < _SURE:
                reason = None  # a fault in some of the windows explains them
        if (
            not reason
            and conditions[guess] == "normal"
            and is_too_quiet(X, rows[0], level.rms, usual)
        ):
            reason = "far quieter than this machine's other recordings: is it stopped?"
        if not reason and min(probability, agreement) < _SURE:
            reason = "the windows disagree" if agreement < _SURE else "the model is unsure"
        verdicts.append(
            {
                "fault": UNCERTAIN if reason else guess,
                "probability": probability,
                "agreement": agreement,
                "rms": level.rms,
                "kurtosis": level.kurtosis,
                "uncertain": bool(reason),
                "reason": reason or "",
                "best_guess": guess,
                "n_windows": len(rows),
            }
        )
    return pd.concat([_identities(X, groups), pd.DataFrame(verdicts)], axis=1)


def _doubt(
    windows: NDArray[np.void],
    lines: NDArray[np.float64] | None,
    verdict: str | None,
    known: list[str | None],
) -> str | None:
    """Say why the signal does not bear out the verdict, if it does not."""
    # A label that is not understood (None) could stand for any fault. But a model with three such
    # classes at most is taken to know the healthy bearing and the two races, and no ball fault.
    if lines is not None and (None not in known or len(known) <= 3):
        strongest = AXES[lines.argmax()]
        unknown = strongest not in known and (None not in known or strongest == "ball")
        rival = lines[AXES.index(verdict)] if verdict in AXES else np.sort(lines)[-2]
        if unknown and lines.max() > max(_CLEAR_LINE, _LEAD * rival):
            return f"the envelope shows {strongest} fault lines, which the model has not learned"
    may_be_healthy = verdict == "normal" or (verdict is None and "normal" not in known)
    if may_be_healthy and (reason := doubt_about_health(windows)):
        return reason
    # A race's defect strikes regularly. A ball's may not, since the ball turns.
    lacks_line = (
        verdict in AXES[:2] and lines is not None and lines[AXES.index(verdict)] < _ANY_LINE
    )
    if (verdict == "normal" or lacks_line) and is_impulsive(windows["signal"]):
        return _IMPACTS
    return None


def _identities(X: NDArray[np.void], groups: list[NDArray[np.intp]]) -> pd.DataFrame:
    first = [rows[0] for rows in groups]
    names = {
        field: [str(text) or None for text in X[field][first]] for field in ("name", "machine")
    }
    return pd.DataFrame(names | {"time": recording_times(X, first)})
