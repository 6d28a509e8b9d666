"""What every file format is read into."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skfd.utils import check_memory

SHORTEST_SIGNAL = 16  # beside longer ones, shorter variables and sheets hold settings
_BYTES_PER_SAMPLE = 40  # as measured: the file's own array, and copies in float64


@dataclass(eq=False)
class Column:
    """One series of numbers in a file."""

    values: NDArray[Any]
    name: str = ""  # as written, so perhaps with its unit
    unit: str = ""  # if the file states it apart from the name
    group: str = ""  # its variable, sheet or group. Two are never joined unasked.
    step: tuple[float, float] | None = None  # stated seconds per sample, and their relative error
    problem: str | None = None  # why it cannot be used, which is raised only if it is needed
    is_note: bool = False  # a setting, or a few cells beside the table

    @property
    def title(self) -> str:
        parts = [self.group] if self.group.endswith(self.name) else [self.group, self.name]
        return repr(".".join(filter(None, parts))) if any(parts) else "without a name"


def array_columns(array: NDArray[Any], variable: str = "") -> list[Column]:
    """Split an array into series. Its longer axis is time."""
    if array.dtype.names:
        return [Column(array[name].ravel(), name, group=variable) for name in array.dtype.names]
    array, name = np.atleast_1d(array.squeeze()), variable.rpartition(".")[2]
    if array.ndim > 2 or array.dtype.kind not in "fiu":
        problem = (
            f"{variable or 'the array'} has shape {array.shape} and type {array.dtype}. Save real "
            "numbers as (samples,), (samples, channels) or (channels, samples)."
        )
        return [Column(np.zeros(0), name, group=variable, problem=problem)]
    if array.ndim == 1:
        return [Column(array, name, group=variable)]
    return [Column(row, group=variable) for row in min(array, array.T, key=len)]


def typed_column(values: Any, name: str) -> Column | None:
    """Return a series of numbers as it is, one of times as the clock, and None for any other."""
    series = pd.Series(values)
    if series.dtype.kind in "mM" and len(series):
        return Column((series - series.iloc[0]).dt.total_seconds().to_numpy(), "time", "s")
    return Column(series.to_numpy(), name) if series.dtype.kind in "fiu" else None


def check_size(n_samples: float = 0, n_bytes: float = 0) -> None:
    """Refuse a file whose samples, and this many bytes besides, would not fit in memory."""
    total = n_samples * _BYTES_PER_SAMPLE + n_bytes
    check_memory(total, "Reading it", "Cut it into shorter files.")
