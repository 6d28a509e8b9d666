"""One checked verdict per recording."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skfd.diagnosis._consulting import Consultant
from skfd.diagnosis._healthy import Baselines, healthy_baselines, point_key
from skfd.evidence import PROBLEMS, Evidence
from skfd.findings import (
    NO_DATA,
    UNCERTAIN,
    Conclusion,
    Examination,
    Opinion,
    Zones,
    add_since,
    by_machine,
    conclude,
    examine,
    find_faults,
    visits,
)
from skfd.recordings import CONDITIONS, result_table
from skfd.utils import Values

VERDICT_COLUMNS = [
    "status", "since", "fault", "findings", "probability", "agreement", "rms", "kurtosis",
    "uncertain", "reason", "best_guess", "n_windows", "code", "channel", "rpm", "order", "velocity",
    "zone", "action",
]  # fmt: skip
_EARLY_SIGNS = ("faint_line", "hard_knocks")


def diagnose(
    model: Any,
    X: Any,
    *,
    label_map: Mapping[Any, str] | None = None,
    iso_group: int | Mapping[str, int] | None = None,
    mounting: str | Mapping[str, str] | None = None,
    velocity_limit: float | Mapping[str, float] | None = None,
) -> pd.DataFrame:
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
    X : list of Recording, or windows
        Of any lengths and rates. A model that needs windows gets them cut like its own.
    label_map : mapping, optional
        Says which labels mean ``"normal"``, ``"inner"``, ``"outer"`` and ``"ball"``, if
        they are not common spellings. The checks for a healthy verdict need it.
    iso_group, mounting, velocity_limit
        As in :class:`Monitor`. The velocity is judged wherever the unit is known.

    Returns
    -------
    DataFrame
        One row per recording, in order of appearance, with these columns:

        ``name``, ``machine``, ``point``, ``time``
            As given to the recording. Its other facts come last.
        ``status``, ``since``, ``action``
            ``"ok"``, ``"watch"``, ``"alert"``, ``"danger"`` or ``"uncertain"``, the time at which
            that began, and what to do.
        ``fault``, ``findings``
            The most urgent finding, and a text that names them all. A bearing's condition is the
            model's label, ``"bearing"`` if only the part is in doubt, or ``"uncertain"``.
        ``probability``
            The probability of the best guess. For a model without
            ``predict_proba``, its share of the votes. NaN if the fault was found by other means.
        ``agreement``
            The share of the windows that vote for it. For a diagnoser, the share of the
            recording that bears it out.
        ``rms``, ``kurtosis``
            Of the raw signal about its mean, in the channel where each is highest.
            Gaussian noise has a kurtosis of 3.
        ``uncertain``, ``reason``, ``best_guess``
            Whether the verdict was withheld, why, and what it would have been. The reason also
            says what could not be checked.
        ``n_windows``
            How many windows it came in, or else in how many stretches it was read.
        ``code``
            A stable name for ``reason``, such as ``"clipped"``. Empty if there is none.
        ``channel``
            Where the evidence is strongest: the channel's name, or else its number from 0.
        ``rpm``
            The mean speed that was used: the measured one if the signal confirms it, and
            otherwise the stated one.
        ``order``
            Impacts per revolution, if a fault or an unexplained line was found.
        ``velocity``, ``zone``
            The highest channel's RMS in mm/s, if the unit is known, and its ISO 20816-3 zone.

    See Also
    --------
    diagnose_files : The same, from files.
    Monitor : Also compares each machine with its own past.
    """
    consultant = Consultant(model, label_map)
    recordings, opinions = consultant.study(X)
    zones = {
        machine: Zones.of(machine or None, iso_group, mounting, velocity_limit)
        for machine in by_machine([evidence.identity for evidence in recordings])
    }
    rows = verdict_rows(recordings, opinions, consultant.baselines, zones)
    return result_table([evidence.identity for evidence in recordings], rows, VERDICT_COLUMNS)


