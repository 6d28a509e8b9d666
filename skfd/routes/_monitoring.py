"""Every machine of a route, against its own earliest files."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import pandas as pd
from joblib import delayed

from skfd.io import Entry, Files, has_ambiguous_date
from skfd.monitoring import (
    ASSESSMENT_COLUMNS,
    NO_DATA,
    Measurement,
    Monitor,
    bearing_fault,
    measure_recordings,
    zone_boundaries,
)
from skfd.recordings import Bearing, Recording, covering_windows
from skfd.routes._route import (
    NEEDS_WORK,
    Route,
    route_entries,
    route_table,
    rows_by_machine,
    time_key,
    unread_row,
)
from skfd.routes._work import Analysis, Cache, in_parallel
from skfd.utils import check_count

# By default the baseline is the first fifth of a machine's recordings, as in the benchmarks. A
# short history gives up to five, which show its scatter, but never more than half.
_BASELINE_SHARE, _SHORT_BASELINE = 0.2, 5
_MARKS = dict.fromkeys(["yes", "y", "true", "x", "1", "1.0"], "yes") | {"new": "new"}
_MARKS |= dict.fromkeys(["no", "n", "false", "0", "0.0", "none"], "")
_ALONE = "this is the machine's only recording, so there is nothing to compare it with"


def monitor_files(
    files: Files,
    *,
    baseline: int | None = None,
    iso_group: int | None = None,
    mounting: str | None = None,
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
        How many of each machine's first recordings are its baseline. By default those that are
        marked, or else a fifth, and in a short history half, up to five.
    iso_group, mounting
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
        One row per file, with the columns of :meth:`Monitor.assess`, and these: ``baseline``
        (whether it is part of that), ``error`` (why the file gave no result, or empty) and
        ``path``.
    """
    entries = route_entries(files, bearings, time_format, defaults)
    return monitored_route(entries, baseline, iso_group, mounting, cache, n_jobs, progress).table


def monitored_route(
    entries: list[Entry],
    baseline: int | None,
    iso_group: int | None,
    mounting: str | None,
    cache: Cache,
    n_jobs: int | None,
    progress: bool,
) -> Route:
    """Measure each file, and follow each machine."""
    if baseline is not None:
        check_count(baseline, "baseline")
    if iso_group is not None and mounting is not None:
        zone_boundaries(iso_group, mounting, None)
    machines, entries = rows_by_machine(entries), _placed(entries)
    results = Analysis(_measurement, cache).of_all(entries, n_jobs, progress)
    rows = {i: unread_row(r) for i, r in enumerate(results) if isinstance(r, str)}

    naming, periods = Analysis(_bearing_fault, cache), []
    for own in machines.values():
        settings = {"iso_group": iso_group, "mounting": mounting}
        settings |= {k: v for i in own for k, v in entries[i].settings.items() if k in settings}
        repairs = [n for n, i in enumerate(own) if n and _mark(entries[i]) == "new"]
        for first, stop in pairwise([0, *repairs, len(own)]):
            if read := [i for i in own[first:stop] if i not in rows]:
                history = [_identified(results[i], entries[i], naming) for i in read]
                chosen = _baseline(history, [_mark(entries[i]) for i in read], baseline)
                periods.append(_Period(read, history, chosen, settings))

    trends, calls = {}, (delayed(period.assess)() for period in periods)
    assessed = in_parallel(calls, len(entries), n_jobs if periods[1:] else 1)
    for period, (monitor, table) in zip(periods, assessed, strict=True):
        rows |= dict(zip(period.rows, table.to_dict("records"), strict=True))
        trends[period.history[0].machine] = partial(_trend, monitor, table, period.history)
    table = route_table(entries, rows, [*ASSESSMENT_COLUMNS, "baseline"])
    table["baseline"] = table["baseline"].eq(True)
    headlines = [_headline(own, table["status"], entries) for own in machines.values()]
    return Route(entries, table, headlines, trends)


@dataclass(frozen=True)
class _Period:
    """One machine's recordings from one repair to the next, in order of time."""

    rows: list[int]
    history: list[Measurement]
    baseline: list[int]  # positions in the history
    settings: dict[str, Any]

    def assess(self) -> tuple[Monitor | None, pd.DataFrame]:
        try:
            monitor = Monitor(**self.settings).fit([self.history[i] for i in self.baseline])
            table = monitor.assess(self.history)
        except (ValueError, OSError) as error:
            return None, pd.DataFrame([unread_row(str(error))] * len(self.history))
        if len(table) == 1 and table["status"][0] == "ok":
            table = table.assign(status=NO_DATA, reason=_ALONE, action="Measure again later.")
        return monitor, table.assign(baseline=table.index.isin(self.baseline))


def _trend(
    monitor: Monitor | None, table: pd.DataFrame, history: list[Measurement]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if monitor is None:
        raise ValueError("There is no baseline, and so no trend.")
    return table, monitor.indicators(history)


def _measurement(recording: Recording) -> Measurement:
    """Measure a recording, and let go of its signal."""
    return replace(measure_recordings(covering_windows(recording), 1)[0], bearing_fault=str)


def _bearing_fault(recording: Recording, channel: str | int) -> str | None:
    return bearing_fault(covering_windows(recording), slice(None), channel)


def _identified(measurement: Measurement, entry: Entry, naming: Analysis) -> Measurement:
    name, machine, time = (entry.keywords[key] for key in ("name", "machine", "time"))
    look = partial(naming, entry)
    return replace(measurement, name=name, machine=machine, when=time, bearing_fault=look)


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


def _baseline(history: list[Measurement], marks: list[str | None], count: int | None) -> list[int]:
    marked = [i for i, mark in enumerate(marks) if mark == "yes"]
    if marked and count is None:
        return marked
    running = [i for i, measurement in enumerate(history) if measurement.live.any()] or [0]
    usual = max(int(_BASELINE_SHARE * len(running)), min(_SHORT_BASELINE, len(running) // 2), 1)
    return sorted({*running[: count or usual], *marked})


def _headline(own: list[int], status: pd.Series, entries: list[Entry]) -> int:
    """Return a machine's latest row, unless that has no data and an earlier alert still stands."""
    for row in reversed(own):
        if status[row] != NO_DATA or _mark(entries[row]) == "new":
            return row if status[row] in NEEDS_WORK else own[-1]
    return own[-1]
