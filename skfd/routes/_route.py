"""A route's files, its table, and the one row that stands for each machine."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from skfd.diagnosis import UNCERTAIN
from skfd.io import Entry, Files, list_files, read_recording, with_path_facts
from skfd.monitoring import NO_DATA
from skfd.recordings import Bearing, Recording, as_time

NEEDS_WORK = ("danger", "alert")
URGENCY = (*NEEDS_WORK, UNCERTAIN, NO_DATA, "ok")


@dataclass(frozen=True)
class Route:
    """What was found in many files."""

    entries: list[Entry]
    table: pd.DataFrame  # one row for each entry
    headlines: list[int]  # for each machine, the row that says how it is
    # By machine, a call that gives its probabilities over time, or a monitor's two tables.
    trends: Mapping[str, Callable[[], Any]]

    @property
    def machines(self) -> pd.DataFrame:
        """The machines' own rows, the most urgent first."""
        rows = self.table.loc[self.headlines]
        rows = rows.sort_values("rise_db" if "rise_db" in rows else "probability", ascending=False)
        return rows.sort_values("status", key=lambda s: s.map(URGENCY.index), kind="stable")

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
        """Whether every file was read, and every machine could be judged."""
        return self.unread.empty and not self.machines["status"].isin([UNCERTAIN, NO_DATA]).any()

    def reader(self, row: int) -> Callable[[], Recording]:
        """Return a call that reads a row's file again."""
        return partial(read_recording, self.entries[row].path, **self.entries[row].keywords)


def route_entries(
    files: Files,
    bearings: Mapping[Any, Bearing] | None,
    time_format: str | None,
    defaults: dict[str, Any],
) -> list[Entry]:
    """List the files, each with a machine and with its time parsed."""
    entries = []
    for listed in list_files(files, bearings, time_format, defaults):
        entry = with_path_facts(listed, time_format)
        try:
            time = as_time(entry.keywords["time"])
        except ValueError as error:
            time, entry = None, replace(entry, problem=str(error))
        facts = {"time": time, "machine": str(entry.keywords["machine"])}
        entries.append(replace(entry, keywords=entry.keywords | facts))
    return entries


def rows_by_machine(entries: list[Entry]) -> dict[str, list[int]]:
    """Return each machine's rows in order of time. Those without one come first, as listed."""
    machines: dict[str, list[int]] = {}
    for row in sorted(range(len(entries)), key=lambda row: time_key(entries[row].keywords["time"])):
        machines.setdefault(entries[row].keywords["machine"], []).append(row)
    return machines


def time_key(time: Any) -> tuple[int, float]:
    """Return a time's form (none, a number, a local date or a zoned one), and its value."""
    if isinstance(time, pd.Timestamp):
        return 2 if time.tz is None else 3, time.timestamp()
    return (0, 0) if time is None else (1, time)


def unread_row(cause: str) -> dict[str, Any]:
    """Return the cells of a file that gave no result."""
    action = "Mend the file or what is stated about it, and run again."
    return {"status": NO_DATA, "action": action, "reason": cause, "error": cause}


def route_table(
    entries: list[Entry], rows: Mapping[int, dict[str, Any]], columns: list[str]
) -> pd.DataFrame:
    """Put each file's identity, these columns of its result, its error and its path together."""
    identity = ["name", "machine", "time"]
    cells = [
        {"error": ""} | rows[i] | {k: e.keywords[k] for k in identity} | {"path": str(e.path)}
        for i, e in enumerate(entries)
    ]
    table = pd.DataFrame(cells, columns=[*identity, *columns, "error", "path"])
    return table.assign(channel=pd.Series([row.get("channel") for row in cells], dtype=object))
