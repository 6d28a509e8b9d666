"""The deep convolutional transfer learning network."""

from __future__ import annotations

from torch import Tensor

from skfd.adaptation._alignment import Alignment, BatchPair
from skfd.adaptation._base import AdaptationClassifier
from skfd.adaptation._dann import Discriminator
from skfd.nn.losses import mmd


class _DiscriminatorAndDiscrepancy(Discriminator):
    def forward(self, pair: BatchPair, weight: float) -> tuple[Tensor, Tensor]:
        adversarial, _ = super().forward(pair, weight)
        discrepancy = mmd(pair.source_features, pair.target_features)
        return adversarial + weight * discrepancy, adversarial + discrepancy


class DCTLNClassifier(AdaptationClassifier):
    """Adapt by a discriminator and the maximum mean discrepancy together.

    The paper's network reads raw signals: pass windows with no transformer, or
    ``module="waveform"``. Any other input works too. ``alignment_weight`` scales both terms,
    and is 1 when automatic.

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
    Guo et al., "Deep Convolutional Transfer Learning Network" (2019).
    """

    default_weight = 1.0

    def make_alignment(self, n_features: int, n_classes: int) -> Alignment:
        return _DiscriminatorAndDiscrepancy(n_features)
