"""How well label-free scores pick from a grid, on the tasks of suites A and B."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks import machines
from benchmarks.machines import MIXES, PAIRS
from benchmarks.report import Rows, pivot, run_all, scores, show
from skfd import EnvelopeTransformer, WDAClassifier
from skfd.model_selection import cluster_agreement, recording_agreement

# The first is the source-only model. Several of the others are bad on purpose.
CANDIDATES: list[dict[str, Any]] = [
    {"alignment_weight": 0},
    *(
        {"alignment_weight": weight, "target_proportions": mix}
        for weight in (0.5, 4, 128)
        for mix in ("estimate", "source")
    ),
    {"target_proportions": {"normal": 0.1, "inner": 0.8, "outer": 0.1}},
    {"target_proportions": {"normal": 1}},
    {"lr": 1e-6},
    {"lr": 0.3},
    {"width": 1},
]


def neighbourhood_density(proba: Any) -> float:
    """Return the entropy of each row's similarities to the others (Saito et al., 2021)."""
    similarity = normalize(proba) @ normalize(proba).T
    np.fill_diagonal(similarity, -np.inf)
    return float(entropy(softmax(similarity / 0.05, axis=1), axis=1).mean())


def _job(pair: tuple[str, str], mix: str, seed: int) -> Rows:
    source, y = machines.fit_windows(pair[0])
    target, _ = machines.fit_windows(pair[1], MIXES[mix], seed=seed)
    held_out, y_held_out = machines.held_out_windows(pair[0])
    test, y_test = machines.held_out_windows(pair[1])
    X, X_target, X_held_out, X_test = map(
        EnvelopeTransformer().fit_transform, (source, target, held_out, test)
    )
    both = np.concatenate([X, X_target]).reshape(len(X) + len(X_target), -1)
    domains = LogisticRegression(max_iter=300).fit(both, np.arange(len(both)) >= len(X))
    importance = np.exp(domains.decision_function(X_held_out.reshape(len(X_held_out), -1)))

    accuracies, measures = [], []
    for settings in CANDIDATES:
        model = WDAClassifier(max_epochs=10, random_state=seed, verbose=0, **settings)
        proba = model.fit(X, y, X_target=X_target).predict_proba(X_target)
        right = model.predict(X_held_out) == y_held_out
        sureness = -entropy(proba, axis=1).mean()
        accuracies.append(scores(y_test, model.predict(X_test))["accuracy"])
        measures.append(
            {
                "held-out source accuracy": right.mean(),
                "importance-weighted source accuracy": np.average(right, weights=importance),
                "entropy": sureness,
                "information maximisation": sureness + entropy(proba.mean(axis=0)),
                "soft neighbourhood density": neighbourhood_density(proba),
                "recording_agreement": recording_agreement(
                    model, X, y, X_target, groups=target["recording"]
                ),
                "cluster_agreement": cluster_agreement(model, X, y, X_target),
            }
        )
    # Candidates that tie are equally likely to be picked, so their accuracies are averaged.
    table, accuracy = pd.DataFrame(measures), np.array(accuracies)
    picks = {
        "best candidate": accuracy.max(),
        "source only": accuracy[0],
        "random": accuracy.mean(),
    }
    picks |= {str(name): accuracy[column == column.max()].mean() for name, column in table.items()}
    task = {"mix": mix, "seed": seed}
    return [task | {"pick": n, "accuracy": a, "loss": accuracy[0] - a} for n, a in picks.items()]


def label_free_scores(seeds: range) -> None:
    """Print the accuracy of each score's pick."""
    rows = run_all(_job, PAIRS, MIXES, seeds)
    table = pivot(pd.concat([rows, rows.assign(mix="mean")]), "pick", "mix")
    table["worst loss to source only"] = rows.groupby("pick")["loss"].max()
    show("Label-free scores", table)
