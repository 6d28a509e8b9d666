"""What training minimises."""

from __future__ import annotations

from torch import Tensor, nn

from skfd.nn._batches import Batch
from skfd.nn._network import Network


class Objective(nn.Module):
    """Cross-entropy on the labelled rows. A method adds to it by overriding :meth:`terms`.

    An objective's own parameters, such as a discriminator's, are trained too.
    """

    recorded: tuple[str, ...] = ()  # the terms that get a column in the history

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def forward(self, logits: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the mean of the rows' weighted cross-entropies."""
        losses = nn.functional.cross_entropy(
            logits.float(), y.long(), reduction="none", label_smoothing=self.label_smoothing
        )
        return (losses if weights is None else losses * weights).mean()

    def terms(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        """Return the ``loss`` to minimise, the logits as ``y_pred``, and any recorded terms."""
        X, y = batch
        logits = network(X)
        return {"loss": self(logits, y, batch.weights), "y_pred": logits}
