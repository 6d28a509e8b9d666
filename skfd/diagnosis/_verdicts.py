"""One checked verdict per recording."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import kurtosis

from skfd.diagnosis._cases import Case, gather_cases
from skfd.diagnosis._checks import first_doubt, has_sound_signal
from skfd.diagnosis._votes import facts_for, fitted_classes
from skfd.recordings import identities, require_windows, rows_by_recording
from skfd.signal import flat_rows, levels

UNCERTAIN = "uncertain"
_STOPPED = {"code": "stopped", "reason": "the machine is stopped, or turns too slowly"}
_DEAD = {"code": "dropout", "reason": "the signal drops out"}
_COLUMNS = [
    "fault", "probability", "agreement", "rms", "kurtosis", "uncertain", "reason", "best_guess",
    "n_windows", "code", "channel", "rpm", "order",
]  # fmt: skip


def diagnose(model: Any, X: Any, *, label_map: Mapping[Any, str] | None = None) -> pd.DataFrame:
    """Return one verdict per recording.

    Each recording's true speed is measured, and followed if it changes. A
    :class:`BearingDiagnoser` then judges the recording as a whole, and any other model by the
    mean of its windows. The verdict is checked against the signal itself, and becomes
    ``"uncertain"`` if that does not bear it out.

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
            The probability of the best guess. For a model without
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
        ``code``
            A stable name for ``reason``, such as ``"clipped"``. Empty if there is none.
        ``channel``
            Where the evidence is strongest: the channel's name, or else its number from 0.
        ``rpm``
            The mean speed that was used: the measured one if the signal confirms it, and
            otherwise the stated one.
        ``order``
            Impacts per revolution, if a fault or an unexplained line was found.
    """
    X = require_windows(X, "X")
    classes, groups = fitted_classes(model).tolist(), rows_by_recording(X)
    shaft = facts_for(model, X).shaft
    verdicts = []
    for rows, case in zip(groups, gather_cases(model, X, groups, label_map), strict=True):
        row = asdict(levels(X["signal"], rows))
        row |= {"n_windows": len(rows), "rpm": 60 * shaft[rows].mean()}
        if case is None:
            is_dead = shaft[rows[0]] != 0 and flat_rows(X["signal"][rows[:1]])[0]
            row |= {"best_guess": None, "channel": None} | (_DEAD if is_dead else _STOPPED)
        else:
            row |= {"best_guess": classes[case.best]} | _describe(case)
        withheld = bool(row["code"])
        row |= {"uncertain": withheld, "fault": UNCERTAIN if withheld else row["best_guess"]}
        verdicts.append(row)
    table = pd.DataFrame(verdicts, columns=_COLUMNS)
    for column in "channel", "best_guess":  # a gap would turn whole numbers into floats
        if table[column].isna().any():
            table[column] = np.array([row[column] for row in verdicts], object)
    return pd.concat([identities(X, groups), table], axis=1)


def recording_probabilities(model: Any, X: NDArray[np.void]) -> NDArray[np.float64]:
    """Return each recording's probabilities, or NaN where its signal is of no use."""
    blank = np.full(len(fitted_classes(model)), np.nan)
    cases = gather_cases(model, X, rows_by_recording(X), None)
    return np.array([c.proba if c is not None and has_sound_signal(c) else blank for c in cases])


def _describe(case: Case) -> dict[str, Any]:
    """Return the columns that say how sure the guess is, and where its evidence lies."""
    row: dict[str, Any] = {"probability": case.probability, "agreement": case.agreement}
    row["code"], row["reason"] = first_doubt(case)
    if (found := case.finding) is None:
        channel = int(kurtosis(case.samples, axis=1).argmax())
    else:
        speeds, lengths = zip(*((f.rpm, len(f.rows)) for f in case.findings), strict=True)
        row["rpm"], row["order"] = (
            np.average(speeds, weights=lengths),
            found.order(found.shown_line),
        )
        channel = found.carrier.channel
    return row | {"channel": str(case.windows["channels"][0, channel]) or channel}
