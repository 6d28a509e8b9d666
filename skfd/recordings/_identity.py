"""Which recording a result is about, and the table that puts the two side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

IDENTITY_COLUMNS = ("name", "machine", "point", "time")
# A gap in one of these columns would make pandas turn its whole numbers into floats.
_LABEL_COLUMNS = ("channel", "best_guess")


@dataclass(frozen=True)
class Identity:
    """Where and when a recording was taken. Nothing here changes what is measured in it."""

    name: str | None = None
    machine: str | None = None
    point: str | None = None
    time: pd.Timestamp | float | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)  # the load is one of them

    @classmethod
    def of(cls, stated: Mapping[str, Any]) -> Identity:
        """Pick the identity out of a recording's fields, or the keywords that would make it."""
        name, machine, point = (_text(stated.get(key)) for key in IDENTITY_COLUMNS[:3])
        load = {} if pd.isna(stated.get("load")) else {"load": stated["load"]}
        time = None if pd.isna(stated.get("time")) else stated["time"]
        return cls(name, machine, point, time, load | dict(stated.get("facts") or {}))

    @property
    def moment(self) -> float:
        """The time as a number: the user's own, POSIX seconds, or NaN."""
        if isinstance(self.time, pd.Timestamp):
            return self.time.timestamp()
        return np.nan if self.time is None else self.time


def result_table(
    identities: Sequence[Identity], rows: Sequence[Mapping[str, Any]], columns: Sequence[str]
) -> pd.DataFrame:
    """Return each recording's identity, these columns of its row, and then its other facts."""
    facts = dict.fromkeys(name for identity in identities for name in identity.facts)
    names = list(dict.fromkeys([*IDENTITY_COLUMNS, *columns, *facts]))
    cells = [
        {name: value for name, value in identity.facts.items() if name not in columns}
        | dict(row)
        | {name: getattr(identity, name) for name in IDENTITY_COLUMNS}
        for identity, row in zip(identities, rows, strict=True)
    ]
    table = pd.DataFrame(cells, columns=names)
    for name in set(_LABEL_COLUMNS) & set(columns):
        if table[name].isna().any():
            table[name] = np.array([row.get(name) for row in rows], object)
    return table


def time_index(times: Sequence[Any]) -> pd.Index:
    """Return the recordings' times for a plot's axis, or their numbers if any has none."""
    index = pd.Index(times, name="Time")
    if index.notna().all() and index.dtype != object:
        return index
    return pd.RangeIndex(len(index), name="Recording")


def _text(value: Any) -> str | None:
    return None if value is None else str(value) or None
