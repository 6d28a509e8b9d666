"""Fault probability over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes

from skfd.diagnosis import Consultant, sound_probabilities, verdict_rows
from skfd.plot._base import Display, class_colors, label_time_axis, one_point, plain
from skfd.recordings import time_index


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
        """Draw a point for each recording at its time, or for each window of a single one.

        Parameters
        ----------
        model : fitted classifier or None
            As in :func:`~skfd.diagnose`.
        X : list of Recording, or windows
            Of one point of one machine.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        consultant = Consultant(model)
        recordings, opinions = consultant.study(X)
        one_point(recordings)
        if len(recordings) == 1:
            seconds, proba = consultant.by_window(X)
            times = pd.Index(seconds, name="Time in the recording (s)")
        else:
            rows = verdict_rows(recordings, opinions, consultant.baselines, {})
            proba = sound_probabilities(opinions, (row["code"] for row in rows))
            times = time_index([evidence.identity.time for evidence in recordings])
        table = pd.DataFrame(proba, times, consultant.labels)
        return cls(table.sort_index()).plot(ax)

    def _draw(self, ax: Axes) -> None:
        table = self.probabilities
        for label, color in class_colors(table.columns).items():
            ax.plot(table.index, table[label], marker=".", color=color, label=plain(label))
        label_time_axis(ax, table.index)
        ax.set(ylabel="Probability", ylim=(-0.03, 1.03))
        ax.legend(loc="center left")
