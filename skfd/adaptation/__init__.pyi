from ._alignment import Alignment as Alignment
from ._alignment import BatchPair as BatchPair
from ._base import AdaptationClassifier as AdaptationClassifier
from ._coral import CORALClassifier as CORALClassifier
from ._dann import DANNClassifier as DANNClassifier
from ._dctln import DCTLNClassifier as DCTLNClassifier
from ._ddc import DDCClassifier as DDCClassifier
from ._wda import WDAClassifier as WDAClassifier
