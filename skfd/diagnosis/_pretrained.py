"""The network that ships with skfd, as a model that needs no fit and no torch."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skfd.diagnosis._reader import FaultLineReader
from skfd.recordings import CONDITIONS


class _Logits:
    def predict_proba(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        return softmax(features[:, : len(CONDITIONS)].astype(float), axis=1)


class PretrainedDiagnoser:
    """What a :class:`BearingDiagnoser` is before ``fit`` adapts it."""

    def __init__(self) -> None:
        self.classes_ = np.array(sorted(CONDITIONS), object)
        self.transformer_ = FaultLineReader(sorted(CONDITIONS)).load()
        self.classifier_ = _Logits()

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each window's probability of each class."""
        return self.classifier_.predict_proba(self.transformer_.transform(X))
