"""Running jobs side by side, and printing their results as tables."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.metrics import recall_score

Rows = list[dict[str, Any]]


def run_all(job: Callable[..., Rows], *axes: Iterable[Any]) -> pd.DataFrame:
    """Run ``job`` on every combination of the axes, one process per core."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped")  # cached recordings look like a leak
        results = Parallel(-1)(delayed(job)(*arguments) for arguments in product(*axes))
    return pd.DataFrame([row for rows in results for row in rows])


def scores(y: NDArray[Any], predicted: NDArray[Any]) -> dict[str, float]:
    """Return the balanced accuracy in percent, and the counts behind the false-alarm rate."""
    healthy = y == "normal"
    return {
        "accuracy": 100 * recall_score(y, predicted, labels=np.unique(y), average="macro"),
        "healthy": healthy.sum(),
        "alarms": (predicted[healthy] != "normal").sum(),
    }


def mean_and_spread(rows: pd.DataFrame, column: str = "accuracy") -> str:
    """Return the mean over seeds, and their standard deviation if there are several."""
    by_seed = rows.groupby("seed")[column].mean()
    return f"{by_seed.mean():.1f}" + (f" ± {by_seed.std():.1f}" if len(by_seed) > 1 else "")


def false_alarms(rows: pd.DataFrame) -> float:
    """Return the percentage of healthy test windows that were called faulty."""
    return 100 * rows["alarms"].sum() / rows["healthy"].sum()


def pivot(rows: pd.DataFrame, index: str, columns: str) -> pd.DataFrame:
    """Tabulate mean accuracies, in the order in which the rows came."""
    cells = rows.groupby([index, columns], sort=False).apply(mean_and_spread).unstack(columns)
    return cells.reindex(index=rows[index].unique(), columns=rows[columns].unique())


def show(title: str, table: pd.DataFrame) -> None:
    """Print a Markdown table."""
    table = table.rename_axis(columns=None).reset_index().astype(object).fillna("")
    lines = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    print(f"\n## {title}\n")
    for line in lines:
        print("|", " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in line), "|")
    print(end="", flush=True)


def show_milliseconds(title: str, seconds: dict[int, dict[str, float]]) -> None:
    """Print each call's time at each size."""
    columns = {
        f"{size:,} (ms)": {name: f"{1000 * t:,.{int(t < 0.1)}f}" for name, t in times.items()}
        for size, times in seconds.items()
    }
    show(title, pd.DataFrame(columns).rename_axis("call"))
