"""The diagnoser's pretrained front end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.diagnosis._network import Judgement, judge, n_features, pretrained_weights
from skfd.features import Facts, SignalTransformer, stated_facts
from skfd.recordings import CONDITIONS, require_windows, stated_pace
from skfd.signal import Analysis, EnvelopeRecipe, Floats, analyse, analysis_settings


class FaultLineReader(SignalTransformer):
    """Features from a network that has read the fault lines of many simulated machines.

    It takes each window's speed as a hint, and needs no bearing. A row holds four logits, and
    then what the network saw.

    Parameters
    ----------
    first : sequence of str, default=()
        The conditions whose logits come first, in this order.
    n_jobs : int, optional
        Threads. By default every core, or this process's share inside a parallel search.

    Attributes
    ----------
    weights_, recipe_ : dict
        The network and the constants of the envelope. A saved model goes on using them.
    """

    def __init__(self, first: Sequence[str] = (), *, n_jobs: int | None = None) -> None:
        self.first = first
        self.n_jobs = n_jobs

    def load(self) -> FaultLineReader:
        """Take up the weights that ship with skfd, which is all that fitting does."""
        self.recipe_, self.weights_ = asdict(EnvelopeRecipe()), pretrained_weights()
        self.output_shape_ = (n_features(self.weights_),)
        return self

    def read(
        self, signals: Floats, facts: NDArray[np.void], *, track: bool = False
    ) -> tuple[Analysis, Judgement]:
        """Analyse and judge signals whose :meth:`describe` gave the same settings."""
        analysis = analyse(
            signals, facts["settings"][0], facts["shaft"], facts["orders"],
            EnvelopeRecipe(**self.recipe_), facts["pace"], track=track,
        )  # fmt: skip
        clues = analysis.readings.clues
        return analysis, judge(clues.reshape(len(clues), -1, clues.shape[-1]), self.weights_)

    def describe(self, stated: Facts, n_samples: int, pace: Floats | None) -> NDArray[np.void]:
        """Return what :meth:`read` must know of each signal."""
        recipe = EnvelopeRecipe(**self.recipe_)
        columns: dict[str, NDArray[Any]] = {
            "settings": analysis_settings(
                n_samples, stated.fs, stated.sensor_fs, stated.shaft, stated.orders, recipe
            ),
            "shaft": stated.shaft,
            "orders": stated.orders,
            "pace": np.full((len(stated.fs), 1), np.nan, np.float32) if pace is None else pace,
        }
        facts = np.empty(len(stated.fs), [(k, v.dtype, v.shape[1:]) for k, v in columns.items()])
        for name, values in columns.items():
            facts[name] = values
        return facts

    def arrange(self, features: Floats) -> Floats:
        """Put the logits of a :class:`Judgement`'s features in the order that was asked for."""
        order = [CONDITIONS.index(name) for name in dict.fromkeys([*self.first, *CONDITIONS])]
        return np.hstack([features[:, order], features[:, len(order) :]])

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        self.load()

    def _row_facts(self, X: Any, signals: NDArray[Any]) -> NDArray[np.void]:
        stated = stated_facts(require_windows(X, "X"))
        stated.require(X, ("rpm",), "its Recording: the nameplate's speed will do")
        stated.check_visible(X, signals)
        return self.describe(stated, signals.shape[2], stated_pace(X))

    def _transform_chunk(self, signals: Floats, facts: NDArray[np.void]) -> Floats:
        _, groups = np.unique(facts["settings"], axis=0, return_inverse=True)
        rows = np.argsort(groups, kind="stable")
        parts = np.split(rows, np.cumsum(np.bincount(groups))[:-1])
        features = [self.read(signals[part], facts[part])[1].features for part in parts]
        return self.arrange(np.concatenate(features)[np.argsort(rows)])
