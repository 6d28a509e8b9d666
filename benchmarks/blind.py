"""Suite G: one verdict per whole recording, with no labels, and with facts that may be wrong."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import resample_poly

from benchmarks import excerpts, machines, peers
from benchmarks.machines import DURATION
from benchmarks.report import Rows, run_all, show
from skfd import Bearing, BearingDiagnoser, Recording, diagnose, make_windows
from skfd.datasets import simulate_recordings

OUTCOMES = [
    "right",
    "wrong",
    "missed",
    "part unknown",
    "withheld",
    "false alarms",
    "healthy withheld",
]
_SWEEP_SECONDS, _SWEEP = 2, (0.75, 1.25)
_OVERSAMPLING = 4  # before the sweep interpolates between samples


def verdicts(recordings: Sequence[Recording], seed: int = 0) -> pd.DataFrame:
    """Fit on one machine's unlabelled recordings, and diagnose each."""
    X, _ = make_windows(recordings, duration=DURATION, fs=min(r.fs for r in recordings))
    return diagnose(BearingDiagnoser(random_state=seed, verbose=0).fit(None, None, X_target=X), X)


def outcome(label: str, verdict: str) -> str | None:
    """Name what a verdict is worth. A good bearing that is called normal is not counted."""
    if verdict == "bearing" and label != "normal":
        return "part unknown"
    if label == "normal":
        return {"normal": None, "uncertain": "healthy withheld"}.get(verdict, "false alarms")
    return {label: "right", "normal": "missed", "uncertain": "withheld"}.get(verdict, "wrong")


def swept(recording: Recording) -> Recording:
    """Play a recording back at a pace that rises and falls, and give it its speed trace."""
    seconds = np.arange(len(recording.signal)) / recording.fs
    pace = np.interp(seconds / _SWEEP_SECONDS % 2, [0, 1, 2], [*_SWEEP, _SWEEP[0]])
    position = np.cumsum(pace) - pace[0]
    inside = position < len(pace) - 1
    fine = resample_poly(recording.signal, _OVERSAMPLING, 1)
    signal = np.interp(_OVERSAMPLING * position[inside], np.arange(len(fine)), fine)
    return replace(recording, signal=signal, rpm=recording.rpm * pace[inside])


def with_mean_speed(recording: Recording) -> Recording:
    """Forget a recording's speed trace."""
    return replace(recording, rpm=np.mean(recording.rpm))


TOLD: dict[str, Callable[[Recording], Recording]] = {
    "The right facts": lambda r: r,
    "A speed 1.2 times the true one": lambda r: replace(r, rpm=1.2 * r.rpm),
    "A speed 0.83 times the true one": lambda r: replace(r, rpm=0.83 * r.rpm),
    "Another bearing": lambda r: replace(r, bearing=Bearing(4.44, 6.56)),
    "No bearing": lambda r: replace(r, bearing=None),
    "A sweep, with its trace": swept,
    "A sweep, with the mean speed": lambda r: with_mean_speed(swept(r)),
}
# A real run-up leaves the resonances where they are, which a swept recording does not.
SIMULATED: dict[str, tuple[dict[str, Any], Callable[[Recording], Recording]]] = {
    "Run-up, with its trace": ({"rpm": (900, 1500)}, TOLD["The right facts"]),
    "Run-up, with the mean speed": ({"rpm": (900, 1500)}, with_mean_speed),
    "Wandering speed, with its trace": ({"wander": 0.05}, TOLD["The right facts"]),
    "Wandering speed, with the mean speed": ({"wander": 0.05}, with_mean_speed),
    "Steady speed, no bearing": ({}, TOLD["No bearing"]),
}
SETS: dict[str, Callable[[], list[Recording]]] = {
    "CWRU drive end": cache(excerpts.cwru_drive_end),
    "MEMS rig": cache(excerpts.mems_rig),
}


def _judged(recordings: Sequence[Recording], faults: Any, **columns: Any) -> Rows:
    pairs = zip(recordings, faults, strict=True)
    return [columns | {"outcome": outcome(r.label, fault)} for r, fault in pairs]


def _whole_set(name: str, seed: int) -> Rows:
    recordings = SETS[name]()
    ours, peer = verdicts(recordings, seed)["fault"], map(peers.peak_rule, recordings)
    unfitted = [diagnose(None, r)["fault"][0] for r in recordings]
    cases = {"skfd": ours, "skfd, unfitted": unfitted, "peak rule": peer}
    return [
        row
        for case, faults in cases.items()
        for row in _judged(recordings, faults, case=f"{name}: {case}", seed=seed)
    ]


def _misinformed(told: str, machine: str, seed: int) -> Rows:
    recordings = [TOLD[told](r) for r in machines.load(machine) if r.label != "ball"]
    return _judged(recordings, verdicts(recordings, seed)["fault"], case=told, seed=seed)


def _simulated(case: str, machine: int, seed: int) -> Rows:
    speed, tell = SIMULATED[case]
    recordings = simulate_recordings(n_recordings=1, random_state=100 * seed + machine, **speed)
    faults = verdicts([tell(recording) for recording in recordings], seed)["fault"]
    return _judged(recordings, faults, case=case, seed=seed)


def _counts(rows: pd.DataFrame) -> pd.DataFrame:
    table = pd.crosstab(rows["case"], rows["outcome"]) / rows["seed"].nunique()
    table = table.reindex(index=rows["case"].unique(), columns=OUTCOMES, fill_value=0)
    return table.map(lambda count: f"{round(count, 1):g}").rename_axis("case")


def suite_g(seeds: range) -> None:
    """Print suite G: the number of recordings with each outcome, as the mean over the seeds."""
    show("Suite G, whole sets", _counts(run_all(_whole_set, SETS, seeds)))
    rows = run_all(_misinformed, TOLD, machines.MACHINES[1:], seeds)
    show("Suite G, wrong or missing facts", _counts(rows))
    rows = run_all(_simulated, SIMULATED, range(20), seeds)
    show("Suite G, simulated machines", _counts(rows))
