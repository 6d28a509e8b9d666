"""Data that several test modules use."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from skfd import Bearing, Recording, make_windows
from skfd.datasets import simulate_recordings

ROOT = Path(__file__).parent.parent
BEARING = Bearing.from_geometry(9, 7.94, 39.04)
QUICK = {"max_epochs": 5, "random_state": 0}


def _needs(folder):
    return pytest.mark.skipif(
        not (Path(os.environ.get("SKFD_DATA", "/nowhere")) / folder).is_dir(),
        reason=f"SKFD_DATA does not point at a folder that holds {folder}/",
    )


needs_data, needs_excerpts = _needs("hit_sm"), _needs("excerpts")


def blobs(counts=(60, 60, 60), shift=0.0, seed=0):
    """Three well-separated classes in six dimensions."""
    y = np.repeat([0, 1, 2], counts)
    X = 6 * np.eye(3, 6)[y] + np.random.default_rng(seed).normal(size=(len(y), 6)) + shift
    return X, np.array(["normal", "inner", "outer"])[y]


def simulated(seed, **settings):
    settings = {"n_recordings": 2, "duration": 3} | settings
    return make_windows(simulate_recordings(random_state=seed, **settings), duration=0.5)


def textbook(label, *, rpm=1500, bearing=BEARING, fs=12_000, seconds=2, level=1.5, seed=0, **facts):
    """A bearing signal from a model that shares no code with the package's simulator.

    The shaft harmonics nearest the fault frequencies are the strongest. ``rpm`` may be a trace.
    """
    rng = np.random.default_rng(seed)
    t = np.arange(round(seconds * fs)) / fs
    speeds = np.interp(t, np.linspace(0, t[-1], np.size(rpm)), np.ravel(rpm)) / 60
    turns = (np.cumsum(speeds) - speeds[0]) / fs
    signal = rng.normal(size=len(t))
    for order in range(1, 14):
        strong = order in (round(bearing.bpfo), round(bearing.bpfi))
        signal += (4 if strong else 1 / order) * np.sin(
            2 * np.pi * order * turns + rng.uniform(0, 7)
        )
    if label != "normal":
        rate = {"outer": bearing.bpfo, "inner": bearing.bpfi, "ball": 2 * bearing.orders[2]}[label]
        at = np.cumsum(rng.normal(1, 0.005, int(seconds * speeds.mean() * rate * 1.1))) / rate
        at = at[at < turns[-1]]
        times = np.interp(at, turns, t)
        depth, order = {"outer": (0, 0), "inner": (0.8, 1), "ball": (0.6, bearing.orders[3])}[label]
        forces = 1 + depth * np.cos(2 * np.pi * order * at)
        ringing = np.exp(-900 * t[: fs // 100]) * np.sin(2 * np.pi * 0.3 * fs * t[: fs // 100])
        impacts = fftconvolve(np.bincount((times * fs).astype(int), forces, len(t)), ringing)[
            : len(t)
        ]
        signal += level * impacts / impacts.std()
    return Recording(signal, fs, rpm, bearing, label, **({"name": f"{label}{seed}"} | facts))


def save_recording(path, recording, n_channels=1, gain=1):
    """Write a recording as text, as audio or as NumPy's, by the path's extension."""
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = gain * np.column_stack([np.roll(recording.signal, i) for i in range(n_channels)])
    if path.suffix == ".wav":
        soundfile.write(path, samples / 100, int(recording.fs), subtype="FLOAT")
    elif path.suffix == ".npz":
        np.savez(path, x=samples, fs=recording.fs)
    else:
        table = np.c_[np.arange(len(samples)) / recording.fs, samples]
        np.savetxt(path, table, "%.8f", ",", header="time" + ",x (g)" * n_channels, comments="")
