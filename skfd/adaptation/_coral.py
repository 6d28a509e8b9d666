"""Correlation alignment."""

from __future__ import annotations

from torch import Tensor

from skfd.adaptation._alignment import Alignment, BatchPair
from skfd.adaptation._base import AdaptationClassifier
from skfd.nn.losses import coral


class _Covariance(Alignment):
    def distance(self, pair: BatchPair) -> Tensor:
        return coral(pair.source_features, pair.target_features)


class CORALClassifier(AdaptationClassifier):
    """Adapt by matching the covariances of the features.

    The automatic ``alignment_weight`` is 100.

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
    Sun and Saenko, "Deep CORAL: Correlation Alignment for Deep Domain Adaptation" (2016).
    """

    default_weight = 100.0

    def make_alignment(self, n_features: int, n_classes: int) -> Alignment:
        return _Covariance()
