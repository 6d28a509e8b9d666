"""A verdict for every file of a route."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skfd.diagnosis import UNCERTAIN, Opinion, form_opinions, sound_probabilities, verdict_table
from skfd.io import Entry, Files
from skfd.monitoring import ALERT, action
from skfd.recordings import CONDITIONS, Bearing, Recording, covering_windows, time_index
from skfd.routes._route import (
    URGENCY,
    Route,
    route_entries,
    route_table,
    rows_by_machine,
    unread_row,
)
from skfd.routes._work import Analysis, Cache

_UNREAD = {"fault": UNCERTAIN, "uncertain": True, "code": "unreadable"}


def diagnose_files(
    files: Files,
    *,
    model: Any = None,
    bearings: Mapping[Any, Bearing] | None = None,
    time_format: str | None = None,
    cache: Cache = True,
    n_jobs: int | None = None,
    progress: bool = True,
    **defaults: Any,
) -> pd.DataFrame:
    """Return a verdict for every file. Machines, rates, lengths and channels may all differ.

    Parameters
    ----------
    files : manifest, folder, pattern, path or list of paths
        As in :func:`read_recordings`.
    model : fitted BearingDiagnoser, optional
        By default the pretrained diagnoser as it ships.
    bearings, time_format
        As in :func:`read_recordings`.
    cache : bool or path, default=True
        Keeps each file's result in the user's cache folder, or in this one, so that only new and
        changed files are analysed the next time.
    n_jobs : int, optional
        Files at a time. By default one for each core.
    progress : bool, default=True
        Show a progress bar, if there is a terminal.
    **defaults
        Keywords of :func:`read_recording`, such as ``rpm``, for whatever a file's row leaves empty.

    Returns
    -------
    DataFrame
        One row per file, with the columns of :func:`diagnose`, and these: ``status`` (``"ok"``,
        ``"alert"``, ``"uncertain"`` or ``"no data"``), ``action``, ``error`` (why the file gave
        no result, or empty) and ``path``.
    """
    entries = route_entries(files, bearings, time_format, defaults)
    return diagnosed_route(entries, model, cache, n_jobs, progress).table


def diagnosed_route(
    entries: list[Entry], model: Any, cache: Cache, n_jobs: int | None, progress: bool
) -> Route:
    """Judge each file. A machine's row is the latest of its most urgent ones."""
    if model is not None and not hasattr(model, "classes_"):
        raise ValueError(f"model must be a fitted BearingDiagnoser; got {type(model).__name__}.")
    results = Analysis(_opinion, cache, model).of_all(entries, n_jobs, progress)
    rows = {i: _UNREAD | unread_row(r) for i, r in enumerate(results) if isinstance(r, str)}
    headlines, trends = [], {}
    for machine, own in rows_by_machine(entries).items():
        read = [i for i in own if i not in rows]
        table = verdict_table(model, [results[i].of_machine(machine) for i in read])
        for i, row in zip(read, table.to_dict("records"), strict=True):
            rows[i] = row | _advice(row, results[i])
        if len(read) > 1:
            times = pd.Series([entries[i].keywords["time"] for i in read])
            trends[machine] = partial(_trend, model, [results[i] for i in read], table, times)
        headlines.append(min(reversed(own), key=lambda i: URGENCY.index(rows[i]["status"])))
    columns = ["status", *table.columns, "action"]
    return Route(entries, route_table(entries, rows, columns), headlines, trends)


def _opinion(recording: Recording, model: Any) -> Opinion:
    if recording.rpm is None:
        raise ValueError(
            f"{recording.name} has no speed. Pass rpm= (the nameplate's will do), or "
            "pulses_per_rev= if it has a tachometer's column."
        )
    X = covering_windows(recording)
    return form_opinions(model, X, [np.arange(len(X))])[0]


def _trend(
    model: Any, opinions: list[Opinion], table: pd.DataFrame, times: pd.Series
) -> pd.DataFrame:
    classes = sorted(CONDITIONS) if model is None else model.classes_
    return pd.DataFrame(sound_probabilities(opinions, table), time_index(times), classes)


def _advice(row: dict[str, Any], opinion: Opinion) -> dict[str, str]:
    if row["uncertain"] or opinion.standing is None:
        return {"status": UNCERTAIN, "action": "Look into the reason, and measure again."}
    if opinion.standing.is_healthy:
        return {"status": "ok", "action": "None."}
    return {"status": "alert", "action": action(ALERT, opinion.standing.guess)}
