"""The training loop that every method shares."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, EarlyStopping, EpochTimer
from torch import Tensor, nn
from tqdm import tqdm

from skfd.nn._batches import Batch, row_chunks
from skfd.nn._network import Network


class Objective(nn.Module):
    """Cross-entropy on the labelled rows. A method adds to it by overriding ``forward``.

    An objective's own parameters, such as a discriminator's, are trained too.
    """

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def classification(self, logits: Tensor, batch: Batch) -> Tensor:
        """Return the mean of the rows' weighted cross-entropies."""
        losses = nn.functional.cross_entropy(
            logits.float(), batch.y, reduction="none", label_smoothing=self.label_smoothing
        )
        return (losses if batch.weights is None else losses * batch.weights).mean()

    def forward(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        """Return ``train_loss``, which is minimised, and any other terms to record."""
        return {"train_loss": self.classification(network(batch.X), batch)}


class TransferNet(NeuralNetClassifier):
    """A skorch net that is fitted on an iterable of ready-made batches."""

    bfloat16 = False

    def get_default_callbacks(self) -> list[tuple[str, Callback]]:
        return [("epoch_timer", EpochTimer())]

    def check_data(self, X: Any, y: Any) -> None:
        """The estimator has checked the data."""

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> tuple[Any, None]:
        return X, None

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        return dataset if training else super().get_iterator(dataset, training=False)

    def fit_loop(self, X: Any, y: Any = None, epochs: int | None = None, **fit_params: Any) -> Any:
        try:
            return super().fit_loop(X, y, epochs, **fit_params)
        except KeyboardInterrupt:
            # skorch would swallow Ctrl-C, because its early stopping raises the same exception.
            stoppers = [c for _, c in self.callbacks_ if isinstance(c, EarlyStopping)]
            self.interrupted_ = not any(c.misses_ >= c.patience for c in stoppers)
            raise

    def train(self, batches: Any) -> None:
        """Run every epoch, and let Ctrl-C through."""
        self.interrupted_ = False
        self.partial_fit(batches)
        if self.interrupted_:
            raise KeyboardInterrupt
        self.module_.eval()
        if not all(weight.isfinite().all() for weight in self.module_.state_dict().values()):
            raise self._diverged()

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **fit_params: Any
    ) -> None:
        """Train for an epoch. Losses are read once, at its end, so that a GPU never waits."""
        if iterator is None:
            return
        self.module_.train()
        steps = []
        for batch in iterator:
            self.notify("on_batch_begin", batch=batch, training=True)
            steps.append(step_fn(batch))
            self.notify("on_batch_end", batch=batch, training=True, loss=steps[-1]["loss"])
        for name in sorted(steps[0].keys() - {"loss"}):
            self.history.record(name, torch.stack([step[name] for step in steps]).mean().item())
        self.history.record("lr", float(self.optimizer_.param_groups[0]["lr"]))
        if not math.isfinite(self.history[-1, "train_loss"]):
            raise self._diverged()

    def train_step_single(self, batch: Batch, **fit_params: Any) -> dict[str, Tensor]:
        with torch.autocast(batch.X.device.type, torch.bfloat16, enabled=self.bfloat16):
            terms = self.criterion_(self.module_, batch)
        terms["train_loss"].backward()
        terms = {name: term.detach() for name, term in terms.items()}
        return terms | {"loss": terms["train_loss"]}

    def _diverged(self) -> FloatingPointError:
        return FloatingPointError(
            f"Training diverged in epoch {len(self.history)}: the loss or the weights are no "
            f"longer finite. Lower lr (now {self.lr:g}) or alignment_weight, or rescale the input."
        )


class EpochBar(Callback):
    """One progress bar for a whole run. ``verbose="auto"`` shows it on a terminal only."""

    def __init__(self, title: str, verbose: int | str) -> None:
        self.title = title
        self.verbose = verbose

    def on_train_begin(self, net: TransferNet, **kwargs: Any) -> None:
        hidden = None if self.verbose == "auto" else False
        leave = self.verbose != "auto"
        self.bar_ = tqdm(
            desc=self.title, total=net.max_epochs, unit="epoch", disable=hidden, leave=leave
        )

    def on_epoch_end(self, net: TransferNet, **kwargs: Any) -> None:
        self.bar_.set_postfix(loss=net.history[-1, "train_loss"], refresh=False)
        self.bar_.update()

    def on_train_end(self, net: TransferNet, **kwargs: Any) -> None:
        self.bar_.close()


def infer(network: Network, X: NDArray[Any], *, features: bool = False) -> NDArray[Any]:
    """Return the logits, or the learned features, of every row. Memory use is bounded."""
    was_training = network.training
    if was_training:
        network.eval()
    width = network.head.in_features if features else network.head.out_features
    out = torch.empty(len(X), width, dtype=network.mean.dtype).numpy()
    with torch.inference_mode():
        for rows in row_chunks(X):
            x = torch.from_numpy(np.array(X[rows], out.dtype)).to(network.mean.device)
            out[rows] = (network.embed(x) if features else network(x)).cpu().numpy()
    if was_training:
        network.train()
    return out
