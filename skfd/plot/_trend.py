"""Fault probability over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes

from skfd.diagnosis import recording_probabilities, window_votes
from skfd.plot._base import Display, class_colors, label_time_axis, one_machine, plain
from skfd.recordings import identities, rows_by_recording, time_index


@dataclass(eq=False)
class FaultTrendDisplay(Display):
    """Each class's probability over time, for one machine.

    A recording of a stopped machine, or from a faulty sensor, leaves a gap.

    Parameters
    ----------
    probabilities : DataFrame
        One column per class. The index is the time, and its name labels the axis.
    """

    probabilities: pd.DataFrame

    @classmethod
    def from_estimator(cls, model: Any, X: Any, *, ax: Axes | None = None) -> Self:
        """Draw a point per recording at its ``time``, or per window if there is one recording."""
        X = one_machine(X)
        if len(recordings := rows_by_recording(X)) == 1:
            seconds = pd.Index(X["start"], name="Time in the recording (s)")
            table = pd.DataFrame(window_votes(model, X), seconds, model.classes_)
        else:
            times = time_index(identities(X, recordings)["time"])
            table = pd.DataFrame(recording_probabilities(model, X), times, model.classes_)
        return cls(table.sort_index()).plot(ax)

    def _draw(self, ax: Axes) -> None:
        table = self.probabilities
        for label, color in class_colors(table.columns).items():
            ax.plot(table.index, table[label], marker=".", color=color, label=plain(label))
        label_time_axis(ax, table.index)
        ax.set(ylabel="Probability", ylim=(-0.03, 1.03))
        ax.legend(loc="center left")
