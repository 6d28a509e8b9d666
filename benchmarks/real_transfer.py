"""Suite K: transfer between the speeds, loads and sensors of real machines.

Each part is a function of one :class:`Case`, and :func:`run` prints the figures of any of them:
``run([accuracy, new_faults], range(1))``. Parts that run together share their fits.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import conditions, tables
from benchmarks.report import Rows, false_alarms, mean_and_spread, run_all, scores, show
from benchmarks.transfer import CANDIDATES
from skfd import (
    GridSearchCV,
    MOTLClassifier,
    STFTTransformer,
    WDAClassifier,
    make_pipeline,
    rows_to_label,
)
from skfd.pipeline import describe_source, takes

NO_TARGET, PEER, ADAPTED, PICK = "no target", "peer", "WDAClassifier", "search"
HEALTHY, KNOWN_HEALTHY, NEW_FAULT = "healthy target", "labelled healthy target", "new fault"
CHOSEN, RANDOM = "MOTL, chosen rows", "MOTL, random rows"
PEERS = ("CORAL", "LinearOTMapping")
_SURE = 0.9  # The protocol calls a window sure above this probability.
_NEW_FAULT_TASKS = ("1800 → 3000 rpm", "3000 → 1800 rpm")


@lru_cache(maxsize=1)
def _images(task: str, second: bool) -> tuple[dict[str, Any], list[tuple[Any, Any]]]:
    """Return what a pipeline would say of the source, and the source, target and test as images."""
    parts = conditions.windows(*conditions.tasks(second)[task][1:])
    stft = STFTTransformer().fit(parts[0][0])
    return describe_source(parts[0][0]), [(stft.transform(X), y) for X, y in parts]


class Case:
    """One task with one seed. The target is bare images in a random order."""

    def __init__(self, task: str, seed: int, second: bool = False) -> None:
        self.task, self.seed, self.second = task, seed, second
        self.facts, ((self.X, self.y), *others) = _images(task, second)
        rng = np.random.default_rng(seed)
        orders = [rng.permutation(len(y)) for _, y in others]
        (self.target, self.truth), (self.X_test, self.y_test) = (
            (X[order], y[order]) for (X, y), order in zip(others, orders, strict=True)
        )

    def fit(self, method: Any = WDAClassifier, rows: Any = slice(None), **target: Any) -> Any:
        """Fit a classifier with its default settings on these rows of the source."""
        model = method(random_state=self.seed, verbose=0)
        facts = {name: values[rows] for name, values in self.facts.items() if takes(model, name)}
        return model.fit(self.X[rows], self.y[rows], **target, **facts)

    def row(self, name: str, model: Any) -> dict[str, Any]:
        """Return a fitted model's scores on the test rows."""
        return {"model": name} | scores(self.y_test, model.predict(self.X_test))

    @cached_property
    def unadapted(self) -> Any:
        return self.fit()

    @cached_property
    def adapted(self) -> Any:
        return self.fit(X_target=self.target)


Part = Callable[[Case], Rows]


