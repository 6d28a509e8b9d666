"""Domain-adversarial training."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from skfd.adaptation._base import AdaptationClassifier
from skfd.adaptation._training import Alignment
from skfd.nn._batches import Batch
from skfd.nn.losses import reverse_gradient


class Discriminator(Alignment):
    """Learns to tell the machines apart, while the features learn to defeat it."""

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(n_features, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(
        self, source: Tensor, target: Tensor, batch: Batch, weight: float
    ) -> tuple[Tensor, Tensor]:
        logits = self.layers(reverse_gradient(torch.cat([source, target]), weight)).squeeze(1)
        is_target = torch.arange(len(logits), device=logits.device) >= len(source)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, is_target.float())
        return loss, loss


class DANNClassifier(AdaptationClassifier):
    """Adapt by fooling a discriminator of the two machines.

    After Ganin et al., "Domain-Adversarial Training of Neural Networks" (2016).
    ``alignment_weight`` scales the reversed gradient, and is 0.3 when automatic.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    _default_weight = 0.3

    def _alignment(self, n_features: int) -> Alignment:
        return Discriminator(n_features)
