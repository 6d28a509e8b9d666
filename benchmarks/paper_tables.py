"""The two papers' comparisons, rebuilt on public machines."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from benchmarks import machines, peers
from benchmarks.few_labels import RIGS
from benchmarks.machines import CLASSES, DURATION, PAIRS, RATE, Windows
from benchmarks.report import Rows, false_alarms, pivot, run_all, scores, show
from skfd import (
    CORALClassifier,
    DANNClassifier,
    DCTLNClassifier,
    DDCClassifier,
    EnvelopeTransformer,
    MOTLClassifier,
    STFTTransformer,
    WaveletFeatures,
    WDAClassifier,
    WPDTransformer,
    make_pipeline,
    make_windows,
    presets,
    split_recordings,
)
from skfd.nn import build_network

METHODS = {
    "DDC": DDCClassifier,
    "CORAL": CORALClassifier,
    "DANN": DANNClassifier,
    "DCTLN": DCTLNClassifier,
    "WDA": WDAClassifier,
}
PAPER, OURS, HEALTHY = "paper's front end", "envelope", "envelope, healthy target"


@cache
def _paper_windows(machine: str) -> tuple[Windows, Windows]:
    """Return balanced fitting windows and test windows of 438 samples at 1 kHz."""
    first, rest = split_recordings([r for r in machines.load(machine) if r.label in CLASSES])
    X, y = make_windows(first, duration=0.438, hop=0.01, fs=1000)
    rows = machines.choose_labelled(y, 250, np.random.default_rng(0))
    return (X[rows], y[rows]), make_windows(rest, duration=0.438, hop=0.1, fs=1000)


def _skada(method: str, X: Any, y: Any, X_target: Any, X_test: Any, seed: int) -> Any:
    """Give skada our backbone, input scaling and number of steps."""
    classes, labels = np.unique(y, return_inverse=True)
    network = build_network(
        "spectrum" if X.ndim == 3 else "image", X.shape[1:], 3, width=16, depth=1, seed=seed
    )
    axes = (0, *range(2, X.ndim))
    X, X_target, X_test = (
        (A - X.mean(axes, keepdims=True)) / X.std(axes, keepdims=True)
        for A in (X, X_target, X_test)
    )
    torch.manual_seed(seed)
    net = peers.Classifier(network.backbone.train(), network.head.in_features)
    peers.fit_skada(method, net, X, labels, X_target, epochs=20, batch_size=64)
    with torch.no_grad():
        return classes[net(torch.as_tensor(X_test)).argmax(dim=1).numpy()]


def _wda_job(pair: tuple[str, str], case: str, seed: int, *, brief: bool = False) -> Rows:
    if case == PAPER:
        (source, y), ((target, _), (test, y_test)) = (
            _paper_windows(pair[0])[0],
            _paper_windows(pair[1]),
        )
        front = presets.wda_paper()[0]
    else:
        source, y = machines.fit_windows(pair[0])
        target, _ = machines.fit_windows(
            pair[1], machines.MIXES["healthy only" if case == HEALTHY else "balanced"]
        )
        test, y_test = machines.held_out_windows(pair[1])
        front = EnvelopeTransformer()
    X, X_target, X_test = map(front.fit(source).transform, (source, target, test))

    common: dict[str, Any] = {"random_state": seed, "verbose": 0}
    predictions = {
        "CNN, source only": WDAClassifier(**common).fit(X, y).predict(X_test),
        "SVM, source only": SVC()
        .fit(X.reshape(len(X), -1), y)
        .predict(X_test.reshape(len(X_test), -1)),
    }
    if case == PAPER:
        common["target_proportions"] = "source"
    if case == PAPER and not brief:
        raw = make_pipeline(
            FunctionTransformer(_standard_signals), DCTLNClassifier("waveform", **common)
        )
        predictions["DCTLN on raw signals"] = raw.fit(source, y, X_target=target).predict(test)
        paper = presets.wda_paper(max_epochs=8, **common)[-1]
        predictions["wda_paper(), 8 epochs"] = paper.fit(X, y, X_target=X_target).predict(X_test)
    for name, method in [("WDA", WDAClassifier)] if brief else METHODS.items():
        predictions[name] = method(**common).fit(X, y, X_target=X_target).predict(X_test)
    for name in ["DeepJDOT"] if brief else ["DeepJDOT", "DeepCoral"]:
        predictions[f"skada {name}"] = _skada(name, X, y, X_target, X_test, seed)
    return [
        {"case": case, "method": n, "seed": seed} | scores(y_test, p)
        for n, p in predictions.items()
    ]


def _standard_signals(X: Any) -> Any:
    signals = X["signal"] - X["signal"].mean(axis=2, keepdims=True)
    return signals / signals.std(axis=2, keepdims=True)


def front_end_table(seeds: range) -> pd.DataFrame:
    """Return WDA and its strongest rivals on the paper's front end."""
    return pivot(run_all(partial(_wda_job, brief=True), PAIRS, [PAPER], seeds), "method", "case")


