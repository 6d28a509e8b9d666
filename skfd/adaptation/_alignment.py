"""The part of a method that its author writes: a loss between two batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn


@dataclass(frozen=True)
class BatchPair:
    """What the network makes of a source batch and a target batch with the same class mix.

    Where the target is short of a class, source rows of that class fill its batch.

    Parameters
    ----------
    source_features, target_features : Tensor of shape (batch_size, n_features)
        The backbone's output.
    source_logits, target_logits : Tensor of shape (batch_size, n_classes)
        The head's output.
    source_labels : Tensor of shape (batch_size,)
        Class numbers.
    same_class : boolean ndarray of shape (batch_size, batch_size) or None
        Whether each source row has each target row's estimated class. None if the mix was
        stated, not estimated.
    """

    source_features: Tensor
    target_features: Tensor
    source_logits: Tensor
    target_logits: Tensor
    source_labels: Tensor
    same_class: NDArray[np.bool_] | None


class Alignment(nn.Module):
    """A method's loss between the two machines. A subclass overrides :meth:`distance`.

    It is a torch module, and any weights of its own are trained with the network's. An
    adversarial method, whose weight must scale only some gradients, overrides :meth:`forward`.
    """

    def distance(self, pair: BatchPair) -> Tensor:
        """Measure how badly the two batches are aligned.

        Parameters
        ----------
        pair : BatchPair
            The two batches.

        Returns
        -------
        Tensor
            A scalar, which is lower for better aligned batches.
        """
        raise NotImplementedError(f"{type(self).__name__} must define distance(self, pair).")

    def forward(self, pair: BatchPair, weight: float) -> tuple[Tensor, Tensor]:
        """Compute this method's part of the loss.

        Parameters
        ----------
        pair : BatchPair
            The two batches.
        weight : float
            The classifier's ``alignment_weight``.

        Returns
        -------
        term : Tensor
            The scalar that is added to the loss.
        distance : Tensor
            The unweighted value, for ``history_``.
        """
        distance = self.distance(pair)
        return weight * distance, distance
