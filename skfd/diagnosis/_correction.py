"""The diagnoser's trainable part."""

from __future__ import annotations

from typing import Any

import torch
from numpy.typing import NDArray

from skfd.adaptation import WDAClassifier
from skfd.nn import Network, SourceBatches


class CorrectionClassifier(WDAClassifier):
    """WDA for features that begin with a pretrained logit for each class.

    It starts out by passing those logits on, and learns only what to change.
    """

    # The reader has already taken the machine's gain and offset out. What is left between a
    # target and the simulations is a different mix of faults, which must not be undone.
    seeks_common_shift = False
    default_weight = 10.0  # the logits fix most of a row's direction, so angles are small

    def _say_not_aligned(self) -> None:
        """Stay quiet: the pretrained network needs no alignment, and users did not choose one."""

    def _new_network(self, batches: SourceBatches, others: NDArray[Any] | None = None) -> Network:
        network = super()._new_network(batches, others)
        network.head.weight.detach().zero_().fill_diagonal_(1)
        torch.nn.init.zeros_(network.head.bias)
        return network
