"""A route's files, its table, and the one row that stands for each point and each machine."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from skfd.evidence import Evidence
from skfd.findings import NEEDS_WORK, NO_DATA, UNCERTAIN, URGENCY, Zones
from skfd.io import Entry, Files, list_files
from skfd.recordings import Bearing, Identity, as_time, result_table

Point = tuple[str, str | None]  # the machine, and where on it
Limits = tuple[Any, Any, Any]  # iso_group, mounting and velocity_limit


@dataclass(frozen=True)
class Route:
    """What was found in many files."""

    entries: list[Entry]
    table: pd.DataFrame  # one row for each entry
    evidence: Mapping[int, Evidence]  # by row, of the files that gave any
    headlines: list[int]  # for each point, the row that says how it is
    # By point, a call that gives its probabilities over time, or a monitor's two tables.
    trends: Mapping[Point, Callable[[], Any]]

    @cached_property
    def points(self) -> pd.DataFrame:
        """The points' own rows, the most urgent first."""
        rows = self.table.loc[self.headlines]
        rows = rows.sort_values("rise_db" if "rise_db" in rows else "probability", ascending=False)
        return rows.sort_values("status", key=lambda s: s.map(URGENCY.index), kind="stable")

    @property
    def machines(self) -> pd.DataFrame:
        """The row of each machine's most urgent point."""
        return self.points.drop_duplicates("machine")

    @property
    def unread(self) -> pd.DataFrame:
        """The rows of the files that could not be read or analysed."""
        return self.table[self.table["error"] != ""]

    @property
    def needs_work(self) -> bool:
        """Whether any machine has an alert."""
        return bool(self.machines["status"].isin(NEEDS_WORK).any())

    @property
    def is_complete(self) -> bool:
        """Whether every file was read, and every point could be judged."""
        return self.unread.empty and not self.points["status"].isin([UNCERTAIN, NO_DATA]).any()


def route_entries(
    files: Files,
    bearings: Mapping[Any, Bearing] | None,
    time_format: str | None,
    defaults: dict[str, Any],
) -> list[Entry]:
    """List the files, each with a machine and with its time parsed."""
    entries = []
    for entry in list_files(files, bearings, time_format, defaults, by_paths=True):
        try:
            time = as_time(entry.keywords["time"])
        except ValueError as error:
            time, entry = None, replace(entry, problem=str(error))
        facts = {"time": time, "machine": str(entry.keywords["machine"])}
        entries.append(replace(entry, keywords=entry.keywords | facts))
    return entries


def rows_by_point(entries: list[Entry]) -> dict[Point, list[int]]:
    """Return each point's rows in order of time. Those without one come first, as listed."""
    points: dict[Point, list[int]] = {}
    for row in sorted(range(len(entries)), key=lambda row: time_key(entries[row].keywords["time"])):
        points.setdefault(point_of(entries[row]), []).append(row)
    return points


def point_of(entry: Entry) -> Point:
    """Return a file's machine and point."""
    return entry.keywords["machine"], Identity.of(entry.keywords).point


def zones_by_machine(
    entries: list[Entry], iso_group: Any, mounting: Any, velocity_limit: Any
) -> tuple[dict[str, Zones], list[Entry]]:
    """Return each machine's zones, and the entries with a problem where those are misstated.

    A manifest's cell, on any one row of a machine, goes before an argument.
    """
    given = {"iso_group": iso_group, "mounting": mounting, "velocity_limit": velocity_limit}
    if velocity_limit is not None or None not in (iso_group, mounting):
        Zones.of(None, *given.values())  # so that a bad argument fails now
    stated: dict[str, dict[str, Any]] = {}
    for entry in entries:
        stated.setdefault(entry.keywords["machine"], {}).update(entry.settings)
    zones, problems = {}, {}
    for machine, own in stated.items():
        # A machine's own group also goes before a limit that was given for all.
        own = given | ({"velocity_limit": None} if "iso_group" in own else {}) | own
        try:
            zones[machine] = Zones.of(machine, *(own[name] for name in given))
        except ValueError as error:
            problems[machine] = str(error)
    return zones, [
        replace(e, problem=e.problem or problems.get(e.keywords["machine"])) for e in entries
    ]


def time_key(time: Any) -> tuple[int, float]:
    """Return a time's form (none, a number, a local date or a zoned one), and its value."""
    if isinstance(time, pd.Timestamp):
        return 2 if time.tz is None else 3, time.timestamp()
    return (0, 0) if time is None else (1, time)


def unread_row(cause: str) -> dict[str, Any]:
    """Return the cells of a file that gave no result."""
    action = "Mend the file or what is stated about it, and run again."
    return {
        "status": NO_DATA,
        "action": action,
        "reason": cause,
        "code": "unreadable",
        "error": cause,
        "findings": "",
    }


def route_table(
    entries: list[Entry], rows: Mapping[int, dict[str, Any]], columns: list[str]
) -> pd.DataFrame:
    """Put each file's identity, these columns of its result, its error and its path together."""
    cells = [{"error": ""} | rows[i] | {"path": str(e.path)} for i, e in enumerate(entries)]
    identities = [Identity.of(entry.keywords) for entry in entries]
    return result_table(identities, cells, [*columns, "error", "path"])
