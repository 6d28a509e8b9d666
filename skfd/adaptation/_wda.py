"""Wasserstein distance-based adaptation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from skfd._checks import check_choice
from skfd.adaptation._base import AdaptationClassifier
from skfd.adaptation._training import Alignment
from skfd.nn._batches import Batch
from skfd.nn.losses import METRICS, wasserstein_distance


class _Transport(Alignment):
    def __init__(self, metric: str) -> None:
        super().__init__()
        self.metric = metric

    def distance(self, source: Tensor, target: Tensor, batch: Batch) -> Tensor:
        return wasserstein_distance(source, target, metric=self.metric, allowed=batch.same_class)


class WDAClassifier(AdaptationClassifier):
    """Adapt to an unlabelled machine by optimal transport of learned features.

    The loss is the source's cross-entropy plus the exact Wasserstein distance between
    the source's and the target's features in each batch, after Zhu et al., "WDA: An
    Improved Wasserstein Distance-Based Transfer Learning Fault Diagnosis Method",
    Sensors 21:4394 (2021). The automatic ``alignment_weight`` is 4 for the angular cost
    and 0.2 for the Euclidean one, on the mean cost of a pair.

    Parameters
    ----------
    {parameters}
    metric : {"angular", "euclidean"}, default="angular"
        The cost of moving one feature vector onto another.

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[[0, 0], [6, 6]], random_state=0)
    >>> model = WDAClassifier(max_epochs=10, random_state=0).fit(X, y, X_target=X + 1)
    >>> model.score(X + 1, y)
    1.0
    """

    metric: str

    def __init__(
        self,
        module: Any = None,
        *,
        alignment_weight: float | str = "auto",
        metric: str = "angular",
        target_proportions: str | Mapping[Any, float] = "estimate",
        warmup: float = 0.3,
        target_batch_norm: bool = True,
        width: int = 16,
        depth: int = 1,
        max_epochs: int = 20,
        min_steps: int = 10,
        batch_size: int = 64,
        lr: float = 0.003,
        lr_decay: str | float = "cosine",
        optimizer: Any = "adamw",
        weight_decay: float = 0.01,
        label_smoothing: float = 0.02,
        class_weight: Any = "balanced",
        device: str = "auto",
        precision: str = "auto",
        callbacks: Sequence[Any] | None = None,
        random_state: Any = None,
        verbose: int | str = "auto",
    ) -> None:
        self._store(locals())

    @property
    def _default_weight(self) -> float:  # type: ignore[override]
        return 4.0 if self.metric == "angular" else 0.2

    def _alignment(self, n_features: int) -> Alignment:
        check_choice(self.metric, "metric", METRICS)
        return _Transport(self.metric)
