"""Every machine of a route, against its own earliest files."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import pandas as pd

from skfd.evidence import Evidence, pretrained_network
from skfd.findings import NEEDS_WORK, NO_DATA, Zones
from skfd.io import Entry, Files, has_ambiguous_date
from skfd.monitoring import (
    ASSESSMENT_COLUMNS,
    Period,
    add_period,
    check_sensitivity,
    follow,
    learn_periods,
    level_table,
)
from skfd.recordings import Bearing
from skfd.routes._route import (
    Limits,
    Point,
    Route,
    route_entries,
    route_table,
    rows_by_point,
    time_key,
    unread_row,
    zones_by_machine,
)
from skfd.routes._work import Cache, Work
from skfd.utils import check_count

# By default the baseline is the first fifth of a point's recordings, as in the benchmarks. A
# short history gives up to five, which show its scatter, but never more than half.
_BASELINE_SHARE, _SHORT_BASELINE = 0.2, 5
_MARKS = dict.fromkeys(["yes", "y", "true", "x", "1", "1.0"], "yes") | {"new": "new"}
_MARKS |= dict.fromkeys(["no", "n", "false", "0", "0.0", "none"], "")
_ALONE = {
    "status": NO_DATA,
    "code": "no_baseline",
    "reason": "there is nothing to compare this with: it is the only recording since the start or "
    "a repair",
    "action": "Measure again later.",
}


def monitor_files(
    files: Files,
    *,
    baseline: int | None = None,
    iso_group: int | None = None,
    mounting: str | None = None,
    velocity_limit: float | None = None,
    sensitivity: float = 1.0,
    bearings: Mapping[Any, Bearing] | None = None,
    time_format: str | None = None,
    cache: Cache = True,
    n_jobs: int | None = None,
    progress: bool = True,
    **defaults: Any,
) -> pd.DataFrame:
    """Return every file's status against its machine's earliest ones.

    Machines, rates, lengths and channels may all differ.

    Parameters
    ----------
    files : manifest, folder, pattern, path or list of paths
        As in :func:`read_recordings`. In a manifest's ``baseline`` column, ``yes`` marks the
        baseline's files, and ``new`` the first file after a repair.
    baseline : int, optional
        How many of each point's first recordings are its baseline. By default those that are
        marked, or else a fifth, and in a short history half, up to five.
    iso_group, mounting, velocity_limit
        As in :class:`Monitor`. A manifest's columns of these names give them by machine.
    sensitivity : float, default=1
        As in :class:`Monitor`.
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
        One row per file, with the columns of :meth:`Monitor.assess`, and these: ``baseline``
        (whether it is part of that), ``error`` (why the file gave no result, or empty) and
        ``path``.

    See Also
    --------
    diagnose_files : Judges each file without the machine's past.
    """
    entries = route_entries(files, bearings, time_format, defaults)
    limits, work = (iso_group, mounting, velocity_limit), Work(cache, n_jobs, progress)
    return monitored_route(entries, baseline, limits, sensitivity, work).table


def monitored_route(
    entries: list[Entry], count: int | None, limits: Limits, sensitivity: float, work: Work
) -> Route:
    """Measure each file, and follow each machine. ``count`` files make a baseline."""
    if count is not None:
        check_count(count, "baseline")
    check_sensitivity(sensitivity)
    zones, entries = zones_by_machine(entries, *limits)
    points, entries = rows_by_point(entries), _placed(entries)
    evidence, causes = work.evidence(entries, pretrained_network())
    rows = {i: unread_row(cause) for i, cause in causes.items()}
    machines: dict[str, list[list[int]]] = defaultdict(list)
    for (machine, _), own in points.items():
        machines[machine].append(own)

    periods = {}
    for machine, own_zones in zones.items():
        periods[machine], judged = _follow(
            machines[machine], entries, evidence, count, own_zones, sensitivity
        )
        rows |= judged

    table = route_table(entries, rows, [*ASSESSMENT_COLUMNS, "baseline"])
    table["baseline"] = table["baseline"].eq(True)
    trends: dict[Point, Any] = {
        point: partial(
            _trend, table, {i: evidence[i] for i in own if i in evidence}, periods, sensitivity
        )
        for point, own in points.items()
    }
    headlines = [_headline(own, rows, entries) for own in points.values()]
    return Route(entries, table, evidence, headlines, trends)


def _follow(
    histories: list[list[int]],
    entries: list[Entry],
    evidence: dict[int, Evidence],
    count: int | None,
    zones: Zones,
    sensitivity: float,
) -> tuple[list[Period], dict[int, dict[str, Any]]]:
    """Return one machine's periods and rows, given the rows of each of its points in order."""
    periods: list[Period] = []
    in_baseline, alone = set(), set()
    for own in histories:
        for place, i in enumerate(own):
            # Files without a time are placed by their order, so that a repair has a date.
            if i in evidence and evidence[i].identity.time is None:
                evidence[i] = replace(
                    evidence[i], identity=replace(evidence[i].identity, time=place)
                )
        repairs = [place for place, i in enumerate(own) if place and _mark(entries[i]) == "new"]
        for first, stop in pairwise([0, *repairs, len(own)]):
            if read := [i for i in own[first:stop] if i in evidence]:
                chosen = _baseline(read, entries, evidence, count)
                (period,) = learn_periods([evidence[i] for i in chosen])
                period["since"] = evidence[read[0]].identity.moment
                periods = add_period(periods, period)
                in_baseline.update(chosen)
                alone.update(read if len(read) == 1 else [])
    read = [i for own in histories for i in own if i in evidence]
    rows = dict(
        zip(read, follow([evidence[i] for i in read], periods, zones, sensitivity), strict=True)
    )
    for i, row in rows.items():
        row["baseline"] = i in in_baseline
        row |= _ALONE if i in alone and row["status"] == "ok" else {}
        row |= {"since": None} if entries[i].keywords["time"] is None else {}
    return periods, rows


