"""Suite I: monitoring bearings that were run until they failed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import kurtosis
from sklearn.ensemble import IsolationForest

from benchmarks import excerpts
from benchmarks.report import Rows, run_all, show
from skfd import Monitor, Recording, make_windows
from skfd.evidence import gather_evidence, pretrained_network

# The file at which each life's quiet stretch ends. They are model-labelled, from plots.
QUIET_UNTIL = {"ims": 520, "1_1": 650, "1_2": 650, "2_1": 0, "2_2": 0, "3_1": 470, "3_2": 1150}
_LEVELS = {"ok": 0, "watch": 0, "alert": 1, "danger": 2}

Windows = NDArray[np.void]


def whole(recordings: list[Recording]) -> Windows:
    """Return one window per recording, as long as the shortest allows."""
    duration, fs = min(r.duration for r in recordings), min(r.fs for r in recordings)
    return make_windows(recordings, duration=int(duration * fs) / fs, hop=1e6, fs=fs)[0]


@cache
def life(name: str) -> tuple[Windows, Windows]:
    """Return the first fifth of a life, and the rest."""
    X = whole(excerpts.ims_life()[:-2] if name == "ims" else excerpts.femto_life(name))
    return X[: len(X) // 5], X[len(X) // 5 :]


def _three_sigma(statistic: Any, baseline: Windows, rest: Windows, seed: int) -> NDArray[Any]:
    usual, later = (statistic(X["signal"].astype(float), axis=2) for X in (baseline, rest))
    return (later > usual.mean(axis=0) + 3 * usual.std(axis=0)).any(axis=1)


def _forest(baseline: Windows, rest: Windows, seed: int) -> NDArray[Any]:
    usual, later = (
        np.nan_to_num(
            [e.indicators.values.ravel() for e in gather_evidence(X, pretrained_network())]
        )
        for X in (baseline, rest)
    )
    return IsolationForest(random_state=seed).fit(usual).predict(later) < 0


def _monitor(baseline: Windows, rest: Windows, seed: int) -> NDArray[Any]:
    return Monitor().fit(baseline).assess(rest)["status"].map(_LEVELS).fillna(0).to_numpy()


RULES: dict[str, Callable[[Windows, Windows, int], NDArray[Any]]] = {
    "RMS over the baseline's mean + 3σ": partial(_three_sigma, np.std),
    "Kurtosis, likewise": partial(_three_sigma, kurtosis),
    "IsolationForest on the same indicators": _forest,
    "Monitor()": _monitor,
}


def _score(name: str, rule: str, seed: int) -> Rows:
    baseline, rest = life(name)
    levels = RULES[rule](baseline, rest, seed).astype(int)
    quiet = rest["name"].astype(int) <= QUIET_UNTIL[name]
    standing = np.cumprod(levels[::-1] > 0).sum()
    counts = {
        "caught": levels[-1] > 0,
        "warning": 100 * standing / (len(baseline) + len(rest)),
        "alarms": np.sum(levels[quiet] > 0),
        "quiet": quiet.sum(),
        "withdrawn": np.sum(np.diff(levels) < 0),
    }
    return [{"life": name, "rule": rule, "seed": seed} | counts]


def _summary(rows: pd.DataFrame) -> pd.Series:
    n_seeds = rows["seed"].nunique()
    return pd.Series(
        {
            "failures caught": f"{rows['caught'].sum() / n_seeds:.3g}",
            "warning (%)": rows["warning"].mean(),
            "false alarms (%)": 100 * rows["alarms"].sum() / (rows["quiet"].sum() or np.nan),
            "withdrawn": f"{rows['withdrawn'].sum() / n_seeds:.3g}",
        }
    )


def _ims_story() -> pd.Series:
    X = whole(excerpts.ims_life())
    table = Monitor().fit(life("ims")[0]).assess(X[len(life("ims")[0]) :])
    running, numbers = table.iloc[:-2], table["name"].astype(int)
    alerts = running["status"].isin(["alert", "danger"])

    def holds_from(condition: pd.Series) -> str:
        return (
            str(numbers[condition[::-1].cumprod()[::-1].idxmax()])
            if condition.iloc[-1]
            else "never"
        )

    return pd.Series(
        {
            "The alert stands from file": holds_from(alerts),
            "Alerts that name channel 0 (%)": 100 * np.mean(running["channel"][alerts] == 0),
            '"outer" from file': holds_from(running["fault"] == "outer"),
            '"danger" from file': holds_from(running["status"] == "danger"),
            "The last two files": ", ".join(table["status"].iloc[-2:]),
        }
    )


def _alone(baseline: Recording, other: Recording) -> pd.Series:
    fs = min(baseline.fs, other.fs)
    usual, later = (make_windows(r, duration=0.5, fs=fs)[0] for r in (baseline, other))
    return Monitor().fit(usual).assess(later).iloc[0]


def _one_baseline() -> pd.Series:
    healthy, *faults = excerpts.cwru_drive_end()
    mems = {str(r.name): r for r in excerpts.mems_rig()}
    sound = {name: mems[f"{name[:4]}_GoB_GS_BaLo_WA_{name[-4:]}"] for name in mems}
    against = {name: _alone(sound[name], r) for name, r in mems.items() if r is not sound[name]}
    heavy = [name for name in mems if "HImL" in name or "VHIL" in name]
    balanced = [name for name in against if "BaLo" in name]
    disturbed = [r for name, r in mems.items() if r.label == "normal" and r is not sound[name]]
    halves = {"healthy machines": {healthy, *sound.values()}, "other good bearings": disturbed}
    later = {kind: [_alone(*r.split(0.5)) for r in own] for kind, own in halves.items()}
    outcomes = {
        'CWRU faults that are "ok"': [_alone(healthy, r)["status"] == "ok" for r in faults],
        'MEMS bearing faults that are "ok"': [
            row["status"] == "ok" for name, row in against.items() if mems[name].label != "normal"
        ],
        "Heavy unbalance that is named": [against[name]["fault"] == "unbalance" for name in heavy],
        "Balanced rotors that are called unbalanced": [
            against[name]["fault"] == "unbalance" for name in balanced
        ],
    } | {
        f'Second halves of {kind} that are "ok"': [row["status"] == "ok" for row in rows]
        for kind, rows in later.items()
    }
    statuses = [row["status"] for rows in later.values() for row in rows]
    outcomes["Second halves of either that alert"] = [s in ("alert", "danger") for s in statuses]
    return pd.Series({what: f"{sum(hits)} of {len(hits)}" for what, hits in outcomes.items()})


def suite_i(seeds: range) -> None:
    """Print suite I. Only the forest depends on the seed."""
    rows = run_all(_score, QUIET_UNTIL, RULES, seeds)
    show("Suite I", rows.groupby("rule", sort=False).apply(_summary))
    own = rows[rows["rule"] == "Monitor()"]
    show("Suite I, Monitor() by life", own.groupby("life", sort=False).apply(_summary))
    for title, result in {"IMS": _ims_story(), "one baseline recording": _one_baseline()}.items():
        show(f"Suite I, {title}", result.rename_axis("what").to_frame("result"))
