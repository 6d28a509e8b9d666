"""Transfer to a target without labels, by aligning learned features."""

from skfd.adaptation._alignment import Alignment, BatchPair
from skfd.adaptation._base import AdaptationClassifier
from skfd.adaptation._coral import CORALClassifier
from skfd.adaptation._dann import DANNClassifier
from skfd.adaptation._dctln import DCTLNClassifier
from skfd.adaptation._ddc import DDCClassifier
from skfd.adaptation._wda import WDAClassifier

__all__ = [
    "AdaptationClassifier",
    "Alignment",
    "BatchPair",
    "CORALClassifier",
    "DANNClassifier",
    "DCTLNClassifier",
    "DDCClassifier",
    "WDAClassifier",
]
