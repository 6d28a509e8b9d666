"""Deep domain confusion."""

from __future__ import annotations

from torch import Tensor

from skfd.adaptation._base import AdaptationClassifier
from skfd.adaptation._training import Alignment
from skfd.nn._batches import Batch
from skfd.nn.losses import mmd


class _MeanDiscrepancy(Alignment):
    def distance(self, source: Tensor, target: Tensor, batch: Batch) -> Tensor:
        return mmd(source, target)


class DDCClassifier(AdaptationClassifier):
    """Adapt by the maximum mean discrepancy of the features.

    After Tzeng et al., "Deep Domain Confusion: Maximizing for Domain Invariance" (2014),
    with a mixture of RBF kernels. The automatic ``alignment_weight`` is 10.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    _default_weight = 10.0

    def _alignment(self, n_features: int) -> Alignment:
        return _MeanDiscrepancy()
