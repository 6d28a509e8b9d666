"""The training loop that every method shares: skorch's own, on ready-made batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch.callbacks import (
    EarlyStopping,
    EpochScoring,
    EpochTimer,
    LoadInitState,
    LRScheduler,
    PassthroughScoring,
)
from skorch.dataset import Dataset
from skorch.helper import predefined_split
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.utils.data import Subset

from skfd.nn._batches import Batch, HeldOutBatches, SourceBatches
from skfd.nn._fitted_net import FittedNet
from skfd.nn._objective import Objective

# Scores mostly worsen when adaptation or fine-tuning begins. So callbacks may compare epochs only
# after this many.
SETTLING_EPOCHS = 7

History = list[dict[str, Any]]


@dataclass
class Stage:
    """One run of the loop."""

    title: str
    objective: Objective
    source: SourceBatches
    max_epochs: int
    lr: float
    callbacks: list[Any]
    # Makes the batches of the epoch with this number, from 1. By default they are the source's.
    epoch_batches: Callable[[int], Iterator[Batch]] | None = None
    scheduler: LRScheduler | None = None  # in place of the estimator's lr_decay
    # No earlier epoch can be kept as the best, or end the run.
    first_judged_epoch: int = 1
    # A checkpoint is recognised by a hash of the fit's data, and by the stage's number.
    fingerprint: int = 0
    number: int = 0


class _BatchedRows(Subset):
    """Some of the source's rows as a data set for callbacks, with the batches that serve them."""

    def __init__(self, source: SourceBatches, rows: Any, batches: Any) -> None:
        super().__init__(Dataset(source.rows.X, source.y), rows)
        self.batches = batches


class _Epochs:
    """The batches of whichever epoch the net is in."""

    def __init__(self, net: TrainingNet) -> None:
        self.net = net

    def __iter__(self) -> Iterator[Batch]:
        stage = self.net.stage_
        if stage.epoch_batches is None:
            return iter(stage.source)
        return stage.epoch_batches(len(self.net.history))


class TrainingNet(FittedNet):
    """The net that callbacks see during a fit."""

    stage_: Stage
    bfloat16_ = False

    def run(self, stage: Stage) -> History:
        """Train for the stage's epochs, or those that a checkpoint leaves, and return them."""
        self.stage_, self.interrupted_, source = stage, False, stage.source
        if source.held_out is not None:
            batches = HeldOutBatches(source, source.held_out)
            self.train_split = predefined_split(_BatchedRows(source, source.held_out, batches))
        self.initialize()
        self._set_training(True)
        if not self._resume():
            return []
        rows = np.flatnonzero(source.weights)
        dataset = _BatchedRows(source, rows, _Epochs(self))
        self.partial_fit(dataset, source.y[rows], epochs=self.max_epochs - len(self.history))
        if self.interrupted_:
            raise KeyboardInterrupt
        self.module_.eval()
        if not all(weight.isfinite().all() for weight in self.module_.state_dict().values()):
            raise self._diverged()
        return [
            {
                k: v.item() if isinstance(v, np.generic) else v
                for k, v in row.items()
                if k not in ("batches", "run")
            }
            for row in self.history
        ]

    def _resume(self) -> bool:
        """Load a checkpoint if a callback asks for it, and tell whether this stage must run.

        The epochs of an unfinished run on the same data count. Any other checkpoint only gives
        the first weights, so that it cannot stand in for adapting to this target.
        """
        for _, callback in self.callbacks_:
            if isinstance(callback, LoadInitState):
                callback.on_train_begin(self)
                fingerprint, number = (
                    self.history[-1].get("run", (None, 0)) if self.history else (None, 0)
                )
                same_fit = fingerprint == self.stage_.fingerprint
                if same_fit and number > self.stage_.number:
                    return False
                if not (
                    same_fit
                    and number == self.stage_.number
                    and len(self.history) < self.max_epochs
                ):
                    self.initialize_history().initialize_optimizer()
        return True

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        losses = "train_loss", *self.criterion.recorded
        callbacks = [(name, PassthroughScoring(name, on_train=True)) for name in losses]
        if self.train_split:
            accuracy = EpochScoring("accuracy", name="valid_acc", lower_is_better=False)
            callbacks += [("valid_loss", PassthroughScoring("valid_loss")), ("valid_acc", accuracy)]
        return [("epoch_timer", EpochTimer()), *callbacks]

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        if isinstance(dataset, _BatchedRows):
            return dataset.batches
        return super().get_iterator(dataset, training)

    def fit_loop(self, X: Any, y: Any = None, epochs: int | None = None, **fit_params: Any) -> Any:
        try:
            return super().fit_loop(X, y, epochs, **fit_params)
        except KeyboardInterrupt:
            # skorch would swallow Ctrl-C, because its early stopping raises the same exception.
            stoppers = [c for _, c in self.callbacks_ if isinstance(c, EarlyStopping)]
            self.interrupted_ = not any(c.misses_ >= c.patience for c in stoppers)
            raise

    def train_step_single(self, batch: Batch, **fit_params: Any) -> dict[str, Tensor]:
        if not self.module_.training:  # walking the layers takes a twentieth of a small step
            self._set_training(True)
        with torch.autocast(batch[0].device.type, torch.bfloat16, enabled=self.bfloat16_):
            terms = self.criterion_.terms(self.module_, batch)
        terms["loss"].backward()
        # skorch records the loss of every step. The other terms join it, so a GPU waits only once.
        names = [name for name in self.criterion_.recorded if name in terms]
        loss, *others = torch.stack([terms[n].detach().reshape(()) for n in ["loss", *names]]).cpu()
        for name, value in zip(names, others, strict=True):
            self.history.record_batch(name, value.item())
        return {"loss": loss, "y_pred": terms["y_pred"].detach().float()}

    def notify(self, method_name: str, **cb_kwargs: Any) -> None:
        """Until the stage has settled, each epoch is the best so far and none is the last.

        Scores mostly worsen when adaptation begins: the loss gains a term, and the source is no
        longer all that counts. A callback that kept the best epoch would undo the adaptation.
        """
        judged = min(self.stage_.first_judged_epoch, self.max_epochs)
        if method_name != "on_epoch_end" or len(self.history) > judged:
            return super().notify(method_name, **cb_kwargs)
        self.on_epoch_end(self, **cb_kwargs)
        for _, callback in self.callbacks_:
            if hasattr(callback, "best_score_"):
                callback.best_score_ = np.inf if callback.lower_is_better else -np.inf
            if isinstance(plateau := getattr(callback, "lr_scheduler_", None), ReduceLROnPlateau):
                plateau.best = plateau.mode_worse
            if len(self.history) == judged or not isinstance(callback, EarlyStopping):
                callback.on_epoch_end(self, **cb_kwargs)

    def on_epoch_end(self, net: Any, *args: Any, **kwargs: Any) -> None:
        self.history.record("lr", float(self.optimizer_.param_groups[0]["lr"]))
        self.history.record("run", (self.stage_.fingerprint, self.stage_.number))
        if not np.isfinite(self.history[-1, "batches", :, "train_loss"]).all():
            raise self._diverged()

    def _diverged(self) -> FloatingPointError:
        return FloatingPointError(
            f"Training diverged in epoch {len(self.history)}: the loss or the weights are no "
            f"longer finite. Lower lr (now {self.lr:g}) or alignment_weight, or rescale the input."
        )
