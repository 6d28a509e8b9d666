"""Suites L and M: a first visit, faults that are not bearings, and changing duty."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from benchmarks import excerpts, machines
from benchmarks.plant import FAULTS, Machine
from benchmarks.report import Rows, run_all, show
from skfd import Monitor, Recording, diagnose_files, monitor_files

BEARING_FAULTS = ("inner", "outer", "ball", "bearing")
_MASKED_SECONDS = 5
_VISITS, _BASELINE = 30, 6


def masked(recording: Recording, seed: int, gain: float = 2) -> Recording:
    """Bury a recording's first seconds in noise that has its own magnitude spectrum."""
    signal = recording.signal[: round(_MASKED_SECONDS * recording.fs)]
    sizes = np.abs(fft.rfft(signal - signal.mean()))
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(len(sizes)))
    return replace(recording, signal=signal + gain * fft.irfft(sizes * phases, len(signal)))


def through_files(call: Callable[..., pd.DataFrame], recordings: Sequence[Recording]) -> Any:
    """Save the recordings, and return a route's table with a column ``blamed``."""
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for number, recording in enumerate(recordings):
            np.savez(path := Path(folder, f"{number}.npz"), x=recording.signal, fs=recording.fs)
            facts = ("rpm", "bearing", "unit", "machine", "time", "load")
            rows.append({"path": path} | {name: getattr(recording, name) for name in facts})
        table = call(pd.DataFrame(rows), cache=False, n_jobs=1, progress=False)
    if errors := set(table["error"]) - {""}:
        raise RuntimeError(errors.pop())
    names = table["findings"].str.findall(r"(?:^|; )(\w+)")
    is_bearing = names.map(lambda found: bool(set(found) & set(BEARING_FAULTS)))
    return table.assign(blamed=table["status"].isin(["alert", "danger"]) & is_bearing)


def _alone(recordings: Sequence[Recording]) -> pd.DataFrame:
    apart = [replace(r, machine=str(number)) for number, r in enumerate(recordings)]
    return through_files(diagnose_files, apart)


def _count(what: str, hits: Any, seed: int) -> dict[str, Any]:
    return {"what": what, "hits": int(np.sum(hits)), "of": len(hits), "seed": seed}


def _laboratory() -> list[Recording]:
    return [r for name in machines.MACHINES[1:] for r in machines.load(name)]


def _pumps(seed: int, second: bool) -> Rows:
    recordings = excerpts.pumps()
    if second:  # one axis, another second of it, and only the nameplate's speed
        recordings = [replace(r, signal=r.signal[1, -20_000:], rpm=3000) for r in recordings]
    table = _alone(recordings).assign(label=[r.label for r in recordings])
    sound, damaged, misaligned, unbalanced = (
        table[table["label"] == label]
        for label in ("normal", "bearing", "misalignment", "unbalance")
    )
    is_named = (unbalanced["fault"] == "unbalance") & (unbalanced["status"] != "ok")
    is_danger = (misaligned["status"] == "danger") & ~misaligned["blamed"]
    return [
        _count('Sound pumps that are "ok"', sound["status"] == "ok", seed),
        _count("Damaged bearings that are blamed", damaged["blamed"], seed),
        _count('Misaligned pumps that are "danger", and not blamed', is_danger, seed),
        _count('Unbalanced pumps that are "unbalance"', is_named, seed),
    ]


def _faint_lines(seed: int, second: bool) -> Rows:
    faults = [r for r in _laboratory() if r.label in ("inner", "outer")]
    good = [r for r in [*_laboratory(), *excerpts.mems_rig()] if r.label == "normal"]
    if second:  # other machines' faults, and only the second half of each good recording
        faults = [r for r in excerpts.cwru_drive_end() if r.label in ("inner", "outer")]
        good = [r.split(0.5)[1] for r in good]
    hidden, sound = _alone([masked(r, seed) for r in faults]), _alone(good)
    return [
        _count('Masked race faults that are not "ok"', hidden["status"] != "ok", seed),
        _count("Good bearings that are blamed", sound["blamed"], seed),
        _count('Good bearings that are not "ok"', sound["status"] != "ok", seed),
    ]


