"""The time of every public feature, at one row, the usual size and ten times that."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from sklearn.svm import SVC

import skfd
from benchmarks import files
from benchmarks.report import show, show_milliseconds
from benchmarks.speed import Work, best_times
from skfd.datasets import simulate_recordings

USUAL = 600  # windows of 0.5 s at 12 kHz
QUIET: dict[str, Any] = {"random_state": 0, "verbose": 0}


def _windows(count: int, seed: int) -> tuple[Any, Any]:
    recordings = simulate_recordings(n_recordings=max(1, count // 30), random_state=seed)
    X, y = skfd.make_windows(recordings, duration=0.5)
    return X[:count], y[:count]


def _applying(count: int, fitted: dict[str, Any]) -> dict[str, Work]:
    """Return the jobs that use a fitted model, or none."""
    X, _ = _windows(count, 3)
    recording = skfd.Recording(X["signal"].ravel(), 12_000)
    features = skfd.EnvelopeTransformer().fit_transform(X)
    jobs: dict[str, Work] = {
        "make_windows": partial(skfd.make_windows, recording, duration=0.5),
        "make_windows, resampling": partial(skfd.make_windows, recording, duration=0.5, fs=8000),
    }
    for kind in (
        skfd.EnvelopeTransformer,
        skfd.STFTTransformer,
        skfd.WPDTransformer,
        skfd.WaveletFeatures,
    ):
        jobs[f"{kind.__name__}.transform"] = partial(kind().fit(X).transform, X)
    return jobs | {
        "WDAClassifier.predict": partial(fitted["pipeline"][-1].predict, features),
        "Pipeline.predict": partial(fitted["pipeline"].predict, X),
        "GridSearchCV.predict": partial(fitted["search"].predict, X),
        "BearingDiagnoser.predict": partial(fitted["diagnoser"].predict, X),
        "diagnose": partial(skfd.diagnose, fitted["diagnoser"], X),
        "diagnose, unfitted": partial(skfd.diagnose, None, X),
        "Monitor.assess": partial(fitted["monitor"].assess, X),
        "Monitor.indicators": partial(fitted["monitor"].indicators, X),
    }


def _fitting(count: int) -> dict[str, Work]:
    (X, y), (target, labels) = _windows(count, 1), _windows(count, 2)
    F, F_target = map(skfd.EnvelopeTransformer().fit_transform, (X, target))
    few = F_target[:: count // 9], labels[:: count // 9]
    pipeline = skfd.make_pipeline(skfd.EnvelopeTransformer(), skfd.WDAClassifier(**QUIET))
    diagnoser = skfd.BearingDiagnoser(**QUIET)
    grid = {"wdaclassifier__alignment_weight": [1, 2, 4, 8]}
    methods = (
        skfd.WDAClassifier,
        skfd.DDCClassifier,
        skfd.CORALClassifier,
        skfd.DANNClassifier,
        skfd.DCTLNClassifier,
    )
    return {f"{m.__name__}.fit": partial(m(**QUIET).fit, F, y, F_target) for m in methods} | {
        "MOTLClassifier.fit": partial(skfd.MOTLClassifier(**QUIET).fit, F, y, *few),
        "InstanceWeighter.fit": partial(skfd.InstanceWeighter().fit, F, y, *few),
        "InstanceWeightedClassifier(SVC).fit": partial(
            skfd.InstanceWeightedClassifier(SVC()).fit, F, y, *few
        ),
        "Pipeline.fit": partial(pipeline.fit, X, y, target),
        "GridSearchCV.fit, 4 candidates": partial(
            skfd.GridSearchCV(pipeline, grid).fit, X, y, target
        ),
        "the same, n_jobs=2": partial(
            skfd.GridSearchCV(pipeline, grid, n_jobs=2).fit, X, y, target
        ),
        "BearingDiagnoser.fit": partial(diagnoser.fit, X, y, target),
        "BearingDiagnoser.adapt": partial(diagnoser.adapt, target),
        "Monitor.fit": partial(skfd.Monitor().fit, X),
    }


def _private_peak(work: Callable[[], Any]) -> float:
    """Return the most memory, in GB, that this process holds apart from mapped files."""
    done, peak = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.02):
            memory = psutil.Process().memory_info()
            peak[0] = max(peak[0], memory.rss - getattr(memory, "shared", 0))

    threading.Thread(target=watch, daemon=True).start()
    work()
    done.set()
    return peak[0] / 1e9


def memory_mapped(folder: str) -> None:
    """Fit and predict on 4 GB of memory-mapped images, and print the peak private memory."""
    shape = (44_000, 1, 255, 90)
    X = np.lib.format.open_memmap(Path(folder) / "X.npy", "w+", np.float32, shape)
    y = np.arange(len(X)) % 2
    block = np.random.default_rng(0).standard_normal((1000, *shape[1:]), dtype=np.float32)
    block[1::2, :, :50] += 1
    for start in range(0, len(X), len(block)):
        X[start : start + len(block)] = block
    del block
    model = skfd.WDAClassifier(max_epochs=2, **QUIET)
    print(f"{_private_peak(lambda: model.fit(X, y, X_target=X).predict(X)):.2f} GB")


def _in_new_process(code: str) -> str:
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout.strip()


def table() -> None:
    """Print the width table, in milliseconds."""
    (X, y), (target, _) = _windows(USUAL, 1), _windows(USUAL, 2)
    pipeline = skfd.make_pipeline(skfd.EnvelopeTransformer(), skfd.WDAClassifier(**QUIET))
    fitted = {
        "pipeline": pipeline.fit(X, y, target),
        "search": skfd.GridSearchCV(pipeline, {"wdaclassifier__max_epochs": [2, 3]}, n_jobs=2).fit(
            X, y, target
        ),
        "diagnoser": skfd.BearingDiagnoser(**QUIET).fit(X, y, target),
        "monitor": skfd.Monitor().fit(X[y == "normal"]),
    }
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in 1, USUAL, 10 * USUAL:
            jobs = _applying(count, fitted)
            times = dict(
                zip(jobs, best_times(*jobs.values(), repeats=30 if count == 1 else 2), strict=True)
            )
            if count > 1:
                jobs = _fitting(count)
                times |= dict(zip(jobs, best_times(*jobs.values(), repeats=1), strict=True))
            columns[count] = times
        show_milliseconds("Width, by number of windows", columns)
        files.table(Path(folder))

        hour = simulate_recordings(labels="outer", n_recordings=60, duration=60, random_state=4)
        model, path = fitted["diagnoser"], Path(folder) / "model.skfd"
        seconds = best_times(
            lambda: skfd.diagnose(model, skfd.make_windows(hour, duration=0.5)[0]),
            partial(skfd.save, model, path),
            partial(skfd.load, path),
            repeats=2,
        )
        others = dict(
            zip(
                ["an hour of signal to verdicts", "save", "load"],
                (f"{t:.2f} s" for t in seconds),
                strict=True,
            )
        )
        others["import skfd"] = _in_new_process(
            "from timeit import timeit; print(f'{timeit(\"import skfd\", number=1):.3f} s')"
        )
        others["private memory, 4 GB memory map"] = _in_new_process(
            f"from benchmarks.width import memory_mapped; memory_mapped({folder!r})"
        )
    show("Single figures", pd.Series(others, name="result").rename_axis("what").to_frame())
