"""What every file format is read into, and choosing the channels from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Channel = int | str | Sequence[int | str] | None


@dataclass(eq=False)
class Column:
    """One series of numbers in a file."""

    values: NDArray[Any]
    names: tuple[str, ...] = ()  # its header cells, or its variable's names
    variable: str = ""  # the variable of a .mat file that it belongs to
    problem: str | None = None  # why it cannot be used; raised only if it is needed
    is_timestamp: bool = False

    @property
    def title(self) -> str:
        return repr(self.names[0]) if self.names else "without a name"

    def is_named(self, wanted: str) -> bool:
        return wanted.strip().casefold() in (name.casefold() for name in self.names)


@dataclass
class Contents:
    """The series in a file, and the rate that it states, if any."""

    columns: list[Column] = field(default_factory=list)
    fs: float | None = None


def array_columns(array: NDArray[Any], variable: str = "") -> list[Column]:
    """Split an array into series. Its longer axis is time."""
    if array.dtype.names:
        return [Column(array[name].ravel(), (name,)) for name in array.dtype.names]
    aliases = (variable, variable.rpartition(".")[2]) if variable else ()
    array = np.atleast_1d(array.squeeze())
    if array.ndim > 2 or array.dtype.kind not in "fiu":
        problem = (
            f"{variable or 'the array'} has shape {array.shape} and type {array.dtype}. Save real "
            "numbers as (samples,), (samples, channels) or (channels, samples)."
        )
        return [Column(np.zeros(0), aliases, variable, problem)]
    if array.ndim == 1:
        return [Column(array, aliases, variable)]
    series = array.T if array.shape[0] > array.shape[1] else array
    return [Column(row, (f"{variable}[{i}]", *aliases), variable) for i, row in enumerate(series)]


def choose_channels(columns: list[Column], channel: Channel) -> list[Column]:
    """Return the columns that ``channel`` asks for, or all of them if that is unambiguous."""
    holds = ", ".join(
        f"{i}: {column.title} ({len(column.values)} samples)"
        for i, column in enumerate(columns[:20])
    )
    if not columns:
        raise ValueError("it holds no signal: no column or variable of numbers besides time.")
    if channel is None:
        if len({column.variable for column in columns}) > 1:
            raise ValueError(f"it holds several signals: {holds}. Choose with channel=.")
        chosen = columns
    else:
        chosen = []
        for wanted in [channel] if isinstance(channel, str | int | np.integer) else channel:
            if isinstance(wanted, str):
                found = [column for column in columns if column.is_named(wanted)]
            else:
                found = [columns[wanted]] if -len(columns) <= wanted < len(columns) else []
            is_one_matrix = len({c.variable for c in found}) == 1 and found[0].variable
            if len(found) != 1 and not is_one_matrix:
                raise ValueError(
                    f"channel={wanted!r} matches {len(found)} of its channels, which are "
                    f"{holds}. Give one of these names or numbers."
                )
            chosen += found
    for column in chosen:
        if column.problem:
            raise ValueError(column.problem)
    if len({len(column.values) for column in chosen}) != 1:
        raise ValueError(f"the chosen channels differ in length: {holds}. Narrow channel=.")
    return chosen
