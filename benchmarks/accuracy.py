"""Suites A to D, the diagnoser's ablation, and the quality of its verdicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import machines, peers
from benchmarks.machines import CLASSES, DURATION, MACHINES, MIXES, RATE
from benchmarks.report import Rows, false_alarms, pivot, run_all, scores, show
from skfd import (
    BearingDiagnoser,
    EnvelopeTransformer,
    STFTTransformer,
    WDAClassifier,
    diagnose,
    make_pipeline,
    make_windows,
    split_recordings,
)

FOUR_CLASSES = (*CLASSES, "ball")
SOURCE_ONLY, DIAGNOSER = "diagnoser, source only", "BearingDiagnoser()"
ADAPT_LATER = "WDA, source only, then adapt()"
SIMULATION_ONLY = "diagnoser, no source"

fit_windows = cache(machines.fit_windows)


def _wda(seed: int, **settings: Any) -> Any:
    return make_pipeline(
        EnvelopeTransformer(), WDAClassifier(random_state=seed, verbose=0, **settings)
    )


def _diagnoser_with(seed: int, **settings: Any) -> BearingDiagnoser:
    return BearingDiagnoser(random_state=seed, verbose=0, **settings)


# An alignment weight of 0 is the source-only model: the target's signals are never read.
MODELS: dict[str, Callable[[int], Any]] = {
    "WDA, source only": partial(_wda, alignment_weight=0),
    'WDAClassifier(target_proportions="source")': partial(_wda, target_proportions="source"),
    "WDAClassifier()": _wda,
    ADAPT_LATER: _wda,
    SOURCE_ONLY: partial(_diagnoser_with, alignment_weight=0),
    DIAGNOSER: _diagnoser_with,
    SIMULATION_ONLY: _diagnoser_with,
}


def transfer(
    target: str,
    seed: int,
    mix: str = "balanced",
    condition: str = "clean",
    *,
    models: dict[str, Callable[[int], Any]] = MODELS,
    sources: Sequence[str] = MACHINES,
    classes: tuple[str, ...] = CLASSES,
) -> Rows:
    """Score the models on one target, from every other machine."""
    counts = (*MIXES[mix], 250)[: len(classes)]
    X_target, _ = machines.fit_windows(
        target, counts, classes=classes, condition=condition, seed=seed
    )
    X_test, y_test = machines.held_out_windows(
        target, classes=classes, condition=condition, seed=seed
    )
    others = [source for source in sources if not source.startswith(target)]
    rows = []
    for name, make in models.items():
        for source in [None] if name == SIMULATION_ONLY else others:
            X, y = (
                fit_windows(source, (250,) * len(classes), classes=classes)
                if source
                else (None, None)
            )
            if name == ADAPT_LATER:
                model = make(seed).fit(X, y).adapt(X_target)
            else:
                model = make(seed).fit(X, y, X_target=X_target)
            predicted = model.predict(X_test)
            task = {"pair": f"{source} → {target}", "mix": mix, "condition": condition}
            rows.append(task | {"model": name, "seed": seed} | scores(y_test, predicted))
    return rows


def classical_rule(target: str, seed: int, condition: str = "clean") -> Rows:
    """Score the comb rule, which learns nothing, at a low and a high threshold."""
    X, y = machines.held_out_windows(target, condition=condition, seed=seed)
    combs = peers.comb_scores(X)
    task = {"pair": target, "mix": "balanced", "condition": condition, "seed": seed}
    return [
        task
        | {"model": f"comb rule, threshold {limit:g}"}
        | scores(y, peers.comb_rule(combs, limit))
        for limit in (2.75, 3.75)
    ]


def _summary(rows: pd.DataFrame, columns: str) -> pd.DataFrame:
    table = pivot(rows, "model", columns)
    by_pair = rows.groupby(["model", columns, "pair"])["accuracy"].mean()
    table["worst pair"] = by_pair.groupby("model").min()
    table["worst false alarms"] = (
        rows.groupby(["model", columns]).apply(false_alarms).groupby("model").max()
    )
    return table


def suite_a(seeds: range) -> None:
    """Print suite A: another machine, with a balanced target."""
    rows = pd.concat([run_all(job, MACHINES, seeds) for job in (classical_rule, transfer)])
    show("Suite A", _summary(rows, "mix"))


def suite_b(seeds: range) -> None:
    """Print suite B: another machine, which is mostly or wholly healthy."""
    show("Suite B", _summary(run_all(transfer, MACHINES, seeds, list(MIXES)[1:]), "mix"))


def suite_c(seeds: range) -> None:
    """Print suite C: field conditions."""
    job = partial(transfer, models={name: MODELS[name] for name in (SOURCE_ONLY, DIAGNOSER)})
    conditions = ["weak faults", "wrong speed"]
    parts = [
        run_all(classical_rule, MACHINES, seeds, conditions),
        run_all(job, MACHINES, seeds, ["balanced"], conditions),
        run_all(partial(job, sources=["cwru_all"]), MACHINES[1:], seeds).assign(
            condition="with 197 and 200"
        ),
        run_all(
            partial(job, sources=["cwru_all", "uestc"], classes=FOUR_CLASSES),
            ["cwru", "uestc"],
            seeds,
        ).assign(condition="four classes"),
    ]
    rows = pd.concat(parts)
    show("Suite C", pivot(rows, "model", "condition"))
    show(
        "Suite C, false alarms",
        rows.groupby(["model", "condition"], sort=False).apply(false_alarms).unstack(sort=False),
    )


def _operating_point(task: str, seed: int) -> Rows:
    source, target = (split_recordings(side) for side in machines.operating_points()[task])
    (X, y), (X_target, _) = (
        make_windows(side[0], duration=DURATION, hop=0.05, fs=RATE) for side in (source, target)
    )
    X_test, y_test = make_windows(target[1], duration=DURATION, hop=0.1, fs=RATE)
    rows = []
    for name, given in {"source only": None, "WDAClassifier()": X_target}.items():
        model = make_pipeline(STFTTransformer(), WDAClassifier(random_state=seed, verbose=0))
        predicted = model.fit(X, y, X_target=given).predict(X_test)
        rows.append({"task": task, "model": name, "seed": seed} | scores(y_test, predicted))
    return rows


def suite_d(seeds: range) -> None:
    """Print suite D: another speed or load."""
    rows = run_all(_operating_point, machines.operating_points(), seeds)
    show("Suite D", pivot(pd.concat([rows, rows.assign(task="mean")]), "task", "model"))


def _with_labels(target: str, seed: int, case: tuple[str, str]) -> Rows:
    X, y = fit_windows(MACHINES[MACHINES.index(target) - 1])
    X_target, truth = machines.fit_windows(target, MIXES[case[0]], condition=case[1], seed=seed)
    X_test, y_test = machines.held_out_windows(target, condition=case[1], seed=seed)
    task = {"pair": target, "case": case[0] if case[1] == "clean" else case[1], "seed": seed}
    rows = []
    for count in 0, 1, 3:
        chosen = machines.choose_labelled(truth, count, np.random.default_rng(seed))
        labels = np.full(len(truth), None)
        labels[chosen] = truth[chosen]
        predicted = _diagnoser_with(seed).fit(X, y, X_target, labels).predict(X_test)
        rows.append(task | {"model": f"{count} per class"} | scores(y_test, predicted))
    return rows


def target_labels(seeds: range) -> None:
    """Print the diagnoser with and without a few target labels, on four of the pairs."""
    cases = [("balanced", "clean"), ("healthy only", "clean"), ("balanced", "weak faults")]
    show("Target labels", _summary(run_all(_with_labels, MACHINES, seeds, cases), "case"))


class _Ablated(BearingDiagnoser):
    """The diagnoser with one internal ingredient replaced during ``fit`` and ``predict``."""

    replacement: tuple[Any, ...]

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        with patch(*self.replacement):
            return super().fit(*args, **kwargs)

    def predict(self, X: Any) -> Any:
        with patch(*self.replacement):
            return super().predict(X)


def _without(name: str, replacement: Any, seed: int) -> BearingDiagnoser:
    model = _Ablated(random_state=seed, verbose=0)
    model.replacement = name, replacement
    return model


def _ablate(target: str, seed: int, case: tuple[str, str]) -> Rows:
    models: dict[str, Callable[[int], Any]] = {
        DIAGNOSER: _diagnoser_with,
        "without the simulated rows": partial(_diagnoser_with, n_simulated=0),
        "without adaptation": MODELS[SOURCE_ONLY],
        SIMULATION_ONLY: _diagnoser_with,
        "without pooling by recording": partial(
            _without,
            "skfd.adaptation._class_mix._with_consensus",
            lambda logits, _: (logits.argmax(axis=1), np.ones(len(logits), bool)),
        ),
        "without the healthy prior": partial(
            _without, "skfd.diagnosis._training_set._HEALTHY_ODDS", 1.0
        ),
    }
    source = [MACHINES[MACHINES.index(target) - 1]]
    rows = transfer(target, seed, *case, models=models, sources=source)
    return [row | {"case": case[0] if case[1] == "clean" else case[1]} for row in rows]


def ablation(seeds: range) -> None:
    """Print what each of the diagnoser's ingredients is worth, on four of the pairs."""
    cases = [("healthy only", "clean"), ("balanced", "weak faults"), ("balanced", "wrong speed")]
    show("Ablation", _summary(run_all(_ablate, MACHINES, seeds, cases), "case"))


