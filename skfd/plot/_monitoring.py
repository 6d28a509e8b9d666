"""A machine's indicators, and its envelope spectrum, over time."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from skfd.evidence import Evidence, gather_evidence, pretrained_network
from skfd.plot._base import COLORS, Display, channel_number, label_time_axis, one_point, plain
from skfd.recordings import time_index
from skfd.signal import AXES
from skfd.utils import Values, spread_sample

_STATUS_COLORS = {"watch": "#F0E442", "alert": "#E69F00", "danger": "#C00000", "no data": "#999999"}
_WATERFALL_ROWS, _WATERFALL_BINS = 400, 500  # about a figure's pixels
_LINE_COLORS = ("#0072B2", "#000000", "#009E73", "#CC79A7")
_LEAST_TOP = 30  # percent, so that a healthy spectrum does not look dramatic
_BLIND_HZ = 1000  # shown if the bearing or the speed is not known


@dataclass(eq=False)
class IndicatorTrendDisplay(Display):
    """One machine's indicators over time, with the baseline, the limits and the status.

    Parameters
    ----------
    rises : DataFrame
        dB over the baseline, with one column per indicator. The index is the time.
    alert, danger : DataFrame
        The limits, likewise.
    status : Series
        Each recording's, by time. It shades the background.
    title : str, default=""
        Shown above it.
    """

    rises: pd.DataFrame
    alert: pd.DataFrame
    danger: pd.DataFrame
    status: pd.Series
    title: str = ""

    @classmethod
    def from_estimator(
        cls,
        monitor: Any,
        X: Any,
        *,
        indicators: list[str] | None = None,
        channel: str | int | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a monitor's view of one point of one machine.

        Parameters
        ----------
        monitor : Monitor
            A fitted one.
        X : list of Recording, or windows
            The point's history.
        indicators : list of str, optional
            By default the one that the alerts name most, and the one that comes nearest to danger.
        channel : str or int, optional
            By default that of the latest alert.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        recordings = gather_evidence(X, pretrained_network(), monitor.n_jobs)
        one_point(recordings)
        tables = monitor.assess(recordings), monitor.indicators(recordings)
        return cls.from_tables(*tables, indicators=indicators, channel=channel, ax=ax)

    @classmethod
    def from_tables(
        cls,
        table: pd.DataFrame,
        levels: pd.DataFrame,
        *,
        indicators: list[str] | None = None,
        channel: str | int | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw what a monitor returned for one point of one machine.

        Parameters
        ----------
        table, levels : DataFrame
            From ``assess`` and from ``indicators``.
        indicators, channel
            As in :meth:`from_estimator`.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        named = table.dropna(subset="indicator")
        if named.empty:
            raise ValueError(f"There is no trend to draw: {table['reason'].iloc[0]}.")
        if (alerts := named["status"] != "ok").any():
            named = named[alerts]
        if channel is None:
            channel = named.sort_values("time", kind="stable")["channel"].iloc[-1]
        named = named[named["channel"] == channel] if channel in set(named["channel"]) else named
        if not (own := levels["channel"] == channel).any():
            raise ValueError(f"channel must be one of {levels['channel'].unique().tolist()}.")
        levels = levels[own].set_index("indicator", append=True)
        known = levels.index.unique("indicator").tolist()
        if indicators is None:
            to_danger = (levels["level"] - levels["danger"]).dropna()
            indicators = [named["indicator"].mode()[0], *(to_danger.nlargest(1).index.unique(1))]
            indicators = [name for name in dict.fromkeys(indicators) if name in known]
        if not set(indicators) <= set(known):
            raise ValueError(f"indicators must be among {known}; got {indicators}.")

        times = time_index(table["time"])
        rises, alert, danger = (
            (levels[column] - levels["baseline"]).unstack().reindex(table.index)[indicators]
            .set_axis(times).sort_index()
            for column in ("level", "alert", "danger")
        )  # fmt: skip
        status = table["status"].set_axis(times).sort_index()
        names = table.reindex(columns=["machine", "point"]).iloc[0].dropna()
        title = " ".join([*names, f"channel {channel}"])
        return cls(rises, alert, danger, status, title).plot(ax)

    def _draw(self, ax: Axes) -> None:
        times = self.rises.index
        for status, color in _STATUS_COLORS.items():
            if (marked := (self.status == status).to_numpy()).any():
                ax.fill_between(
                    times, 0, marked, step="mid", transform=ax.get_xaxis_transform(),
                    color=color, alpha=0.2, linewidth=0, label=status,
                )  # fmt: skip
        ax.axhline(0, color="black", linewidth=0.8, label="baseline")
        for name, color in zip(self.rises, cycle(_LINE_COLORS), strict=False):
            ax.plot(
                times, self.rises[name], ".-", color=color, markersize=3, linewidth=0.7, label=name
            )
            for limit, style in (self.alert, "--"), (self.danger, ":"):
                ax.plot(times, limit[name], style, color=color, linewidth=1)
        for label, style in ("alert limit", "--"), ("danger limit", ":"):
            ax.plot(times[:0], [], style, color="grey", label=label)
        label_time_axis(ax, times)
        ax.set(ylabel="Rise over the baseline (dB)", title=plain(self.title))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


@dataclass(eq=False)
class EnvelopeWaterfallDisplay(Display):
    """One channel's envelope spectrum over time, in which a fault's lines grow.

    Parameters
    ----------
    depths : DataFrame
        The depth of modulation. The index is the time, and the columns are Hz.
    fault_frequencies : dict
        Hz of ``"outer"``, ``"inner"`` and ``"ball"``, if they are known.
    title : str, default=""
        Shown above it.
    """

    depths: pd.DataFrame
    fault_frequencies: dict[str, float]
    title: str = ""

    @classmethod
    def from_windows(cls, X: Any, *, channel: str | int = 0, ax: Axes | None = None) -> Self:
        """Draw up to 400 recordings of one point of one machine.

        Parameters
        ----------
        X : list of Recording, or windows
            The point's history.
        channel : str or int, default=0
            A name or a number.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        recordings = gather_evidence(X, pretrained_network())
        title = f"{one_point(recordings)} channel {channel}".strip()
        times = time_index([evidence.identity.time for evidence in recordings])
        shown = spread_sample(np.argsort(times), _WATERFALL_ROWS)
        lines = np.median([e.orders[:3] * e.rpm / 60 for e in recordings], axis=0)
        faults = {} if np.isnan(lines).any() else dict(zip(AXES, lines.tolist(), strict=True))
        edges = np.linspace(0, 3.4 * lines.max() if faults else _BLIND_HZ, _WATERFALL_BINS + 1)
        rows = [_deepest(recordings[i], channel, edges) for i in shown]
        depths = pd.DataFrame(rows, times[shown], (edges[1:] + edges[:-1]) / 2)
        return cls(depths, faults, title).plot(ax)

    def _draw(self, ax: Axes) -> None:
        percent = 100 * self.depths.to_numpy().T
        top = max(_LEAST_TOP, np.quantile(np.nan_to_num(percent), 0.999))
        self.im_ = ax.pcolormesh(
            self.depths.index, self.depths.columns, percent, cmap="Greys", vmin=0, vmax=top
        )
        ax.figure.colorbar(self.im_, ax=ax, label="Envelope modulation (%)")
        for fault, hz in self.fault_frequencies.items():
            ax.plot(
                [0, 0, 0], hz * np.arange(1, 4), ">", color=COLORS[fault], label=fault,
                transform=ax.get_yaxis_transform(), clip_on=False,
            )  # fmt: skip
        label_time_axis(ax, self.depths.index)
        ax.set(ylabel="Frequency (Hz)", title=plain(self.title))
        if self.fault_frequencies:
            ax.legend(loc="upper left", fontsize="small")


def _deepest(evidence: Evidence, channel: str | int, edges: Values) -> Values:
    """Return the greatest depth of modulation between these Hz, or NaN where it is not known."""
    depths = np.r_[evidence.envelope[channel_number(evidence, channel)], np.nan]
    bins = np.fmin(np.rint(edges / evidence.envelope_hz), len(depths) - 1).astype(np.intp)
    return 2 * np.fmax.reduceat(depths, bins)[:-1]  # a depth m makes two lines of m / 2
