"""Domain-adversarial training."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from skfd.adaptation._alignment import Alignment, BatchPair
from skfd.adaptation._base import AdaptationClassifier
from skfd.nn.losses import reverse_gradient

_HIDDEN = 64  # The discriminator's hidden layer is as wide as the default features.


class Discriminator(Alignment):
    """Learns to tell the machines apart, while the features learn to defeat it."""

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(n_features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1)
        )

    def forward(self, pair: BatchPair, weight: float) -> tuple[Tensor, Tensor]:
        source, target = pair.source_features, pair.target_features
        logits = self.layers(reverse_gradient(torch.cat([source, target]), weight)).squeeze(1)
        is_target = torch.arange(len(logits), device=logits.device) >= len(source)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, is_target.float())
        return loss, loss


class DANNClassifier(AdaptationClassifier):
    """Adapt by fooling a discriminator of the two machines.

    ``alignment_weight`` scales the reversed gradient, and is 0.3 when automatic.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    WDAClassifier : Aligns by optimal transport, and is the one to try first.

    References
    ----------
    Ganin et al., "Domain-Adversarial Training of Neural Networks" (2016).
    """

    default_weight = 0.3

    def make_alignment(self, n_features: int, n_classes: int) -> Alignment:
        return Discriminator(n_features)
