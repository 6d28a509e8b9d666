"""The skorch net that a fitted classifier hands to its user."""

from __future__ import annotations

from typing import Any

import numpy as np
from skorch import NeuralNetClassifier
from skorch.utils import to_numpy, to_tensor
from torch import Tensor


class FittedNet(NeuralNetClassifier):
    """A stock skorch classifier that takes rows of any float type, and class numbers."""

    def infer(self, x: Any, **fit_params: Any) -> Tensor:
        return super().infer(to_tensor(x, self.device).float(), **fit_params)

    def check_data(self, X: Any, y: Any) -> None:
        if y is not None and not np.isin(to_numpy(y), self.classes_).all():
            raise ValueError(
                f"net_ takes class numbers from 0 to {len(self.classes_) - 1}. Get them with "
                "np.searchsorted(model.classes_, y)."
            )
        super().check_data(X, y)

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        if not training or len(dataset) % self.batch_size != 1:
            return super().get_iterator(dataset, training)
        # Batch normalisation cannot train on a last batch of one row.
        settings = {"batch_size": self.batch_size, "drop_last": True}
        return self.iterator_train(dataset, **settings | self.get_params_for("iterator_train"))
