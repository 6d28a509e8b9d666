"""Deep domain confusion."""

from __future__ import annotations

from torch import Tensor

from skfd.adaptation._alignment import Alignment, BatchPair
from skfd.adaptation._base import AdaptationClassifier
from skfd.nn.losses import mmd


class _MeanDiscrepancy(Alignment):
    def distance(self, pair: BatchPair) -> Tensor:
        return mmd(pair.source_features, pair.target_features)


class DDCClassifier(AdaptationClassifier):
    """Adapt by the maximum mean discrepancy of the features.

    It uses a mixture of RBF kernels. The automatic ``alignment_weight`` is 10.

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
    Tzeng et al., "Deep Domain Confusion: Maximizing for Domain Invariance" (2014).
    """

    default_weight = 10.0

    def make_alignment(self, n_features: int, n_classes: int) -> Alignment:
        return _MeanDiscrepancy()
