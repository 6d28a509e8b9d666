"""The width table's part on files: each format's reader, the routes and the command."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import nptdms
import numpy as np
import pandas as pd
import pyuff
import soundfile
from scipy.io import savemat

import skfd
from benchmarks.report import show_milliseconds
from benchmarks.speed import Work, best_times
from skfd.datasets import simulate_recordings

FS, RPM = 12_000, 1480
_FILES_PER_MACHINE = 12


def _table(x: Any) -> pd.DataFrame:
    return pd.DataFrame({"x": x}, pd.Index(np.arange(len(x)) / FS, name="time"))


def _with_tachometer(path: Path, x: Any) -> None:
    table = _table(x)
    table.assign(tach=5 * (table.index * RPM / 60 % 1 < 0.2)).to_csv(path)


def _tdms(path: Path, x: Any) -> None:
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject("run", "x", x, {"wf_increment": 1 / FS})])


def _uff(path: Path, x: Any) -> None:
    nodes = {"rsp_node": 1, "rsp_dir": 1, "ref_node": 1, "ref_dir": 1}
    kinds = {"func_type": 1, "abscissa_spec_data_type": 17, "orddenom_spec_data_type": 0}
    times = np.arange(len(x)) / FS
    waveform = pyuff.prepare_58(binary=1, data=x, x=times, abscissa_spacing=1, **nodes, **kinds)
    pyuff.UFF(str(path)).write_sets(waveform, mode="add")


def _lvm(path: Path, x: Any) -> None:
    header = f"X_Columns\tNo\n\t\nChannels\t1\t\nDelta_X\t{1 / FS:E}\t\nX_Value\tx\tComment"
    np.savetxt(path, x, "\t%.5f", header=header, comments="")


WRITERS: dict[str, Callable[[Path, Any], Any]] = {
    "csv": lambda path, x: _table(x).to_csv(path),
    "csv.gz": lambda path, x: _table(x).to_csv(path),
    "tachometer.csv": _with_tachometer,
    "xlsx": lambda path, x: _table(x).to_excel(path),
    "parquet": lambda path, x: _table(x).to_parquet(path),
    "mat": lambda path, x: savemat(path, {"x": x, "fs": FS}),
    "npz": lambda path, x: np.savez(path, x=x, fs=FS),
    "wav": lambda path, x: soundfile.write(path, x / 10, FS),
    "uff": _uff,
    "tdms": _tdms,
    "lvm": _lvm,
}


def _reading(n_samples: int, folder: Path) -> dict[str, Work]:
    x, jobs = np.random.default_rng(0).normal(size=n_samples).round(5), {}
    for kind, write in WRITERS.items():
        write(path := folder / f"{n_samples}.{kind}", x)
        pulses = 1 if write is _with_tachometer else None
        jobs[f"read_recording, {kind}"] = partial(skfd.read_recording, path, pulses_per_rev=pulses)
    return dict(jobs)


def _routes(n_files: int, folder: Path) -> dict[str, Work]:
    plant, cache = folder / f"plant{n_files}", folder / f"cache{n_files}"
    for machine in range(-(-n_files // _FILES_PER_MACHINE)):
        (plant / str(machine)).mkdir(parents=True)
        year = simulate_recordings(
            labels=["normal"] * 3 + ["outer"], n_recordings=3, rpm=RPM, random_state=machine
        )
        for month, recording in enumerate(year[:n_files], 1):
            WRITERS["wav"](plant / f"{machine}/2026-{month:02}-01.wav", recording.signal / 10)
    jobs: dict[str, Work] = {"read_recordings": partial(skfd.read_recordings, plant)}
    for call in skfd.diagnose_files, skfd.monitor_files:
        call(plant, rpm=RPM, cache=cache)
        jobs[call.__name__] = partial(call, plant, rpm=RPM, cache=False)
        jobs[f"{call.__name__}, cached"] = partial(call, plant, rpm=RPM, cache=cache)
    for words in "diagnose", "monitor", "monitor --html report.html":
        command = [sys.executable, "-m", "skfd", *words.split(), str(plant), f"--rpm={RPM}"]
        jobs[f"skfd {words}"] = partial(
            subprocess.run, [*command, "--no-cache", "--quiet"], check=False, cwd=folder
        )
    return jobs


def table(folder: Path) -> None:
    """Print the time of reading a file by its length, and of a route by its number of files."""
    parts = {"samples": (_reading, (6_000, 60_000, 600_000)), "files": (_routes, (1, 60, 600))}
    for what, (make, sizes) in parts.items():
        seconds = {}
        for size in sizes:
            jobs = make(size, folder)
            seconds[size] = dict(zip(jobs, best_times(*jobs.values(), repeats=2), strict=True))
        show_milliseconds(f"Width, by number of {what}", seconds)
