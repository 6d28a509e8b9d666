"""A verdict for every file of a route."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from skfd.diagnosis import VERDICT_COLUMNS, Consultant, sound_probabilities, verdict_rows
from skfd.evidence import Evidence
from skfd.findings import NEEDS_WORK, NO_DATA, UNCERTAIN, URGENCY, Opinion
from skfd.io import Entry, Files
from skfd.recordings import Bearing, Recording, time_index
from skfd.routes._route import (
    Limits,
    Route,
    route_entries,
    route_table,
    rows_by_point,
    unread_row,
    zones_by_machine,
)
from skfd.routes._work import Cache, Work, identified

_UNREAD = {"fault": UNCERTAIN, "uncertain": True}


def diagnose_files(
    files: Files,
    *,
    model: Any = None,
    iso_group: int | None = None,
    mounting: str | None = None,
    velocity_limit: float | None = None,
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
    iso_group, mounting, velocity_limit
        As in :class:`Monitor`. A manifest's columns of these names give them by machine.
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
        One row per file, with the columns of :func:`diagnose`, and these: ``error`` (why the file
        gave no result, or empty) and ``path``. Such a file's ``status`` is ``"no data"``.

    See Also
    --------
    monitor_files : Also compares each machine with its own past.
    """
    entries = route_entries(files, bearings, time_format, defaults)
    limits = iso_group, mounting, velocity_limit
    return diagnosed_route(entries, model, limits, Work(cache, n_jobs, progress)).table


def diagnosed_route(entries: list[Entry], model: Any, limits: Limits, work: Work) -> Route:
    """Judge each file. A point's row is the latest of its most urgent ones."""
    if model is not None and not hasattr(model, "classes_"):
        raise ValueError(f"model must be a fitted BearingDiagnoser; got {type(model).__name__}.")
    consultant, (zones, entries) = Consultant(model), zones_by_machine(entries, *limits)
    if consultant.votes_on_windows:
        studied, causes = work.run(entries, _study, model)
        evidence = {i: identified(e, entries[i]) for i, (e, _) in studied.items()}
        opinions = {i: opinion for i, (_, opinion) in studied.items()}
    else:
        evidence, causes = work.evidence(entries, consultant.network)
        opinions = dict(zip(evidence, consultant.opinions([*evidence.values()]), strict=True))

    judged = verdict_rows([*evidence.values()], [*opinions.values()], consultant.baselines, zones)
    rows = dict(zip(evidence, judged, strict=True))
    for i, row in rows.items():
        # A missing speed is a mistake in the call, so the command reports it as an error.
        if (unread := evidence[i].unread) and unread[0] == "no_speed":
            row["error"] = f"{evidence[i].identity.name}: {unread[1]}."
            row["status"] = row["status"] if row["status"] in NEEDS_WORK else NO_DATA
    rows |= {i: _UNREAD | unread_row(cause) for i, cause in causes.items()}
    headlines, trends = [], {}
    for place, own in rows_by_point(entries).items():
        headlines.append(min(reversed(own), key=lambda i: URGENCY.index(rows[i]["status"])))
        if len(read := [i for i in own if i in evidence]) > 1:
            trends[place] = partial(_trend, [(evidence[i], opinions[i], rows[i]) for i in read])
    table = route_table(entries, rows, VERDICT_COLUMNS)
    return Route(entries, table, evidence, headlines, trends)


def _study(recording: Recording, model: Any) -> tuple[Evidence, Opinion]:
    (evidence,), (opinion,) = Consultant(model).study(recording)
    return evidence, opinion


def _trend(history: list[tuple[Evidence, Opinion, dict[str, Any]]]) -> pd.DataFrame:
    recordings, opinions, rows = zip(*history, strict=True)
    times = time_index([evidence.identity.time for evidence in recordings])
    proba = sound_probabilities(opinions, (row["code"] for row in rows))
    return pd.DataFrame(proba, times, opinions[0].labels)