def _verdicts(target: str, seed: int, condition: str) -> Rows:
    X_target, _ = machines.fit_windows(target, condition=condition, seed=seed)
    X, y = fit_windows(MACHINES[MACHINES.index(target) - 1])
    model = _diagnoser_with(seed).fit(X, y, X_target=X_target)
    X_test, y_test = machines.held_out_windows(
        target, classes=FOUR_CLASSES, condition=condition, seed=seed
    )
    table = diagnose(model, X_test)
    truth = table["name"].map(dict(zip(X_test["name"], y_test, strict=True)))
    outcome = np.select(
        [table["uncertain"], table["fault"] == truth, table["fault"] == "normal"],
        ["uncertain", "right", "called normal"],
        "wrong fault",
    )
    learned = y_test != "ball"
    confidence = model.predict_proba(X_test[learned]).max(axis=1)
    right = model.predict(X_test[learned]) == y_test[learned]
    return [
        {"case": f"{condition}, {t}", "outcome": o} for t, o in zip(truth, outcome, strict=True)
    ] + [
        {"confidence": 100 * c, "right": 100.0 * r} for c, r in zip(confidence, right, strict=True)
    ]


def verdicts(seeds: range) -> None:
    """Print a three-class diagnoser's verdicts per recording, and its calibration per window."""
    rows = run_all(_verdicts, MACHINES, seeds, ["clean", "weak faults"])
    show("Verdicts per recording", pd.crosstab(rows["case"], rows["outcome"]))
    bins = rows.groupby(
        pd.cut(rows["confidence"], [0, 60, 80, 90, 95, 100]).rename("probability (%)")
    )
    table = bins[["confidence", "right"]].mean().assign(windows=bins.size())
    error = np.average(
        (table["confidence"] - table["right"]).abs().fillna(0), weights=table["windows"]
    )
    show(f"Calibration (expected error {error:.1f} points)", table)