def _trend(
    table: pd.DataFrame,
    history: dict[int, Evidence],
    periods: dict[str, list[Period]],
    sensitivity: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not history:
        raise ValueError("No file gave a result, so there is no trend.")
    rows = table.loc[list(history)].reset_index(drop=True)
    return rows, level_table(list(history.values()), periods, sensitivity)


def _mark(entry: Entry) -> str | None:
    return _MARKS.get(str(entry.settings.get("baseline")).casefold())


def _placed(entries: list[Entry]) -> list[Entry]:
    """Give a problem to each file that has no place in its machine's history."""
    forms: dict[str, Counter[int]] = defaultdict(Counter)
    for entry in entries:
        forms[entry.keywords["machine"]][time_key(entry.keywords["time"])[0]] += 1
    # Any form of time goes before none, and then the most frequent.
    usual = {m: max(own, key=lambda form: (form > 0, own[form])) for m, own in forms.items()}
    return [
        replace(e, problem=e.problem or _problem(e, usual[e.keywords["machine"]])) for e in entries
    ]


def _problem(entry: Entry, usual_form: int) -> str | None:
    name, time = entry.keywords["name"], entry.keywords["time"]
    if _mark(entry) is None:
        return f"baseline={entry.settings['baseline']!r} is unknown. Write yes, new or nothing."
    if time is None and has_ambiguous_date(name):
        return f"The date in {name} may begin with the day or the month. Pass time_format=."
    if time_key(time)[0] != usual_form:
        return (
            f"{name} has {'no time' if time is None else 'another form of time'}, so its place "
            "among its machine's files is unknown. Give them all a time, in one form."
        )
    return None


def _baseline(
    rows: list[int], entries: list[Entry], evidence: dict[int, Evidence], count: int | None
) -> list[int]:
    """Return those of one period's rows that make its baseline."""
    marked = {i for i in rows if _mark(entries[i]) == "yes"}
    if count is not None or not marked:
        sound = [i for i in rows if evidence[i].sound] or rows
        usual = max(int(_BASELINE_SHARE * len(sound)), min(_SHORT_BASELINE, len(sound) // 2), 1)
        marked.update(sound[: count or usual])
    return [i for i in rows if i in marked]


def _headline(own: list[int], rows: dict[int, dict[str, Any]], entries: list[Entry]) -> int:
    """Return a point's latest row, unless that has no data and an earlier alert still stands."""
    for i in reversed(own):
        if rows[i]["status"] != NO_DATA or _mark(entries[i]) == "new":
            return i if rows[i]["status"] in NEEDS_WORK else own[-1]
    return own[-1]