def peers(case: Case) -> Rows:
    """Score skada's two linear methods on the standardised mean spectrum."""
    skada, rows = tables.import_skada(), []
    X, target, test = (
        images.mean(axis=3).reshape(len(images), -1).astype(float)
        for images in (case.X, case.target, case.X_test)
    )
    for name in PEERS:
        model = make_pipeline(StandardScaler(), getattr(skada, name)(SVC()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            predicted = model.fit(X, case.y, X_target=target).predict(test)
        rows.append({"model": name} | scores(case.y_test, predicted))
    return rows


def accuracy(case: Case) -> Rows:
    """Score the default model, and count its sure windows and the right ones among them."""
    proba = case.adapted.predict_proba(case.X_test)
    sure = proba.max(axis=1) > _SURE
    right = case.adapted.classes_[proba.argmax(axis=1)] == case.y_test
    counts = {"windows": len(sure), "sure": sure.sum(), "sure and right": (sure & right).sum()}
    return [case.row(NO_TARGET, case.unadapted), case.row(ADAPTED, case.adapted) | counts]


def search(case: Case) -> Rows:
    """Score the candidate that the label-free search picks."""
    fitted = []

    def keep(estimator: Any, X: Any, y: Any, X_target: Any) -> float:
        """Stand in for a second metric, so that no candidate need be fitted again."""
        fitted.append(estimator)
        return 0.0

    model = WDAClassifier(random_state=case.seed, verbose=0)
    scoring = {"label_free": "cluster_agreement", "keep": keep}
    grid = GridSearchCV(model, CANDIDATES, scoring=scoring, refit=False, error_score="raise")
    grid.fit(case.X, case.y, X_target=case.target, **case.facts)
    for candidate in fitted:
        if candidate.get_params() == model.get_params():
            case.adapted = candidate
    pick = fitted[grid.cv_results_["rank_test_label_free"].argmin()]
    return [case.row(NO_TARGET, case.unadapted), case.row(PICK, pick)]


def healthy_target(case: Case) -> Rows:
    """Adapt to the healthy rows alone, without labels, and test on every class."""
    if not len(healthy := case.target[case.truth == "normal"]):
        return []
    return [case.row(NO_TARGET, case.unadapted), case.row(HEALTHY, case.fit(X_target=healthy))]


def labelled_healthy_target(case: Case) -> Rows:
    """Adapt to the healthy rows alone, labelled as such, and test on every class."""
    if not (healthy := case.truth == "normal").any():
        return []
    model = case.fit(X_target=case.target[healthy], y_target=case.truth[healthy])
    return [case.row(KNOWN_HEALTHY, model)]


def new_faults(case: Case) -> Rows:
    """Leave a fault out of the source but not the target, and find it by ``score_samples``."""
    rows = []
    for fault in conditions.NEW_FAULTS[case.second] if case.task in _NEW_FAULT_TASKS else ():
        model = case.fit(rows=case.y != fault, X_target=case.target)
        auc = roc_auc_score(case.y_test == fault, -model.score_samples(case.X_test))
        rows.append({"model": NEW_FAULT, "fault": fault, "auc": 100 * auc})
    return rows


def _motl(case: Case, name: str, rows: NDArray[np.intp]) -> Rows:
    labels = np.full(len(case.target), None)
    labels[rows] = case.truth[rows]
    return [case.row(name, case.fit(MOTLClassifier, X_target=case.target, y_target=labels))]


def chosen_labels(case: Case) -> Rows:
    """Give MOTL twice as many labels as classes, where ``rows_to_label`` asks for them."""
    return _motl(case, CHOSEN, rows_to_label(MOTLClassifier(), case.target, 2 * len(set(case.y))))


def random_labels(case: Case) -> Rows:
    """Give MOTL as many labels at random. The target is shuffled, so its first rows will do."""
    return _motl(case, RANDOM, np.arange(2 * len(set(case.y))))


# The search comes before the accuracy, which then reuses its default candidate.
PARTS = (
    peers, search, accuracy, healthy_target, labelled_healthy_target, new_faults, chosen_labels,
    random_labels,
)  # fmt: skip


def measure(parts: Sequence[Part], second: bool, task: str, seed: int) -> Rows:
    """Run these parts on one task with one seed."""
    case = Case(task, seed, second)
    about = {"family": conditions.tasks(second)[task][0], "task": task, "seed": seed}
    return [about | row for part in parts for row in part(case)]


def _with_better_peer(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the peer, which in each family is whichever of skada's methods does better there."""
    both = rows[rows["model"].isin(PEERS)]
    if both.empty:
        return rows
    better = both.pivot_table("accuracy", "family", "model").idxmax(axis=1)
    return pd.concat([rows, both[both["model"] == both["family"].map(better)].assign(model=PEER)])


def by_family(rows: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the accuracy in each family of tasks, and over all the tasks."""
    rows = _with_better_peer(rows)
    rows = pd.concat([rows, rows.assign(family="mean")])
    columns = {
        name: own.groupby("family").apply(mean_and_spread)
        for name in (NO_TARGET, *PEERS, PEER, ADAPTED, PICK, CHOSEN, RANDOM)
        if len(own := rows[rows["model"] == name])
    }
    return pd.DataFrame(columns).reindex(rows["family"].unique()).rename_axis("family")


def figures(rows: pd.DataFrame) -> dict[str, float]:
    """Return the figures that have targets, for the parts that were run."""
    of = dict(list(rows.groupby("model")))

    def worst_loss(name: str) -> float:
        means = rows.pivot_table("accuracy", "task", "model")
        return max(0.0, (means[NO_TARGET] - means[name]).max())

    found = {}
    if (own := of.get(ADAPTED)) is not None:
        found["Mean accuracy"] = own["accuracy"].mean()
        found["Worst loss against no target"] = worst_loss(ADAPTED)
        windows, sure, right = own[["windows", "sure", "sure and right"]].sum()
        found[f"Windows with a probability over {_SURE}"] = 100 * sure / windows
        found["The share of those that is right"] = 100 * right / sure if sure else np.nan
    if PICK in of:
        found["Label-free search: worst loss against no target"] = worst_loss(PICK)
    if (own := of.get(HEALTHY)) is not None:
        before = of[NO_TARGET][of[NO_TARGET]["task"].isin(own["task"])]
        rise = own.groupby("task").apply(false_alarms) - before.groupby("task").apply(false_alarms)
        found["Healthy-only target: worst rise in false alarms"] = max(0.0, rise.max())
    if (own := of.get(KNOWN_HEALTHY)) is not None:
        found["Healthy-only target, labelled: accuracy"] = own["accuracy"].mean()
        found["Healthy-only target, labelled: false alarms"] = false_alarms(own)
    if NEW_FAULT in of:
        found["A fault that the source lacks: AUC"] = of[NEW_FAULT]["auc"].mean()
    for name, how in (CHOSEN, "chosen by rows_to_label"), (RANDOM, "at random"):
        if name in of:
            found[f"MOTL, twice as many labels as classes, {how}"] = of[name]["accuracy"].mean()
    return found


def report(results: dict[str, pd.DataFrame]) -> None:
    """Print the accuracies of each set of tasks, and then the sets' figures side by side."""
    for title, rows in results.items():
        if not (table := by_family(rows)).empty:
            show(f"Suite K, {title}: accuracy", table)
    table = pd.DataFrame({title: figures(rows) for title, rows in results.items()})
    if not table.empty:
        show("Suite K, over the tasks", table.rename_axis("figure"))


def run(
    parts: Sequence[Part], seeds: range, sets: Sequence[bool] = (False,)
) -> dict[str, pd.DataFrame]:
    """Print and return the results of these parts. ``sets`` holds True for the second set."""
    results = {}
    for second in sets:
        rows = run_all(partial(measure, parts, second), conditions.tasks(second), seeds)
        # Several parts report the model without a target.
        is_repeat = rows.duplicated(["task", "seed", "model"]) & (rows["model"] == NO_TARGET)
        results["second set" if second else "first set"] = rows[~is_repeat]
    report(results)
    return results


def suite_k(seeds: range) -> None:
    """Print suite K, on both sets of tasks."""
    run(PARTS, seeds, sets=(False, True))
