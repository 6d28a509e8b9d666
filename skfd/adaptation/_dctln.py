"""The deep convolutional transfer learning network."""

from __future__ import annotations

from torch import Tensor

from skfd.adaptation._base import AdaptationClassifier
from skfd.adaptation._dann import Discriminator
from skfd.adaptation._training import Alignment
from skfd.nn._batches import Batch
from skfd.nn.losses import mmd


class _DiscriminatorAndDiscrepancy(Discriminator):
    def forward(
        self, source: Tensor, target: Tensor, batch: Batch, weight: float
    ) -> tuple[Tensor, Tensor]:
        adversarial, _ = super().forward(source, target, batch, weight)
        discrepancy = mmd(source, target)
        return adversarial + weight * discrepancy, adversarial + discrepancy


class DCTLNClassifier(AdaptationClassifier):
    """Adapt by a discriminator and the maximum mean discrepancy together.

    After Guo et al., "Deep Convolutional Transfer Learning Network" (2019). That network
    reads raw signals: pass windows with no transformer, or ``module="waveform"``. Any other
    input works too. ``alignment_weight`` scales both terms, and is 1 when automatic.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    _default_weight = 1.0

    def _alignment(self, n_features: int) -> Alignment:
        return _DiscriminatorAndDiscrepancy(n_features)
