"""The diagnoser's pretrained front end."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.evidence import Network, pretrained_network, score
from skfd.features import SignalTransformer, stated_facts
from skfd.recordings import CONDITIONS, require_windows, stated_pace
from skfd.signal import EnvelopeRecipe, Floats, analyse, analysis_settings, propose_readings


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

    @property
    def network(self) -> Network:
        """The network that was taken up at ``fit``."""
        return Network(self.weights_, self.recipe_)

    def arrange(self, features: Floats) -> Floats:
        """Put the logits of the network's features in the order that was asked for."""
        order = [CONDITIONS.index(name) for name in dict.fromkeys([*self.first, *CONDITIONS])]
        return np.hstack([features[:, order], features[:, len(order) :]])

    def _prepare(self, X: Any, signals: NDArray[Any]) -> None:
        network = deepcopy(pretrained_network())
        self.weights_, self.recipe_ = network.weights, network.recipe

    def _row_facts(self, X: Any, signals: NDArray[Any]) -> NDArray[np.void]:
        stated, pace = stated_facts(require_windows(X, "X")), stated_pace(X)
        stated.require(X, ("rpm",), "its Recording: the nameplate's speed will do")
        stated.check_visible(X, signals)
        columns: dict[str, NDArray[Any]] = {
            "settings": analysis_settings(
                signals.shape[2], stated.fs, stated.sensor_fs, stated.shaft, stated.orders,
                EnvelopeRecipe(**self.recipe_),
            ),
            "shaft": stated.shaft,
            "orders": stated.orders,
            "pace": np.full((len(X), 1), np.nan, np.float32) if pace is None else pace,
        }  # fmt: skip
        facts = np.empty(len(X), [(k, v.dtype, v.shape[1:]) for k, v in columns.items()])
        for name, values in columns.items():
            facts[name] = values
        return facts

    def _transform_chunk(self, signals: Floats, facts: NDArray[np.void]) -> Floats:
        _, groups = np.unique(facts["settings"], axis=0, return_inverse=True)
        rows = np.argsort(groups, kind="stable")
        parts = np.split(rows, np.cumsum(np.bincount(groups))[:-1])
        features = [self._read(signals[part], facts[part]) for part in parts]
        return self.arrange(np.concatenate(features)[np.argsort(rows)])

    def _read(self, signals: Floats, facts: NDArray[np.void]) -> Floats:
        """Return the features of signals that share their settings."""
        recipe, shaft = EnvelopeRecipe(**self.recipe_), facts["shaft"]
        spectra = analyse(signals, facts["settings"][0], shaft, recipe, facts["pace"]).spectra
        return score(
            propose_readings(spectra, shaft, facts["orders"]).clues, self.weights_
        ).features
