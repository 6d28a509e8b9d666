"""Suite H: transfer that helps and never hurts, on tables and on spectrograms."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.svm import SVC

from benchmarks import machines, paper_tables, tables
from benchmarks.few_labels import RIGS
from benchmarks.machines import DURATION, RATE
from benchmarks.report import Rows, pivot, run_all, scores, show
from skfd import (
    GridSearchCV,
    MOTLClassifier,
    STFTTransformer,
    WDAClassifier,
    make_pipeline,
    make_windows,
    split_recordings,
)

UNADAPTED, ADAPTED = "WDAClassifier(), no target", "WDAClassifier()"
PICK, BEST = "search: its pick", "search: best candidate"
# The first is the source-only model. The last cannot learn.
CANDIDATES = [
    {"alignment_weight": [0]},
    {"target_proportions": ["estimate", "source"]},
    {"lr": [1e-6]},
]


def _search(seed: int, X: Any, y: Any, X_target: Any, X_test: Any, y_test: Any) -> dict[str, Any]:
    """Return the predictions of the source-only and default models, and of a search over them."""
    model = WDAClassifier(random_state=seed, verbose=0)
    search = GridSearchCV(model, CANDIDATES, refit=False).fit(X, y, X_target=X_target)
    predictions = [
        WDAClassifier(random_state=seed, verbose=0, **settings).fit(X, y, X_target).predict(X_test)
        for settings in search.cv_results_["params"]
    ]
    best = max(predictions, key=lambda predicted: scores(y_test, predicted)["accuracy"])
    return {
        UNADAPTED: predictions[0],
        ADAPTED: predictions[1],
        PICK: predictions[search.best_index_],
        BEST: best,
    }


def _table(case: tuple[str, str], seed: int) -> Rows:
    X, y, target, truth = tables.make_task(*case, seed)
    skada = tables.import_skada()
    predictions = {"SVC(), no adaptation": SVC().fit(X, y).predict(target)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in "CORAL", "LinearOTMapping":
            peer = make_pipeline(getattr(skada, name)(SVC())).fit(X, y, X_target=target)
            predictions[f"skada {name}(SVC())"] = peer.predict(target)
    predictions |= _search(seed, X, y, target, target, truth)
    task = {"task": case[0], "mix": case[1], "seed": seed}
    return [task | {"model": name} | scores(truth, p) for name, p in predictions.items()]


@cache
def _spectrograms(task: str) -> list[tuple[Any, Any]]:
    """Return one of suite D's tasks as images: the source, the target and the test."""
    source, target = (split_recordings(side) for side in machines.operating_points()[task])
    parts = [(source[0], 0.05), (target[0], 0.05), (target[1], 0.1)]
    windows = [make_windows(part, duration=DURATION, hop=hop, fs=RATE) for part, hop in parts]
    return [
        (
            STFTTransformer().fit_transform(X),
            np.where(np.char.startswith(y.astype(str), "N"), "normal", y),
        )
        for X, y in windows
    ]


def _mostly_healthy(task: str, n_faulty: int, seed: int) -> Rows:
    (X, y), (target, truth), (X_test, y_test) = _spectrograms(task)
    few = machines.choose_labelled(truth, n_faulty, np.random.default_rng(seed))
    target = target[np.union1d(few, np.flatnonzero(truth == "normal"))]
    svm = SVC().fit(X.mean(axis=3)[:, 0], y).predict(X_test.mean(axis=3)[:, 0])
    predictions = {"SVC() on the mean spectrum, no adaptation": svm} | _search(
        seed, X, y, target, X_test, y_test
    )
    case = {"task": task, "mix": "five of each fault" if n_faulty else "healthy only", "seed": seed}
    return [
        case
        | {"model": name, "missed": 100 * np.mean(p[y_test != "normal"] == "normal")}
        | scores(y_test, p)
        for name, p in predictions.items()
    ]


def _few_labels(rigs: tuple[str, str], seed: int) -> Rows:
    (X, y), (pool, labels), (X_test, y_test) = paper_tables.seven_classes(rigs, "STFT")
    rows = machines.choose_labelled(labels, 3, np.random.default_rng(seed))
    others = [replace(r, label=None) for r in machines.load(rigs[1]) if r.rpm != 900]
    windows, _ = make_windows(split_recordings(others)[0], duration=DURATION, hop=0.1, fs=RATE)
    everything = np.r_[pool, STFTTransformer().fit_transform(windows)]
    partial = np.full(len(everything), None)
    partial[rows] = labels[rows]
    order = np.random.default_rng(seed).permutation(len(everything))
    data = {
        "source only": (X, y),
        "target only": (pool[rows], labels[rows]),
        "pooled": (np.r_[X, pool[rows]], np.r_[y, labels[rows]]),
        "MOTLClassifier()": (X, y, pool[rows], labels[rows]),
        "MOTLClassifier(), with the unlabelled windows": (X, y, everything[order], partial[order]),
    }
    task = {"target": rigs[1], "seed": seed}
    return [
        task
        | {"model": name}
        | scores(y_test, MOTLClassifier(random_state=seed, verbose=0).fit(*given).predict(X_test))
        for name, given in data.items()
    ]


def _with_worst(rows: pd.DataFrame, column: str, sign: int, title: str) -> pd.DataFrame:
    """Tabulate by mix, with the worst change from the unadapted network on any task and mix."""
    table = pivot(rows, "model", "mix")
    means = rows.pivot_table(column, ["task", "mix"], "model")
    table[title] = (sign * means.sub(means[UNADAPTED], axis=0)).max().abs()
    return table


def suite_h(seeds: range) -> None:
    """Print suite H."""
    rows = run_all(_table, tables.CASES, seeds)
    show("Suite H, tables", _with_worst(rows, "accuracy", -1, "worst loss to no target"))
    by_task = rows[rows["model"].isin([UNADAPTED, ADAPTED])].pivot_table(
        "accuracy", "task", ["mix", "model"], sort=False
    )
    cells = {
        mix: by_task[mix]
        .dropna()
        .apply(lambda row: f"{row[UNADAPTED]:.0f} → {row[ADAPTED]:.0f}", axis=1)
        for mix in tables.MIXES
    }
    show(
        "Suite H, tables: without a target, and with it",
        pd.DataFrame(cells).reindex(tables.TASKS).rename_axis("task"),
    )

    tasks = [task for task in machines.operating_points() if task.startswith(("mfs", "self_built"))]
    rows = run_all(_mostly_healthy, tasks, [0, 5], seeds)
    show("Suite H, spectrograms", _with_worst(rows, "missed", 1, "worst rise in missed faults"))
    rows = run_all(_few_labels, RIGS, seeds)
    show(
        "Suite H, three labels per class",
        pivot(pd.concat([rows, rows.assign(target="mean")]), "model", "target"),
    )
    show("Suite H, the WDA paper's front end", paper_tables.front_end_table(seeds))
