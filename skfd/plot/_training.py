"""What happened in training: the losses, and which source data was trusted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skfd.pipeline import final_step
from skfd.plot._base import Display, plain
from skfd.recordings import rows_by_recording
from skfd.utils import is_windows


@dataclass(eq=False)
class TrainingCurveDisplay(Display):
    """The losses by epoch.

    Parameters
    ----------
    history : DataFrame
        One row per epoch, as in a classifier's ``history_``.
    """

    history: pd.DataFrame

    @classmethod
    def from_estimator(cls, model: Any, *, ax: Axes | None = None) -> Self:
        """Draw a fit's history.

        Parameters
        ----------
        model : fitted neural classifier
            Or a pipeline that ends in one.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        if not hasattr(final_step(model), "history_"):
            raise ValueError("The model has no history_. Pass a fitted neural classifier.")
        return cls(pd.DataFrame(final_step(model).history_)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        if "stage" in self.history:
            for stage, rows in self.history.groupby("stage", sort=False):
                ax.plot(rows["epoch"], rows["train_loss"], label=stage)
        else:
            for name in self.history.filter(regex="_loss$"):
                ax.plot(
                    self.history["epoch"], self.history[name], label=str(name).replace("_", " ")
                )
        ax.set(xlabel="Epoch", ylabel="Loss", ylim=(0, None))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend()


@dataclass(eq=False)
class SourceWeightDisplay(Display):
    """The mean weight of each source recording, with the least trusted at the top.

    Parameters
    ----------
    weights : Series
        Mean weights by name.
    most : int, default=30
        How many of the lowest to show.
    """

    weights: pd.Series
    most: int = 30

    _size = (6.5, 5.5)

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, *, groups: Any = None, most: int = 30, ax: Axes | None = None
    ) -> Self:
        """Draw the weights that a fit gave to its source.

        Parameters
        ----------
        model : fitted estimator
            One that weighs its source, or a pipeline that ends in one.
        X : array-like or windows
            The source that it was fitted on.
        groups : array-like, optional
            Each row's recording. Plain arrays need it.
        most : int, default=30
            How many of the lowest to show.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        step = final_step(model)
        weights = getattr(step, "source_weights_", getattr(step, "weights_", ()))
        if len(weights) != len(X):
            raise ValueError(
                "Pass a fitted model that weighs its source, and that same source as X."
            )
        if groups is not None:
            return cls(pd.Series(weights).groupby(np.asarray(groups)).mean(), most).plot(ax)
        if not is_windows(X):
            raise ValueError("X is not windows, so pass groups= with each row's recording.")
        recordings = rows_by_recording(X)
        names = [
            f"{X['machine'][r[0]]} {X['name'][r[0]] or f'#{i}'}".strip()
            for i, r in enumerate(recordings)
        ]
        return cls(pd.Series([weights[rows].mean() for rows in recordings], names), most).plot(ax)

    def _draw(self, ax: Axes) -> None:
        shown = self.weights.sort_values().head(self.most)
        bars = ax.barh(range(len(shown)), shown, tick_label=[plain(name) for name in shown.index])
        ax.bar_label(bars, fmt="%.2f", padding=2, fontsize="small")
        ax.set(xlim=(0, 1.1), ylim=(len(shown) - 0.4, -0.6), xlabel="Mean source weight")
