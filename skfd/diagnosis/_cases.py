"""Gathering what a model and the signal itself say about each recording."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.diagnosis._findings import Finding, find_in_recording, most_faulty
from skfd.diagnosis._reader import FaultLineReader
from skfd.diagnosis._usual import SAMPLED_WINDOWS, HealthyLevel, Standing, healthy_level
from skfd.diagnosis._votes import (
    Speeds,
    envelope_of,
    facts_for,
    fitted_classes,
    running_windows,
    thinned,
    window_votes,
)
from skfd.features import Facts
from skfd.pipeline import final_step
from skfd.recordings import condition_of, count_values, upgrade_windows
from skfd.signal import AXES, USABLE_BAND, PowerSpectrum, flat_rows, power_spectra
from skfd.utils import Indices, map_in_threads, spread_sample

# Where a recording is judged as a whole, its windows only give a second opinion. A quarter of
# them, and ten at least, show a disagreement as well as all do.
_VOTING_STEP, _FEWEST_VOTERS = 4, 10


@dataclass(frozen=True)
class Case:
    """One recording, a model's guess about it, and everything that may speak against that."""

    windows: NDArray[np.void]  # a sample of its running windows
    dropped_out: bool
    votes: NDArray[np.float64]  # (windows, classes)
    conditions: list[str | None]  # what each class stands for, if that is understood
    proba: NDArray[np.float64]  # of the recording as a whole
    by_windows: bool  # whether the guess is the windows' average
    by_envelope: bool  # whether the model knows faults by their lines alone
    findings: list[Finding]
    orders: NDArray[np.float64]  # as stated, or NaN
    level: HealthyLevel
    fitted_fs: float | None  # the slowest sensor that the model was fitted to

    @property
    def best(self) -> int:
        """The number of the likeliest class."""
        return int(self.proba.argmax())

    @property
    def probability(self) -> float:
        """That class's probability."""
        return float(self.proba.max())

    @property
    def agreement(self) -> float:
        """The share of the windows that vote for it."""
        return float(np.mean(self.votes.argmax(axis=1) == self.best))

    @property
    def finding(self) -> Finding | None:
        """What the least healthy stretch shows, or None if the recording could not be read."""
        return most_faulty(self.findings)

    @property
    def lines_that_matter(self) -> Finding | None:
        """That finding, unless the model may have named a fault by something other than lines."""
        matters = self.guess == "normal" or (self.by_envelope and self.guess is not None)
        return self.finding if matters else None

    @property
    def guess(self) -> str | None:
        """The condition that the guess stands for."""
        return self.conditions[self.best]

    @property
    def may_be_healthy(self) -> bool:
        """Whether the guess is, or could mean, a healthy bearing."""
        return self.guess == "normal" or (self.guess is None and "normal" not in self.conditions)

    @property
    def sensor_fs(self) -> float:
        """The rate that limits the signal's band."""
        return float(np.fmin(self.windows["fs"][0], self.windows["sensor_fs"][0]))

    @property
    def standing(self) -> Standing:
        """What is compared with the machine's other recordings."""
        found = self.lines_that_matter
        # A race's defect strikes regularly, and so do a shaft's knocks. A ball's may not.
        if self.guess == "normal":
            explained = found is not None and found.knocks.explains_impacts
        else:
            explained = (
                self.guess not in AXES[:2] or found is None or found.carrier.explains_impacts
            )
        return Standing(self.level, self.guess, self.may_be_healthy, explained)

    @cached_property
    def spectra(self) -> list[PowerSpectrum]:
        """Each channel's power spectrum."""
        signals, fs = self.windows["signal"], float(self.windows["fs"][0])
        # Overlapping windows average out less noise than their number suggests.
        n_independent = len(np.unique(np.round(self.windows["start"] * fs / signals.shape[2])))
        return power_spectra(signals, fs, USABLE_BAND * self.sensor_fs, n_independent)

    @cached_property
    def samples(self) -> NDArray[np.float32]:
        """The sampled windows end to end, as (channels, samples)."""
        return np.concatenate(self.windows["signal"], axis=1)

    @cached_property
    def n_values(self) -> NDArray[np.float64]:
        """How many different values each channel takes, before resampling where that is known."""
        return np.fmin(self.windows["n_values"][0], count_values(self.samples))


