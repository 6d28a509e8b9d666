"""The four public machines, cut and windowed as every suite requires."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.datasets import fetch_cwru, fetch_hit_sm, fetch_uestc
from skfd.recordings import Recording, make_windows, split_recordings

Windows = tuple[NDArray[Any], NDArray[Any]]

MACHINES = ("cwru", "mfs", "self_built", "uestc")
PAIRS = list(permutations(MACHINES, 2))
CLASSES = ("normal", "inner", "outer")
DURATION, RATE = 0.5, 12_000
MIXES = {
    "balanced": (250, 250, 250),
    "skewed": (240, 30, 30),
    "rare": (228, 6, 6),
    "healthy only": (250, 0, 0),
}
_CWRU_FILES = [97, 105, 108, 118, 121, 130, 133, 169, 172, 185, 188, 209, 212, 222, 225, 234, 237]
_CWRU_WITHOUT_LINE = [197, 200]


@cache
def load(machine: str) -> list[Recording]:
    """Return a machine's recordings. ``"cwru_all"`` includes files 197 and 200."""
    if machine.startswith("cwru"):
        return fetch_cwru(files=_CWRU_FILES + (_CWRU_WITHOUT_LINE if machine == "cwru_all" else []))
    return fetch_uestc() if machine == "uestc" else fetch_hit_sm(rig=machine)


def fine_label(recording: Recording) -> str:
    """Return the fault together with its size, where the machine has several sizes."""
    if recording.machine == "cwru" and recording.label != "normal":
        number = int(str(recording.name).removesuffix(".mat"))
        return f"{recording.label} {7 if number < 160 else 14 if number < 205 else 21}"
    return str(recording.name).split("_")[0]


def add_noise(recordings: Sequence[Recording], seed: int) -> list[Recording]:
    """Add white noise of twice each recording's standard deviation, at 12 kHz."""
    rng = np.random.default_rng(seed)
    noisy = []
    for recording in recordings:
        whole = int(recording.duration * RATE) / RATE
        signal = make_windows(recording, duration=whole, fs=RATE)[0]["signal"].ravel()
        signal = signal + 2 * signal.std() * rng.standard_normal(len(signal))
        noisy.append(replace(recording, signal=signal, fs=RATE))
    return noisy


def misstate_speed(recordings: Sequence[Recording], seed: int) -> list[Recording]:
    """State the speed 3% too high or too low, alternating by recording."""
    return [
        replace(recording, rpm=(recording.rpm or 0) * (1.03 if (i + seed) % 2 else 0.97))
        for i, recording in enumerate(recordings)
    ]


CONDITIONS: dict[str, Callable[[Sequence[Recording], int], list[Recording]]] = {
    "clean": lambda recordings, seed: list(recordings),
    "weak faults": add_noise,
    "wrong speed": misstate_speed,
}


def spread_windows(recordings: Sequence[Recording], count: int) -> Windows:
    """Return ``count`` windows, spread evenly over the recordings and over time."""
    shares = np.array_split(np.arange(count), len(recordings))
    parts = []
    for recording, share in zip(recordings, shares, strict=True):
        if len(share):
            hop = (recording.duration - DURATION - 2 / RATE) / max(len(share) - 1, 0.5)
            X, y = make_windows(recording, duration=DURATION, hop=hop, fs=RATE)
            parts.append((X[: len(share)], y[: len(share)]))
    return np.concatenate([X for X, _ in parts]), np.concatenate([y for _, y in parts])


def fit_windows(
    machine: str,
    counts: Sequence[int] = MIXES["balanced"],
    *,
    classes: Sequence[str] = CLASSES,
    condition: str = "clean",
    seed: int = 0,
) -> Windows:
    """Return shuffled, nameless windows from the first 60% of each recording."""
    first = _halves(machine, tuple(classes), condition, seed)[0]
    parts = [
        spread_windows([r for r in first if r.label == label], count)
        for label, count in zip(classes, counts, strict=True)
        if count
    ]
    order = np.random.default_rng(seed).permutation(sum(counts))
    X, y = (np.concatenate(column)[order] for column in zip(*parts, strict=True))
    X["name"] = ""
    return X, y


def held_out_windows(
    machine: str, *, classes: Sequence[str] = CLASSES, condition: str = "clean", seed: int = 0
) -> Windows:
    """Return a window every 0.1 s from the last 40% of each recording."""
    rest = _halves(machine, tuple(classes), condition, seed)[1]
    return make_windows(rest, duration=DURATION, hop=0.1, fs=RATE)


@cache
def _halves(
    machine: str, classes: tuple[str, ...], condition: str, seed: int
) -> tuple[list[Recording], list[Recording]]:
    recordings = [recording for recording in load(machine) if recording.label in classes]
    return split_recordings(CONDITIONS[condition](recordings, seed), 0.6)


def operating_points() -> dict[str, tuple[list[Recording], list[Recording]]]:
    """Return suite D's tasks: one machine at two speeds or loads, with fine labels."""
    ends = {"mfs": (600, 1200), "self_built": (600, 1200), "uestc": (800, 1400)}
    tasks = {}
    for machine, speeds in (ends | {"cwru_all": (1797, 1730)}).items():
        recordings = [replace(r, label=fine_label(r)) for r in load(machine)]
        if machine == "cwru_all":  # there is no healthy file at load 3
            recordings = [r for r in recordings if r.name != "97.mat"]
        for one, other in permutations(speeds):
            tasks[f"{machine.removesuffix('_all')} {one} → {other} rpm"] = (
                [r for r in recordings if r.rpm == one],
                [r for r in recordings if r.rpm == other],
            )
    return tasks


def choose_labelled(y: NDArray[Any], per_class: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return the numbers of ``per_class`` random rows of each class."""
    classes = np.unique(y)
    return np.concatenate([rng.permutation(np.flatnonzero(y == c))[:per_class] for c in classes])
