"""Fault probability over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import matplotlib.dates
import pandas as pd
from matplotlib.axes import Axes

from skfd.diagnosis import window_votes
from skfd.plot._base import Display, class_colors, plain
from skfd.recordings import recording_times, require_windows, rows_by_recording


@dataclass(eq=False)
class FaultTrendDisplay(Display):
    """Each class's probability over time, for one machine.

    Parameters
    ----------
    probabilities : DataFrame
        One column per class. The index is the time, and its name labels the axis.
    """

    probabilities: pd.DataFrame

    @classmethod
    def from_estimator(cls, model: Any, X: Any, *, ax: Axes | None = None) -> Self:
        """Draw a point per recording at its ``time``, or per window if there is one recording."""
        X = require_windows(X, "X")
        if len(machines := set(X["machine"].tolist())) > 1:
            raise ValueError(
                f"X holds the machines {sorted(machines)}. Choose one: X[X['machine'] == name]."
            )
        table = pd.DataFrame(window_votes(model, X), columns=model.classes_)
        recordings = rows_by_recording(X)
        if len(recordings) == 1:
            table.index = pd.Index(X["start"], name="Time in the recording (s)")
        else:
            table = pd.DataFrame([table.iloc[rows].mean() for rows in recordings])
            times = recording_times(X, [rows[0] for rows in recordings])
            table.index = (
                pd.Index(times, name="Time")
                if times.notna().all()
                else table.index.rename("Recording")
            )
        return cls(table.sort_index()).plot(ax)

    def _draw(self, ax: Axes) -> None:
        table = self.probabilities
        for label, color in class_colors(table.columns).items():
            ax.plot(table.index, table[label], marker=".", color=color, label=plain(label))
        if isinstance(table.index, pd.DatetimeIndex):
            ax.xaxis.set_major_formatter(
                matplotlib.dates.ConciseDateFormatter(ax.xaxis.get_major_locator())
            )
        ax.set(xlabel=table.index.name, ylabel="Probability", ylim=(-0.03, 1.03))
        ax.legend(loc="center left")
