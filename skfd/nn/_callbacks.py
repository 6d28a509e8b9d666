"""skfd's own skorch callbacks, and what it must know about a user's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from skorch import NeuralNet
from skorch.callbacks import (
    BatchScoring,
    Callback,
    Checkpoint,
    EpochScoring,
    LoadInitState,
    TrainEndCheckpoint,
)
from tqdm import tqdm


def instances(callbacks: Sequence[Any] | None) -> list[Any]:
    """Return the callbacks of a list in any of skorch's forms: instances, classes, named pairs."""
    items = [item[1] if isinstance(item, tuple | list) else item for item in callbacks or ()]
    return [item() if isinstance(item, type) else item for item in items]


def needs_validation(callback: Any) -> bool:
    """Tell whether a callback scores held-out rows, or watches such a score."""
    if isinstance(callback, BatchScoring | EpochScoring):
        return not callback.on_train
    return str(getattr(callback, "monitor", "")).startswith("valid")


def uses_checkpoints(callback: Any) -> bool:
    """Tell whether a callback writes or reads checkpoints."""
    return isinstance(callback, Checkpoint | TrainEndCheckpoint | LoadInitState)


class RateDecay(Callback):
    """Lower the learning rate by epoch, along a cosine or by a constant factor.

    The rate follows from the epoch's number alone, so a resumed fit gets the same rates.
    """

    def __init__(self, decay: str | float) -> None:
        self.decay = decay

    def on_epoch_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        done = len(net.history) - 1
        if isinstance(self.decay, str):
            factor = (1 + math.cos(math.pi * done / net.max_epochs)) / 2
        else:
            factor = self.decay**done
        for group in net.optimizer_.param_groups:
            group["lr"] = factor * group.setdefault("initial_lr", group["lr"])


class EpochBar(Callback):
    """One progress bar for a whole run. ``verbose="auto"`` shows it on a terminal only."""

    def __init__(self, title: str, verbose: int | str) -> None:
        self.title = title
        self.verbose = verbose

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        hidden = None if self.verbose == "auto" else False
        leave = self.verbose != "auto"
        self.bar_ = tqdm(
            desc=self.title,
            total=net.max_epochs,
            initial=len(net.history),
            unit="epoch",
            disable=hidden,
            leave=leave,
        )

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.bar_.set_postfix(loss=net.history[-1, "train_loss"], refresh=False)
        self.bar_.update()

    def on_train_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.bar_.close()