def verdict_rows(
    recordings: Sequence[Evidence],
    opinions: Sequence[Opinion],
    fitted: Baselines,
    zones: Mapping[str, Zones],
) -> list[dict[str, Any]]:
    """Return :func:`diagnose`'s rows. ``fitted`` are the baselines that the model learned."""
    counts, identities = Counter(map(point_key, recordings)), [e.identity for e in recordings]
    known = healthy_baselines(
        evidence
        for evidence, opinion in zip(recordings, opinions, strict=True)
        if opinion.looks_healthy and counts[point_key(evidence)] > 1
    )
    rows: dict[int, dict[str, Any]] = {}
    for machine, positions in by_machine(identities).items():
        own, limits = {}, zones.get(machine, Zones())
        for visit in visits(identities, positions):
            examined = [_examine(recordings[i], opinions[i], limits, fitted, known) for i in visit]
            for i, examination, conclusion in zip(visit, examined, conclude(examined), strict=True):
                own[i] = _row(examination, opinions[i], conclusion)
        add_since(list(own.values()), [identities[i] for i in own])
        rows |= own
    return [rows[i] for i in range(len(rows))]


def sound_probabilities(opinions: Sequence[Opinion], codes: Iterable[str]) -> Values:
    """Return each recording's probabilities, or NaN where its code says that they are of no use."""
    is_unsound = np.isin(list(codes), list(PROBLEMS))
    return np.where(is_unsound[:, None], np.nan, [opinion.proba for opinion in opinions])


def _examine(evidence: Evidence, opinion: Opinion, zones: Zones, *known: Baselines) -> Examination:
    baselines = [baseline for source in known for baseline in source.get(point_key(evidence), [])]
    examination = examine(evidence, opinion, baselines, zones)
    if unread := examination.excuse_bearings():
        examination.leave_unchecked(unread)
    for number in examination.working:
        examination.findings += find_faults(examination.sensor(number))
    return examination


def _row(examination: Examination, opinion: Opinion, conclusion: Conclusion) -> dict[str, Any]:
    evidence, row, finding = examination.evidence, conclusion.cells, conclusion.finding
    verdict = (finding and finding.verdict) or examination.verdicts[0]
    guess, probability = verdict.label, verdict.probability
    order = verdict.reading.order if verdict.reading else np.nan
    if finding and not finding.verdict:
        # The model did not find this, so its probability would be of something else.
        probability, order = np.nan, 60 * finding.hz / evidence.rpm
        if finding.fault in (*CONDITIONS, "bearing") and not finding.heard_from:
            labels = dict(zip(opinion.conditions, opinion.labels, strict=True))
            guess = row["fault"] = labels.get(finding.fault, finding.fault)

    if verdict.condition is None and guess is not None and not (verdict.code or examination.gaps):
        row["fault"] = guess  # the user's own label, about which nothing else is known
        if row["status"] == "ok":
            row |= {"status": None, "action": "Pass label_map= to say which label is healthy."}
    elif row["status"] == "ok":
        row["fault"] = guess
    elif row["status"] == NO_DATA:
        is_named = finding and not finding.code
        row |= {"status": UNCERTAIN, "fault": row["fault"] if is_named else UNCERTAIN}
    elif row["status"] == "watch" and row["code"]:
        # An early sign is no verdict either, but needs only another measurement.
        row |= {"status": "watch" if row["code"] in _EARLY_SIGNS else UNCERTAIN, "fault": UNCERTAIN}
    if guess is None and not finding:
        row["channel"] = None
    row.setdefault("channel", evidence.channels[examination.channel_of(verdict)])
    return row | {
        "probability": probability,
        "agreement": opinion.agreement,
        "rms": evidence.rms.max(),
        "kurtosis": np.fmax.reduce(evidence.kurtosis),
        "uncertain": UNCERTAIN in (row["fault"], row["status"]),
        "best_guess": guess,
        "n_windows": evidence.n_pieces,
        "order": order,
    }
