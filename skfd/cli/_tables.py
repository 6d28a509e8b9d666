"""A route as text: for the terminal, and for a spreadsheet."""

from __future__ import annotations

import csv
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from skfd.findings import NEEDS_WORK
from skfd.routes import Route

_MOST_FILES = 40  # rows, which fill a terminal. Of more, only each machine's own is shown.
_MOST_NOTES = 5
_FORMATS = {"probability": "{:.0%}", "rpm": "{:.0f}", "rise_db": "{:+.1f}", "order": "{:.2f}",
            "velocity": "{:.1f}"}  # fmt: skip
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def cell(row: Any, column: str) -> str:
    """Return one value as a reader wants it, or nothing if there is none."""
    value = row.get(column)
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return _FORMATS.get(column, "{:g}" if isinstance(value, float) else "{}").format(value)


def place(row: Any) -> str:
    """Name a row's machine, and its point if it has one."""
    return ", ".join(filter(None, [cell(row, "machine"), cell(row, "point")]))


def summary(route: Route) -> str:
    """Return a table of the files or the points, and what to do about each point."""
    rows, points = route.points, route.points.to_dict("records")
    columns = [
        "machine",
        "point",
        "time",
        "status",
        "fault",
        "rise_db",
        "indicator",
        "channel",
        "velocity",
    ]
    if "rise_db" not in rows:
        rows = route.table if len(route.table) <= _MOST_FILES else rows
        columns = [
            "name",
            "point",
            "status",
            "fault",
            "probability",
            "rpm",
            "channel",
            "velocity",
            "code",
        ]
    cells = [[_one_line(cell(row, c)) for c in columns] for row in rows.to_dict("records")]
    filled = [column for column in zip(columns, *cells, strict=True) if any(column[1:])]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in filled]
    lines = ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
    advice = [
        _one_line(f"{place(row)}: {explanation(row)} {row['action']}".replace(":  ", ": "))
        for row in points
        if row["status"] in NEEDS_WORK or not (row["status"] == "ok" or row["error"])
    ]
    # What could not be checked on sound machines is said once for each reason.
    notes = Counter(explanation(row) for row in points if row["status"] == "ok" and row["reason"])
    advice += [f"{n:,} ok, but: {_one_line(note)}" for note, n in notes.most_common(_MOST_NOTES)]
    return "\n".join([*lines, "", *advice, overview(route)])


def explanation(row: Any) -> str:
    """Return a row's reason as a sentence, unless its action already gives it."""
    reason = cell(row, "reason").rstrip(".")
    if not reason or reason[1:] in row["action"]:
        return ""
    return f"{reason[0].upper()}{reason[1:]}{'' if reason.endswith('?') else '.'}"


def overview(route: Route) -> str:
    """Count the machines by their status, and the files."""
    counts = route.machines["status"].value_counts(sort=False).items()
    unread = f", {len(route.unread):,} without a result" if len(route.unread) else ""
    machines = ", ".join(f"{count:,} {status}" for status, count in counts)
    return f"Machines: {machines}. Files: {len(route.table):,}{unread}."


def errors(route: Route) -> str:
    """Return the causes for which files gave no result."""
    causes: dict[str, list[str]] = {}
    for row in route.unread.to_dict("records"):
        cause = row["error"].rpartition(Path(row["path"]).name or "\n")[2]  # after the file's name
        causes.setdefault(cause, []).append(row["error"])
    lines = [
        _one_line(first) + (f" The same goes for {len(rest):,} more." if rest else "")
        for first, *rest in causes.values()
    ]
    if more := len(lines[_MOST_FILES:]):
        lines[_MOST_FILES:] = [f"... and {more:,} other causes, which --csv and --html list."]
    return "\n".join(lines)


def show(text: str, stream: TextIO) -> None:
    """Print text, also to a terminal whose encoding lacks some of its letters."""
    encoding = stream.encoding or "utf-8"
    with suppress(BrokenPipeError):  # from a reader such as head, which has seen enough
        print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def as_csv(table: pd.DataFrame) -> str:
    """Return the table, with an apostrophe before any text that Excel would take for a formula."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[-=+@]", value) else value

    # With every text in quotes, a program that parts cells at semicolons cannot split one.
    return (
        table.astype(object)
        .map(inert)
        .rename(columns=inert)
        .to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    )


def _one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)