def gather_cases(
    model: Any, X: NDArray[np.void], groups: list[Indices], label_map: Mapping[Any, str] | None
) -> Callable[[int], Case | None]:
    """Return a call that gives a recording's case, or None if its machine was never running."""
    classes, last = fitted_classes(model).tolist(), final_step(model)
    understood = getattr(last, "conditions_", None) or {}
    conditions = [understood.get(label) or condition_of(label, label_map) for label in classes]
    running, facts = running_windows(X), facts_for(model, X)
    live = {i: rows[running[rows]] for i, rows in enumerate(groups) if running[rows].any()}

    front = getattr(last, "transformer_", None)
    reader = front if isinstance(front, FaultLineReader) else FaultLineReader().load()
    findings, speeds = _read(reader, X, live, facts)
    whole = _judge_whole(last.classifier_, findings) if reader is front else {}
    voters = live | {i: thinned(X, live[i], _VOTING_STEP, _FEWEST_VOTERS) for i in whole}
    voting = np.isin(np.arange(len(X)), np.concatenate([[], *voters.values()]))
    votes = window_votes(model, X, speeds, voting)
    proba = {i: votes[rows].mean(axis=0) for i, rows in voters.items()}
    races = np.isin(np.array(conditions, object), ["inner", "outer"])
    proba |= {i: _share_out(p, proba[i], races) for i, p in whole.items()}

    def case(i: int) -> Case | None:
        if i not in live:
            return None
        rows = groups[i]
        return Case(
            windows=upgrade_windows(X[spread_sample(live[i], SAMPLED_WINDOWS)]),
            dropped_out=bool(flat_rows(X["signal"][rows[~running[rows]]]).any()),
            votes=votes[voters[i]],
            conditions=conditions,
            proba=proba[i],
            by_windows=i not in whole,
            by_envelope=reader is front or envelope_of(model) is not None,
            findings=findings[i],
            orders=facts.orders[rows[0]],
            level=healthy_level(X, live[i]),
            fitted_fs=getattr(last if front else envelope_of(model), "sensor_fs_", None),
        )

    return case


def _read(
    reader: FaultLineReader, X: NDArray[np.void], live: dict[int, Indices], facts: Facts
) -> tuple[dict[int, list[Finding]], Speeds]:
    """Return each recording's findings, and each window's measured speed."""
    n_points = upgrade_windows(X[:1])["pace"].shape[1]
    speeds = Speeds(np.full(len(X), np.nan), np.full((len(X), n_points), np.nan, np.float32))
    found = map_in_threads(
        lambda rows: find_in_recording(reader, X, rows, facts, speeds),
        [*live.values()],
        reader.n_jobs,
    )
    return dict(zip(live, found, strict=True)), speeds


def _judge_whole(
    classifier: Any, findings: dict[int, list[Finding]]
) -> dict[int, NDArray[np.float64]]:
    """Return each recording's probabilities: the mean over its stretches, by their length."""
    found = [(i, finding) for i in sorted(findings) for finding in findings[i]]
    if not found:
        return {}
    proba = classifier.predict_proba(np.array([finding.features for _, finding in found]))
    totals: dict[int, Any] = {}
    for (i, finding), p in zip(found, proba, strict=True):
        totals[i] = totals.get(i, 0) + len(finding.rows) * p
    return {i: total / total.sum() for i, total in totals.items()}


def _share_out(
    whole: NDArray[np.float64], windows: NDArray[np.float64], races: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Let the windows have an equal say in which race it is, since slip blurs no line in them."""
    both = (whole + windows) * races
    return np.where(races, both * (whole @ races) / max(both.sum(), 1e-12), whole)
