"""Wasserstein distance-based adaptation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from skfd.adaptation._alignment import Alignment, BatchPair
from skfd.adaptation._base import AdaptationClassifier
from skfd.nn.losses import METRICS, wasserstein_distance
from skfd.utils import check_choice


class _Transport(Alignment):
    def __init__(self, metric: str) -> None:
        super().__init__()
        self.metric = metric

    def distance(self, pair: BatchPair) -> Tensor:
        return wasserstein_distance(
            pair.source_features, pair.target_features, metric=self.metric, allowed=pair.same_class
        )


class WDAClassifier(AdaptationClassifier):
    """Adapt to an unlabelled machine by optimal transport of learned features.

    The loss is the source's cross-entropy plus the exact Wasserstein distance between
    the source's and the target's features in each batch. The automatic ``alignment_weight``
    is 4 for the angular cost and 0.2 for the Euclidean one, on the mean cost of a pair.

    Parameters
    ----------
    {parameters}
    metric : {"angular", "euclidean"}, default="angular"
        The cost of moving one feature vector onto another.

    Attributes
    ----------
    {attributes}

    See Also
    --------
    DDCClassifier, CORALClassifier, DANNClassifier, DCTLNClassifier : Other alignment losses.
    MOTLClassifier : For a target with a few labels.

    References
    ----------
    Zhu et al., "WDA: An Improved Wasserstein Distance-Based Transfer Learning Fault Diagnosis
    Method", Sensors 21:4394 (2021).

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[[0, 0], [6, 6]], random_state=0)
    >>> model = WDAClassifier(max_epochs=10, random_state=0).fit(X, y, X_target=X + 1)
    >>> model.score(X + 1, y)
    1.0
    """

    def __init__(
        self,
        module: Any = None,
        *,
        alignment_weight: float | str = "auto",
        metric: str = "angular",
        target_proportions: str | Mapping[Any, float] = "estimate",
        warmup: float | str = "auto",
        target_batch_norm: bool = True,
        always_align: bool = False,
        width: int = 16,
        depth: int = 1,
        max_epochs: int = 20,
        min_steps: int = 10,
        batch_size: int = 64,
        lr: float = 0.003,
        lr_decay: str | float = "cosine",
        optimizer: Any = "adamw",
        optimizer_params: Mapping[str, Any] | None = None,
        module_params: Mapping[str, Any] | None = None,
        weight_decay: float = 0.01,
        label_smoothing: float = 0.02,
        class_weight: Any = "balanced",
        device: str = "auto",
        precision: str = "auto",
        callbacks: Sequence[Any] | None = None,
        validation_fraction: float | str = "auto",
        random_state: Any = None,
        verbose: int | str = "auto",
    ) -> None:
        super().__init__(
            module,
            alignment_weight=alignment_weight,
            target_proportions=target_proportions,
            warmup=warmup,
            target_batch_norm=target_batch_norm,
            always_align=always_align,
            width=width,
            depth=depth,
            max_epochs=max_epochs,
            min_steps=min_steps,
            batch_size=batch_size,
            lr=lr,
            lr_decay=lr_decay,
            optimizer=optimizer,
            optimizer_params=optimizer_params,
            module_params=module_params,
            weight_decay=weight_decay,
            label_smoothing=label_smoothing,
            class_weight=class_weight,
            device=device,
            precision=precision,
            callbacks=callbacks,
            validation_fraction=validation_fraction,
            random_state=random_state,
            verbose=verbose,
        )
        self.metric = metric

    @property
    def default_weight(self) -> float:  # type: ignore[override]
        """The automatic ``alignment_weight``."""
        return 4.0 if self.metric == "angular" else 0.2

    def make_alignment(self, n_features: int, n_classes: int) -> Alignment:
        check_choice(self.metric, "metric", METRICS)
        return _Transport(self.metric)
