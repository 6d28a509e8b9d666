"""One checked verdict per recording."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import kurtosis

from skfd.diagnosis._cases import Case, gather_cases
from skfd.diagnosis._checks import UNSOUND_SIGNAL, first_doubt, own_doubt
from skfd.diagnosis._pretrained import PretrainedDiagnoser
from skfd.diagnosis._usual import Standing, UsualLevels
from skfd.diagnosis._votes import facts_for, fitted_classes
from skfd.pipeline import final_step
from skfd.recordings import identities, require_windows, rows_by_recording
from skfd.signal import flat_rows, levels
from skfd.utils import Indices, map_in_threads

UNCERTAIN = "uncertain"
_STOPPED = {"code": "stopped", "reason": "the machine is stopped, or turns too slowly"}
_DEAD = {"code": "dropout", "reason": "the signal drops out"}
_COLUMNS = [
    "fault", "probability", "agreement", "rms", "kurtosis", "uncertain", "reason", "best_guess",
    "n_windows", "code", "channel", "rpm", "order",
]  # fmt: skip


@dataclass(frozen=True)
class Opinion:
    """The verdict on one recording, before it is compared with its machine's others."""

    row: dict[str, Any]
    proba: NDArray[np.float64]
    standing: Standing | None  # None if the machine was not running

    def of_machine(self, machine: str) -> Opinion:
        """Return the opinion on a recording that had no machine, as one of this machine."""
        if self.standing is None:
            return self
        key, rpm, rms, impacts = self.standing.level
        level = f"{machine}{key}", rpm, rms, impacts
        return replace(self, standing=replace(self.standing, level=level))


def diagnose(model: Any, X: Any, *, label_map: Mapping[Any, str] | None = None) -> pd.DataFrame:
    """Return one verdict per recording.

    Each recording's true speed is measured, and followed if it changes. A
    :class:`BearingDiagnoser` then judges the recording as a whole, and any other model by the
    mean of its windows. The verdict is checked against the signal itself, and becomes
    ``"uncertain"`` if that does not bear it out.

    Parameters
    ----------
    model : fitted classifier, pipeline, search or None
        Anything that predicts from windows. ``None`` is the pretrained diagnoser as it ships,
        which judges each recording by itself and needs no fit.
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
            The share of the windows that vote for it. Of many, a diagnoser asks a sample.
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
    groups = rows_by_recording(X)
    table = verdict_table(model, form_opinions(model, X, groups, label_map))
    return pd.concat([identities(X, groups), table], axis=1)


def form_opinions(
    model: Any,
    X: NDArray[np.void],
    groups: list[Indices],
    label_map: Mapping[Any, str] | None = None,
) -> list[Opinion]:
    """Judge each recording, given by its rows, by itself."""
    model = PretrainedDiagnoser() if model is None else model
    classes, shaft = fitted_classes(model).tolist(), facts_for(model, X).shaft
    case_of = gather_cases(model, X, groups, label_map)

    def opinion(i: int) -> Opinion:
        rows, case = groups[i], case_of(i)
        row = asdict(levels(X["signal"], rows))
        row |= {"n_windows": len(rows), "rpm": 60 * shaft[rows].mean()}
        if case is not None:
            row |= {"best_guess": classes[case.best]} | _describe(case)
            return Opinion(row, case.proba, case.standing)
        is_dead = shaft[rows[0]] != 0 and flat_rows(X["signal"][rows[:1]])[0]
        row |= {"best_guess": None, "channel": None} | (_DEAD if is_dead else _STOPPED)
        return Opinion(row, np.full(len(classes), np.nan), None)

    return map_in_threads(opinion, range(len(groups)), getattr(final_step(model), "n_jobs", None))


def verdict_table(model: Any, opinions: Sequence[Opinion]) -> pd.DataFrame:
    """Compare the recordings with each other, and return :func:`diagnose`'s own columns."""
    # fit judged single windows, so where it saw these same recordings, today's view of them wins.
    looks_healthy = dict.fromkeys(getattr(final_step(model), "healthy_levels_", []), True)
    looks_healthy |= {o.standing.level: o.standing.is_healthy for o in opinions if o.standing}
    usual = UsualLevels(level for level, healthy in looks_healthy.items() if healthy)
    verdicts = []
    for opinion in opinions:
        row, code, reason = opinion.row, opinion.row["code"], opinion.row["reason"]
        if standing := opinion.standing:
            code, reason = first_doubt((code, reason), standing, usual.like(standing.level))
        fault = UNCERTAIN if code else row["best_guess"]
        verdicts.append(
            row | {"code": code, "reason": reason, "uncertain": bool(code), "fault": fault}
        )
    table = pd.DataFrame(verdicts, columns=_COLUMNS)
    for column in "channel", "best_guess":  # a gap would turn whole numbers into floats
        if table[column].isna().any():
            table[column] = np.array([row[column] for row in verdicts], object)
    return table


def recording_probabilities(model: Any, X: NDArray[np.void]) -> NDArray[np.float64]:
    """Return each recording's probabilities, or NaN where its signal is of no use."""
    opinions = form_opinions(model, X, rows_by_recording(X))
    return sound_probabilities(opinions, verdict_table(model, opinions))


def sound_probabilities(opinions: Sequence[Opinion], table: pd.DataFrame) -> NDArray[np.float64]:
    """Likewise, from the recordings' opinions and their table."""
    is_unsound = table["code"].isin(UNSOUND_SIGNAL).to_numpy()
    return np.where(is_unsound[:, None], np.nan, [opinion.proba for opinion in opinions])


def _describe(case: Case) -> dict[str, Any]:
    """Return the columns that say how sure the guess is, and where its evidence lies."""
    row: dict[str, Any] = {"probability": case.probability, "agreement": case.agreement}
    row["code"], row["reason"] = own_doubt(case)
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
