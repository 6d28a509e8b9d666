"""Suite J: the time that a user waits, against a peer's in the same run."""

from __future__ import annotations

import pickle
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft
from scipy.signal import butter, hilbert, sosfiltfilt, welch

import skfd
from benchmarks import blind, excerpts, peers
from benchmarks.speed import Times, best_times, show_ratios
from skfd.datasets import simulate_recordings

ROOT = Path(__file__).parent.parent
_FIRST_RELEASE, _SECOND_RELEASE = "c133270", "4b67b34"
_BEARING = skfd.Bearing(3.585, 5.415)
# Run by both releases, each in a process of its own.
_SEARCH = """
import pickle, sys, time, skfd
with open(sys.argv[1], "rb") as file:
    machines = pickle.load(file)
bearing = skfd.Bearing(3.585, 5.415)
(X, y), (target, _) = (
    skfd.make_windows([skfd.Recording(s, 12_000, rpm, bearing, c) for s, rpm, c in m], duration=0.5)
    for m in machines
)
model = skfd.make_pipeline(skfd.EnvelopeTransformer(), skfd.WDAClassifier(random_state=0))
grid = {"wdaclassifier__alignment_weight": [1, 2, 4, 8], "wdaclassifier__lr": [0.001, 0.003, 0.01]}
started = time.perf_counter()
skfd.GridSearchCV(model, grid, cv=3).fit(X, y, X_target=target)
print(time.perf_counter() - started)
"""


def verdicts(folder: Path) -> Times:
    """From CWRU's arrays to verdicts."""
    recordings = excerpts.cwru_drive_end()

    def envelopes() -> None:
        for recording in recordings:
            band = butter(4, (2000, 5000), "bandpass", fs=recording.fs, output="sos")
            fft.rfft(np.abs(hilbert(sosfiltfilt(band, recording.signal))))

    def unfitted() -> None:
        skfd.diagnose(None, recordings)

    rule, plain, fitted, as_shipped = best_times(
        lambda: list(map(peers.peak_rule, recordings)), envelopes,
        partial(blind.verdicts, recordings), unfitted,
    )  # fmt: skip
    return {
        (f"{len(recordings)} verdicts, {work}", peer): (theirs, ours)
        for work, ours in {"fit included": fitted, "unfitted": as_shipped}.items()
        for peer, theirs in {"peak rule": rule, "sosfiltfilt, hilbert and rfft": plain}.items()
    }


def cold_start(folder: Path) -> Times:
    """One short file, by a new process."""
    (recording,) = simulate_recordings(labels="normal", n_recordings=1, rpm=1480, random_state=0)
    np.savetxt(folder / "short.csv", recording.signal)
    command = ["-m", "skfd", "diagnose", "short.csv", "--fs=12000", "--rpm=1480", "--no-cache"]
    run = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
    theirs, ours = best_times(
        partial(run, [sys.executable, "-c", "import torch, sklearn.base"]),
        partial(run, [sys.executable, *command]),
    )
    return {("skfd diagnose, from a cold start", "import torch, sklearn.base"): (theirs, ours)}


def monitoring(folder: Path) -> Times:
    """The IMS life, from its arrays."""
    life = excerpts.ims_life()

    def plain() -> None:
        for recording in life:
            welch(recording.signal, recording.fs)
            np.abs(hilbert(recording.signal))

    def ours() -> None:
        skfd.Monitor().fit(life[: len(life) // 5]).assess(life[len(life) // 5 :])

    theirs, own = best_times(plain, ours)
    return {("Monitor on the IMS life", "welch and hilbert"): (theirs, own)}


def reading(folder: Path) -> Times:
    """A time column and three channels."""
    samples = np.random.default_rng(0).normal(size=(2_450_000, 3)).round(6)
    table = pd.DataFrame(samples, pd.Index(np.arange(len(samples)) / 25_600, name="time"), [*"xyz"])
    table.to_csv(path := folder / "large.csv")
    theirs, ours = best_times(
        partial(pd.read_csv, path), partial(skfd.read_recording, path), repeats=5
    )
    return {("Read a CSV file of 100 MB", "pandas.read_csv"): (theirs, ours)}


def _release(commit: str, folder: Path) -> Path:
    """Unpack an earlier commit. A process that runs in the returned folder imports that skfd."""
    with open(folder / f"{commit}.tar", "wb") as archive:
        subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=archive, check=True)
    with tarfile.open(folder / f"{commit}.tar") as release:
        release.extractall(folder / commit, filter="data")
    return folder / commit


def route(folder: Path) -> Times:
    """Forty machines with twelve files of 2 s at 25.6 kHz. Every fourth ends with a fault."""
    rows = []
    for machine in range(40):
        fault = "normal" if machine % 4 else ["inner", "outer"][machine // 4 % 2]
        year = simulate_recordings(
            labels=["normal"] * 3 + [fault], n_recordings=3, duration=2, fs=25_600,
            random_state=machine,
        )  # fmt: skip
        for month, recording in enumerate(year, 1):
            path = folder / f"machine {machine} 2026-{month:02}-01.npz"
            np.savez(path, x=recording.signal, fs=recording.fs)
            bearing = " ".join(f"{order:.4f}" for order in (recording.bearing or _BEARING).orders)
            rows.append({"path": path.name, "rpm": recording.rpm, "bearing": bearing})
    pd.DataFrame(rows).to_csv(manifest := folder / "route.csv", index=False)

    def run(at: Path, *commands: str) -> None:
        for name in commands:
            command = [sys.executable, "-m", "skfd", name, str(manifest), "--no-cache"]
            status = subprocess.run(command, cwd=at, capture_output=True).returncode
            if status not in (1, 3):
                raise RuntimeError(f"skfd {name} found no fault, and exited with {status}.")

    old = _release(_SECOND_RELEASE, folder)
    theirs, ours = best_times(
        partial(run, old, "diagnose", "monitor"), partial(run, ROOT, "monitor")
    )
    return {("skfd monitor, 480 files", "diagnose and monitor of skfd 0.2.0"): (theirs, ours)}


def search(folder: Path) -> Times:
    """Twelve candidates and three folds, on 750 windows of each machine."""
    old = _release(_FIRST_RELEASE, folder)
    settings: dict[str, Any] = {"n_recordings": 25, "bearing": _BEARING}
    machines = [simulate_recordings(random_state=seed, **settings) for seed in (0, 1)]
    plain = [[(r.signal, r.rpm, r.label) for r in machine] for machine in machines]
    (folder / "machines.pkl").write_bytes(pickle.dumps(plain))
    command = [sys.executable, "-c", _SEARCH, str(folder / "machines.pkl")]
    theirs, ours = (float(subprocess.check_output(command, cwd=at)) for at in (old, ROOT))
    return {("A search of 12 candidates and 3 folds", "skfd 0.1.0"): (theirs, ours)}


JOBS: tuple[Callable[[Path], Times], ...] = (
    verdicts,
    cold_start,
    monitoring,
    route,
    reading,
    search,
)


def suite_j() -> None:
    """Print suite J. Its training rows are those of suite F."""
    with tempfile.TemporaryDirectory() as folder:
        show_ratios("Suite J", {k: v for job in JOBS for k, v in job(Path(folder)).items()})
