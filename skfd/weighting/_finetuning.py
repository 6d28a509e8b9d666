"""The rows and the layers with which a network is fine-tuned on a few labels."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from skfd.nn import Batch, Network, Objective, SourceBatches, batch_norms
from skfd.utils import Indices

# Source rows that stand in for unlabelled classes: eight batches, or 64 MB if that is fewer.
_REPLAY_ROWS = 512
_REPLAY_VALUES = 2**24


def check_freeze(freeze: Any) -> None:
    """Raise unless ``freeze`` names layers."""
    is_count = isinstance(freeze, Integral) and not isinstance(freeze, bool) and int(freeze) >= 0
    if not is_count and freeze not in (None, "none", "stem", "backbone"):
        raise ValueError(
            f"freeze must be 'stem', 'backbone', None or a number of stages; got {freeze!r}."
        )


def freeze_layers(network: Network, freeze: Any) -> None:
    """Stop training the backbone's first stages, which are its children that have weights."""
    stages = [network.backbone]
    while len(stages) == 1 and any(True for _ in stages[0].children()):  # look inside a wrapper
        stages = [part for part in stages[0].children() if any(True for _ in part.parameters())]
    if freeze == "backbone":
        network.backbone.requires_grad_(False)
        return
    for stage in stages[: {None: 0, "none": 0, "stem": 1}.get(freeze, freeze)]:
        stage.requires_grad_(False)


class FineTuneObjective(Objective):
    """Cross-entropy with the batch-norm statistics held, since a few rows would wreck them."""

    def __init__(self, network: Network, label_smoothing: float) -> None:
        super().__init__(label_smoothing)
        self.norms = batch_norms(network)

    def terms(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        for norm in self.norms:
            norm.training = False
        return super().terms(network, batch)


def finetuning_rows(
    source: SourceBatches, X_target: NDArray[Any], y_target: Indices, n_classes: int
) -> tuple[NDArray[Any], Indices, NDArray[np.float64]]:
    """Return rows, labels and draw weights in which every class has the same share.

    Source rows stand in for a class with no target label, so that it is not forgotten.
    """
    size = int(np.clip(_REPLAY_VALUES // X_target[0].size, 8 * n_classes, _REPLAY_ROWS))
    trust = source.weights * (1 if source.loss_weights is None else source.loss_weights)
    totals = np.bincount(source.y, trust, n_classes)
    counts = np.bincount(y_target, minlength=n_classes)
    unlabelled = (counts == 0) & (totals > 0)
    rows, weights = np.empty(0, np.intp), np.empty(0)
    if unlabelled.any():
        odds = np.where(unlabelled[source.y], trust / np.where(totals > 0, totals, 1)[source.y], 0)
        drawn = source.rows.draw(source.rng, (1, size), source.y, odds)
        rows, repeats = np.unique(drawn, return_counts=True)
        weights = repeats * unlabelled.sum() / size
    return (
        np.concatenate([X_target, source.rows.X[rows]]),
        np.r_[y_target, source.y[rows]],
        np.r_[1 / counts[y_target], weights],
    )