def wda_table(seeds: range) -> None:
    """Print the WDA paper's comparison, over the twelve pairs."""
    rows = run_all(_wda_job, PAIRS, [PAPER, OURS, HEALTHY], seeds)
    table = pivot(rows, "method", "case")
    table["its false alarms"] = rows[rows["case"] == HEALTHY].groupby("method").apply(false_alarms)
    show("The WDA paper's comparison", table)


FRONT_ENDS = {
    "STFT": STFTTransformer(),
    "WPD": WPDTransformer(),
    "WPD with subtraction": WPDTransformer(spectral_subtraction=True),
    "handcrafted, 100-50-25": WaveletFeatures(),
}
WEIGHTINGS = {
    "no weights": "uniform",
    "target dropout": "target_dropout",
    "KLD only": "kld",
    "MMD only": "mmd",
    "both (default)": None,
}


@cache
def seven_classes(rigs: tuple[str, str], front_end: str) -> list[Windows]:
    """Return the source, the target at 900 rpm, and the test at the target's other speeds."""
    source, target = (
        split_recordings([replace(r, label=machines.fine_label(r)) for r in machines.load(rig)])
        for rig in rigs
    )
    parts = (
        source[0],
        [r for r in target[0] if r.rpm == 900],
        [r for r in target[1] if r.rpm != 900],
    )
    windows = [make_windows(part, duration=DURATION, hop=0.1, fs=RATE) for part in parts]
    return [(FRONT_ENDS[front_end].fit_transform(X), y) for X, y in windows]


def _motl_job(rigs: tuple[str, str], case: tuple[str, int], seed: int) -> Rows:
    front_end, n_labels = case
    (X, y), (pool, pool_labels), (X_test, y_test) = seven_classes(rigs, front_end)
    rows = machines.choose_labelled(pool_labels, n_labels, np.random.default_rng(seed))
    X_target, y_target = pool[rows], pool_labels[rows]

    def network(weighter: Any = None) -> MOTLClassifier:
        module = "motl_mlp" if X.ndim == 2 else None
        return MOTLClassifier(module, weighter=weighter, random_state=seed, verbose=0)

    weightings = WEIGHTINGS if front_end == "STFT" else {"both (default)": None}
    models = {
        name: network(weighter).fit(X, y, X_target, y_target)
        for name, weighter in weightings.items()
    }
    if front_end == "STFT":
        spectrum = FunctionTransformer(lambda images: images[:, 0].mean(axis=2))
        regression = make_pipeline(spectrum, StandardScaler(), LogisticRegression(max_iter=1000))
        models["logistic regression, target only"] = regression.fit(X_target, y_target)
        paper = network().set_params(finetune="target")
        models["both, fine-tuned as in the paper"] = paper.fit(X, y, X_target, y_target)
    if n_labels == 3:
        models["target only"] = network().fit(X_target, y_target)
        models["pooled"] = network().fit(
            np.concatenate([X, X_target]), np.concatenate([y, y_target])
        )
    task = {"front end": front_end, "labels per class": n_labels, "seed": seed}
    return [task | {"model": n} | scores(y_test, m.predict(X_test)) for n, m in models.items()]


def motl_tables(seeds: range) -> None:
    """Print the MOTL paper's comparisons on the seven HIT-SM classes."""
    cases = [("STFT", n) for n in (1, 10, 25)] + [(name, 3) for name in FRONT_ENDS]
    rows: pd.DataFrame = run_all(_motl_job, RIGS, cases, seeds)
    rows = rows.sort_values("labels per class", kind="stable")
    by_front_end = rows[
        (rows["labels per class"] == 3)
        & rows["model"].isin(["target only", "pooled", "both (default)"])
    ]
    show(
        "Front ends, three labels per class",
        pivot(by_front_end.replace("both (default)", "MOTL"), "front end", "model"),
    )
    by_weighting = rows[
        (rows["front end"] == "STFT") & ~rows["model"].isin(["target only", "pooled"])
    ]
    show("Weightings, by labels per class", pivot(by_weighting, "model", "labels per class"))
