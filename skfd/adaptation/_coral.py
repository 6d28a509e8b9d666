"""Correlation alignment."""

from __future__ import annotations

from torch import Tensor

from skfd.adaptation._base import AdaptationClassifier
from skfd.adaptation._training import Alignment
from skfd.nn._batches import Batch
from skfd.nn.losses import coral


class _Covariance(Alignment):
    def distance(self, source: Tensor, target: Tensor, batch: Batch) -> Tensor:
        return coral(source, target)


class CORALClassifier(AdaptationClassifier):
    """Adapt by matching the covariances of the features.

    After Sun and Saenko, "Deep CORAL: Correlation Alignment for Deep Domain Adaptation"
    (2016). The automatic ``alignment_weight`` is 100.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    _default_weight = 100.0

    def _alignment(self, n_features: int) -> Alignment:
        return _Covariance()
