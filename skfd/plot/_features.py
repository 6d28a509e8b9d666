"""The two machines' learned features, before, during and after adaptation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from skorch.callbacks import Callback

from skfd.nn import infer
from skfd.pipeline import final_step, last_step_input
from skfd.plot._base import Display, class_colors, plain
from skfd.utils import summarize


class FeatureRecorder(Callback):
    """A callback that keeps both machines' learned features after each epoch.

    A model file keeps neither its rows nor its features.

    Parameters
    ----------
    X, X_target : ndarray
        A few hundred rows of each, as the classifier gets them (after any transformers).

    Attributes
    ----------
    features_ : list of (ndarray, ndarray)
        The source's and the target's features, by epoch.
    """

    def __init__(self, X: NDArray[Any], X_target: NDArray[Any]) -> None:
        self.X = X
        self.X_target = X_target
        self.features_: list[tuple[NDArray[Any], ...]] = []

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        """Forget an earlier fit.

        Parameters
        ----------
        net : skorch net
            The one in training.
        **kwargs
            skorch's other arguments, which are ignored.
        """
        self.features_ = []

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        """Keep this epoch's features.

        Parameters
        ----------
        net : skorch net
            The one in training.
        **kwargs
            skorch's other arguments, which are ignored.
        """
        if self.X is None:  # it came from a model file, which holds no rows
            return
        both = self.X, self.X_target
        self.features_.append(tuple(infer(net.module_, np.asarray(X), features=True) for X in both))


@dataclass(eq=False)
class FeatureDisplay(Display):
    """Source and target features on their two main components.

    Each row is scaled to unit length first, since WDA aligns directions.

    Parameters
    ----------
    source, target : ndarray of shape (n, n_features)
        The features.
    y : array-like
        The source's labels.
    y_target : array-like, optional
        Colours the target too. Otherwise it is grey.
    title : str, default=""
        Shown above it.
    """

    source: NDArray[Any]
    target: NDArray[Any]
    y: Any
    y_target: Any = None
    title: str = ""

    _size = (5.5, 4.5)

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, y: Any, X_target: Any, y_target: Any = None, *,
        title: str = "", ax: Axes | None = None,
    ) -> Self:  # fmt: skip
        """Draw a fitted model's features. One fitted without a target shows them unadapted.

        Parameters
        ----------
        model : fitted classifier or pipeline
            Without ``embed``, the input of its last step is drawn.
        X, y : array-like
            The source's rows and labels.
        X_target, y_target : array-like
            The target's rows, and optionally its labels.
        title : str, default=""
            Shown above it.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        embed = getattr(final_step(model), "embed", lambda rows: summarize(np.asarray(rows)))
        source, target = (embed(last_step_input(model, rows)) for rows in (X, X_target))
        return cls(source, target, y, y_target, title).plot(ax)

    @classmethod
    def from_recorder(
        cls,
        recorder: FeatureRecorder,
        y: Any,
        y_target: Any = None,
        *,
        epoch: int,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the features after an epoch.

        Parameters
        ----------
        recorder : FeatureRecorder
            One that took part in a fit.
        y, y_target : array-like
            The labels of its source rows, and optionally of its target rows.
        epoch : int
            Counted from 1.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        display
            With ``ax_`` and ``figure_``.
        """
        if not 1 <= epoch <= len(recorder.features_):
            raise ValueError(
                f"epoch={epoch}, but the recorder holds {len(recorder.features_)} epochs."
            )
        source, target = recorder.features_[epoch - 1]
        return cls(source, target, y, y_target, f"Epoch {epoch}").plot(ax)

    def _draw(self, ax: Axes) -> None:
        both = normalize(np.concatenate([self.source, self.target]))
        source, target = np.split(PCA(2, random_state=0).fit_transform(both), [len(self.source)])
        y = np.asarray(self.y, dtype=object)
        known = np.asarray([None] * len(target) if self.y_target is None else self.y_target, object)
        colors = class_colors(sorted({*y, *known} - {None}))
        for label, color in colors.items():
            ax.scatter(
                source[y == label, 0],
                source[y == label, 1],
                s=45,
                color=color,
                alpha=0.25,
                linewidths=0,
            )
            ax.scatter([], [], marker="s", color=color, label=plain(label))
        shades = [colors.get(label, "0.25") for label in known]
        ax.scatter(target[:, 0], target[:, 1], s=14, color=shades, marker="x", linewidths=0.8)
        ax.scatter([], [], s=45, color="0.7", label="source")
        ax.scatter([], [], s=14, color="0.25", marker="x", label="target")
        ax.set(
            xticks=[],
            yticks=[],
            xlabel="Component 1",
            ylabel="Component 2",
            title=plain(self.title),
        )
        ax.legend(fontsize="small")