def _machine(number: int, seed: int, second: bool) -> Machine:
    return (
        Machine(1000 * seed + 500 + number, 25_600, 1) if second else Machine(1000 * seed + number)
    )


def _other_faults(seed: int, second: bool) -> Rows:
    severities, recordings = np.r_[np.zeros(8), 0.5, 1, 2, 3], []
    for number in range(32):
        machine, fault = _machine(number, seed, second), FAULTS[number % len(FAULTS)]
        rpm = [740, 985, 1480, 2950][number % 4]
        for visit, severity in enumerate(severities):
            recording = machine.record(visit, rpm, None, fault if severity else None, severity)
            recordings.append(replace(recording, unit=None) if number % 8 < 4 else recording)
    table = through_files(monitor_files, recordings)
    last, blamed = table.groupby("machine").last(), table.groupby("machine")["blamed"].any()
    what = 'Machines with another fault that are neither "ok" nor ever blamed'
    return [_count(what, (last["status"] != "ok") & ~blamed, seed)]


def _between_speeds(seed: int, second: bool) -> Rows:
    rig = excerpts.mems_rig()
    speed = 3000 if second else 1800  # the second set lies beyond its baseline
    is_sound = [str(r.name)[5:].startswith("GoB_GS_BaLo_WA") for r in rig]
    baseline = [r for r, sound in zip(rig, is_sound, strict=True) if sound and r.rpm != speed]
    monitor = Monitor().fit(baseline)
    found = [
        (monitor.assess([r])["status"][0], s)
        for r, s in zip(rig, is_sound, strict=True)
        if r.rpm == speed
    ]
    flagged = [status in ("watch", "alert", "danger") for status, sound in found if not sound]
    return [
        _count(
            'MEMS rig: sound, and "ok"', [status == "ok" for status, sound in found if sound], seed
        ),
        _count('MEMS rig: not sound, and "watch" or more', flagged, seed),
    ]


def _duties(seed: int, second: bool) -> Rows:
    rng, visits, rows = np.random.default_rng([seed, second]), np.arange(_VISITS), []
    seasons = 0.65 - 0.35 * np.cos(2 * np.pi * visits / 24)
    for what, changes_speed in {"Drives": True, "Seasonal loads": False}.items():
        sound, faulty = [], []
        for number in range(16):
            machine = _machine(number, seed, second)
            speeds = rng.uniform(600, 1800, _VISITS) if changes_speed else np.full(_VISITS, 1480)
            loads = [None] * _VISITS if changes_speed else seasons * rng.normal(1, 0.05, _VISITS)
            history = list(map(machine.record, visits.tolist(), speeds, loads))
            monitor = Monitor().fit(history[:_BASELINE])
            sound += monitor.assess(history[_BASELINE:])["status"].tolist()
            worn = machine.record(_VISITS, speeds[-1], loads[-1], "cavitation", 2)
            faulty += monitor.assess([worn])["status"].tolist()
        rows += [
            _count(f'{what}: sound visits that are "ok"', np.equal(sound, "ok"), seed),
            _count(f"{what}: sound visits that alert", np.isin(sound, ["alert", "danger"]), seed),
            _count(f'{what}: cavitation that is not "ok"', np.not_equal(faulty, "ok"), seed),
        ]
    return rows


def _run(job: Callable[[int, bool], Rows], seed: int, second: bool) -> Rows:
    return [row | {"set": "second set" if second else "training"} for row in job(seed, second)]


def _show(title: str, jobs: list[Callable[[int, bool], Rows]], seeds: range) -> None:
    rows = run_all(_run, jobs, seeds, [False, True])
    means = rows.groupby(["what", "set"], sort=False)[["hits", "of"]].mean()
    cells = means.apply(lambda row: f"{round(row['hits'], 1):g} of {row['of']:g}", axis=1)
    show(title, cells.unstack().reindex(rows["what"].unique())[["training", "second set"]])


def suite_l(seeds: range) -> None:
    """Print suite L. The seed draws the masking noise and the simulated machines."""
    _show("Suite L", [_pumps, _faint_lines, _other_faults], seeds)


def suite_m(seeds: range) -> None:
    """Print suite M. The seed draws the simulated machines."""
    _show("Suite M", [_between_speeds, _duties], seeds)
