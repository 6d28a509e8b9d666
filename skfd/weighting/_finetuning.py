"""The rows and the layers with which a network is fine-tuned on a few labels."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from skfd.nn import Batch, Network, Objective, SourceBatches, batch_norms, infer
from skfd.utils import Indices, sample_size
from skfd.weighting._indicators import accuracy_lost, rescale_by_class

_REPLAY_ROWS = 2048  # At most this many source rows take part in fine-tuning.
_REUSED_VALUES = 2**26  # 256 MB of the frozen stages' output is kept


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
    """Cross-entropy with the batch-norm statistics held, since a few rows would wreck them.

    With ``reuse``, the backbone is a plain sequence that nothing else changes. Each row then passes
    through its frozen stages only once.
    """

    def __init__(self, network: Network, label_smoothing: float, *, reuse: bool) -> None:
        super().__init__(label_smoothing)
        self.norms = batch_norms(network)
        stages = list(network.backbone.children()) if reuse else []
        trains = [any(weight.requires_grad for weight in stage.parameters()) for stage in stages]
        n_frozen = [*trains, True].index(True)
        self.frozen, self.trained = stages[:n_frozen], stages[n_frozen:]
        self.outputs: dict[int, Tensor] = {}  # of the frozen stages, by row

    def terms(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        for norm in self.norms:
            norm.training = False
        if not self.frozen or batch.rows is None:
            return super().terms(network, batch)
        (X, y), rows = batch, batch.rows.tolist()
        if all(row in self.outputs for row in rows):
            hidden = torch.stack([self.outputs[row] for row in rows])
        else:
            hidden = _through(self.frozen, network.scaled(X))
            if len(self.outputs) * hidden[0].numel() < _REUSED_VALUES:
                self.outputs |= {
                    r: h.clone() for r, h in zip(rows, hidden, strict=True) if r not in self.outputs
                }
        if hidden.dim() == 4:
            hidden = hidden.contiguous(memory_format=torch.channels_last)
        logits = network.head(_through(self.trained, hidden).flatten(1))
        return {"loss": self(logits, y, batch.weights), "y_pred": logits}


def _through(stages: list[nn.Module], x: Tensor) -> Tensor:
    for stage in stages:
        x = stage(x)
    return x


def transfer_loss(
    network: Network, source: SourceBatches, X_target: NDArray[Any], y_target: Indices
) -> float:
    """Return :func:`accuracy_lost` for a network that has not seen the target's labels."""
    drawn = _replayed(source, source.trust, network.head.out_features)
    rows, repeats = np.unique(drawn, return_inverse=True)
    on_source = infer(network, source.rows.X[rows]).argmax(axis=1) == source.y[rows]
    return accuracy_lost(on_source[repeats], infer(network, X_target).argmax(axis=1) == y_target)


def finetuning_rows(
    source: SourceBatches, X_target: NDArray[Any], y_target: Indices, n_classes: int, lead: float
) -> tuple[NDArray[Any], Indices, NDArray[np.float64]]:
    """Return rows, labels and draw weights in which every class has the same share.

    The target's rows get ``lead`` of their class's share, and divide the rest with the source's
    rows as equals. So a lead of 0 pools the machines, and 1 leaves the source only the classes
    that have no target label. Only source rows of at least their class's mean weight take part.
    """
    trust = source.trust
    if source.loss_weights is not None:  # Fine-tuning leaves out the rows of low weight.
        trust = trust * (rescale_by_class(source.loss_weights, source.y) >= 1 - 1e-9)
    totals = np.bincount(source.y, trust, n_classes)
    counts = np.bincount(y_target, minlength=n_classes)
    n_source = np.bincount(source.y, trust > 0, n_classes)
    pooled = n_source / np.maximum(n_source + counts, 1)
    source_share = pooled * np.where(counts > 0, 1 - lead, 1)
    rows, weights = np.empty(0, np.intp), np.empty(0)
    if source_share.any():
        odds = trust * (source_share / np.where(totals > 0, totals, 1))[source.y]
        rows, repeats = np.unique(_replayed(source, odds, n_classes), return_counts=True)
        weights = repeats * source_share.sum() / repeats.sum()
    return (
        np.concatenate([X_target, source.rows.X[rows]]),
        np.r_[y_target, source.y[rows]],
        np.r_[(1 - source_share[y_target]) / counts[y_target], weights],
    )


def _replayed(source: SourceBatches, odds: NDArray[np.float64], n_classes: int) -> Indices:
    size = sample_size(source.rows.X, 8 * n_classes, _REPLAY_ROWS)
    return source.rows.draw(source.rng, (1, size), source.y, odds)[0]
