"""Suite E: nine target labels, with a clean and a polluted source."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks import machines
from benchmarks.machines import CLASSES, DURATION, RATE, Windows
from benchmarks.report import Rows, pivot, run_all, scores, show
from skfd import (
    EnvelopeTransformer,
    InstanceWeightedClassifier,
    MOTLClassifier,
    make_windows,
    split_recordings,
)
from skfd.datasets import fetch_hit_sm

RIGS = [("mfs", "self_built"), ("self_built", "mfs")]
SIZES = (2, 5, 8)
POLLUTIONS = ("clean", "30% of labels wrong", "a third from uestc, labels rotated")


def _features(windows: Windows) -> Windows:
    return EnvelopeTransformer().fit_transform(windows[0]), windows[1]


@cache
def _source(machine: str) -> Windows:
    return _features(machines.fit_windows(machine))


@cache
def _target(rig: str, size: int) -> tuple[Windows, Windows]:
    """Return the windows that may be labelled, and the test windows."""
    pool = split_recordings(fetch_hit_sm(rig=rig, rpm=900, size=size))[0]
    others = [other for other in SIZES if other != size]
    test = split_recordings(fetch_hit_sm(rig=rig, rpm=[600, 1200], size=others))[1]
    return (
        _features(make_windows(pool, duration=DURATION, fs=RATE)),
        _features(make_windows(test, duration=DURATION, hop=0.1, fs=RATE)),
    )


def pollute(
    machine: str, pollution: str, rng: np.random.Generator
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Return the source's features and labels, and which rows are bad."""
    X, y = (array.copy() for array in _source(machine))
    share = dict(zip(POLLUTIONS, (0, 0.3, 1 / 3), strict=True))[pollution]
    bad = rng.permutation(len(y)) < round(share * len(y))
    steps = rng.integers(1, 3, bad.sum())
    if pollution == POLLUTIONS[2]:
        foreign = rng.permutation(len(y))[: bad.sum()]
        X[bad], y[bad] = (array[foreign] for array in _source("uestc"))
        steps[:] = 1
    y[bad] = [CLASSES[(CLASSES.index(c) + step) % 3] for c, step in zip(y[bad], steps, strict=True)]
    return X, y, bad


def job(rigs: tuple[str, str], size: int, pollution: str, seed: int) -> Rows:
    """Fit every method on one task."""
    rng = np.random.default_rng([seed, size])
    (pool, pool_labels), (X_test, y_test) = _target(rigs[1], size)
    chosen = machines.choose_labelled(pool_labels, 3, rng)
    X_target, y_target = pool[chosen], pool_labels[chosen]
    X, y, bad = pollute(rigs[0], pollution, rng)
    X_pooled, y_pooled = np.concatenate([X, X_target]), np.concatenate([y, y_target])
    target = {"X_target": X_target, "y_target": y_target}

    def network(**settings: Any) -> MOTLClassifier:
        return MOTLClassifier(random_state=seed, verbose=0, **settings)

    forest = RandomForestClassifier(random_state=seed)
    motl = network().fit(X, y, **target)
    models: dict[str, Any] = {
        "source only": network().fit(X, y),
        "target only": network().fit(X_target, y_target),
        "pooled": network().fit(X_pooled, y_pooled),
        "fine-tuned": network(weighter="uniform", finetune="target").fit(X, y, **target),
        "MOTL": motl,
        "pooled forest": InstanceWeightedClassifier(forest).fit(X_pooled, y_pooled),
        "weighted forest": InstanceWeightedClassifier(forest).fit(X, y, **target),
    }
    auc = roc_auc_score(~bad, motl.source_weights_) if bad.any() else np.nan
    task = {"source": pollution, "seed": seed, "auc": auc}
    return [task | {"model": n} | scores(y_test, m.predict(X_test)) for n, m in models.items()]


def suite_e(seeds: range) -> None:
    """Print suite E."""
    rows = run_all(job, RIGS, SIZES, POLLUTIONS, seeds)
    table = pivot(rows, "source", "model")
    table["AUC of the weights"] = rows.groupby("source")["auc"].mean().dropna().map("{:.3f}".format)
    show("Suite E", table)
