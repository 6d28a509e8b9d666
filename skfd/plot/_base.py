"""What the displays share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any, Self

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from skfd.evidence import Evidence
from skfd.recordings import Channel, condition_of

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = {"normal": "#009E73", "inner": "#D55E00", "outer": "#0072B2", "ball": "#CC79A7"}


class Display:
    """Holds what is drawn. After :meth:`plot`, it has ``ax_`` and ``figure_``."""

    _size = (7.5, 4.0)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw what the display holds.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        if ax is None:
            _, ax = plt.subplots(figsize=self._size, layout="constrained")
        self._draw(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError


def plain(text: Any) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def class_colors(labels: Iterable[Any]) -> dict[Any, Any]:
    """Give the four conditions their own colours, and other labels the default ones."""
    conditions = {label: condition_of(label) for label in labels}
    if None not in conditions.values() and len(set(conditions.values())) == len(conditions):
        return {label: COLORS[str(condition)] for label, condition in conditions.items()}
    return dict(zip(conditions, cycle(f"C{i}" for i in range(10)), strict=False))


def one_point(recordings: Sequence[Evidence]) -> str:
    """Return the name of the recordings' machine and point, or raise if they are of several."""
    for field in "machine", "point":
        if len(names := {getattr(e.identity, field) or "" for e in recordings}) > 1:
            raise ValueError(
                f"X holds the {field}s {sorted(names)}. Choose one, as in X[X['{field}'] == name]."
            )
    identity = recordings[0].identity
    return " ".join(filter(None, [identity.machine, identity.point]))


def channel_number(evidence: Evidence, channel: Channel) -> int:
    """Return the position of a channel that is given by its name or its number."""
    if channel in evidence.channels:
        return evidence.channels.index(channel)
    if channel not in range(len(evidence.channels)):
        raise ValueError(f"channel must be one of {evidence.channels}; got {channel!r}.")
    return int(channel)


def label_time_axis(ax: Axes, index: pd.Index) -> None:
    """Name the horizontal axis after an index, and keep its dates short."""
    if isinstance(index, pd.DatetimeIndex):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.set_xlabel(index.name)
