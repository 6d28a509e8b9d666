"""The scikit-learn face of a network: input checks, training, prediction and state."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from skorch.callbacks import LRScheduler
from skorch.history import History

from skfd._checks import check_choice, check_count, check_number
from skfd._fitting import own_generator
from skfd.nn._backbones import default_backbone
from skfd.nn._batches import Indices, Rows, SourceBatches
from skfd.nn._devices import explain_out_of_memory, resolve_device, trains_in_bfloat16
from skfd.nn._inputs import check_rows
from skfd.nn._net import EpochBar, Objective, TransferNet, infer
from skfd.nn._network import Network, build_network, restore_tensors, seeded, without_tensors

_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}
_MAX_CLASSES = 1000

PARAMETERS = """\
    width, depth : int, default=16 and 1
        Channels and residual blocks of a built-in compact backbone.
    max_epochs : int, default=20
        Passes over the source.
    min_steps : int, default=10
        Fewest steps in a pass, so that small data is still trained.
    batch_size : int, default=64
        Rows per step, from each machine.
    lr : float, default=0.003
        Initial learning rate.
    lr_decay : "cosine" or float, default="cosine"
        A cosine fall to zero, or a factor per epoch (1 keeps the rate).
    optimizer : {"adamw", "adam", "sgd"} or torch optimizer class, default="adamw"
        The optimizer.
    weight_decay : float, default=0.01
        The optimizer's weight decay.
    label_smoothing : float, default=0.02
        Keeps the network from becoming overconfident.
    class_weight : "balanced", dict or None, default="balanced"
        How often the rows of each class are drawn.
    device : str, default="auto"
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. ``"auto"`` takes a GPU if there is one.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        For training only. ``"auto"`` uses bfloat16 for large networks on hardware
        that has it natively.
    callbacks : list of skorch callbacks, optional
        Added to the training loop.
    random_state : int or RandomState, optional
        The same seed gives the same model on the same CPU.
    verbose : int or "auto", default="auto"
        Show a progress bar. ``"auto"`` shows it on a terminal only."""


class NeuralClassifier(ClassifierMixin, BaseEstimator):
    """Base of the neural classifiers. Its pickled state holds NumPy weights and no tensors."""

    module: Any
    width: int
    depth: int
    max_epochs: int
    min_steps: int
    batch_size: int
    lr: float
    lr_decay: str | float
    optimizer: Any
    weight_decay: float
    label_smoothing: float
    class_weight: Any
    device: str
    precision: str
    callbacks: Sequence[Any] | None
    random_state: Any
    verbose: int | str

    classes_: NDArray[Any]
    input_shape_: tuple[int, ...]
    raw_fs_: float | None

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return each row's probability of each class, in the order of ``classes_``."""
        return softmax(self._infer(X).astype(np.float64), axis=1)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's most probable class."""
        best = self._infer(X).argmax(axis=1)
        return self.classes_[best]

    def embed(self, X: ArrayLike) -> NDArray[np.floating]:
        """Return the learned features, of shape (n, n_features)."""
        return self._infer(X, features=True)

    def _infer(self, X: ArrayLike, *, features: bool = False) -> NDArray[Any]:
        check_is_fitted(self, "net_")
        rows = check_rows(self, X)
        network = self.net_.module_
        if rows.dtype == np.float64 and self._backbone() == "table":
            network = copy.deepcopy(network).double()  # rounding then ignores the batch's size
        with explain_out_of_memory(self.batch_size):
            out = infer(network, rows, features=features)
        if not np.isfinite(out).all():
            raise FloatingPointError(
                "The network's output overflowed. Check that X is on the scale of the training "
                "data, or fit again with a lower lr."
            )
        return out

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, untouched, under their own names."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def check_settings(self) -> None:
        """Raise if a parameter is invalid."""
        check_count(self.width, "width")
        check_count(self.depth, "depth", at_least=0)
        check_count(self.max_epochs, "max_epochs")
        check_count(self.min_steps, "min_steps", at_least=0)
        check_count(self.batch_size, "batch_size", at_least=2)
        check_number(self.lr, "lr", above=0)
        check_number(self.weight_decay, "weight_decay", at_least=0)
        check_number(self.label_smoothing, "label_smoothing", at_least=0, below=1)
        if self.lr_decay != "cosine":
            check_number(self.lr_decay, "lr_decay, unless it is 'cosine',", above=0, at_most=1)
        if not callable(self.optimizer):
            check_choice(self.optimizer, "optimizer", _OPTIMIZERS)
        check_choice(self.precision, "precision", ["auto", "float32", "bfloat16"])
        resolve_device(self.device)

    def _start(self) -> tuple[torch.device, Generator]:
        """Check the settings, and return the device and this fit's generator."""
        self.check_settings()
        return resolve_device(self.device), own_generator(self.random_state)

    def _encode(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        self.classes_, encoded = np.unique(labels, return_inverse=True)
        if not 2 <= len(self.classes_) <= _MAX_CLASSES:
            raise ValueError(
                f"The labels hold {len(self.classes_)} class(es), and a classifier needs 2 to "
                f"{_MAX_CLASSES}. With one class or none, BearingDiagnoser can simulate the faults."
            )
        return encoded

    def _batches(
        self, rows: Rows, y: Indices, weights: NDArray[np.float64], rng: Generator
    ) -> SourceBatches:
        return SourceBatches(rows, y, weights, self.batch_size, self.min_steps, rng)

    def _backbone(self) -> Any:
        if self.module is None:
            return "waveform" if self.raw_fs_ else default_backbone(self.input_shape_)
        return self.module

    def _build(self, seed: int) -> Network:
        return build_network(
            self._backbone(), self.input_shape_, len(self.classes_),
            width=self.width, depth=self.depth, seed=seed,
        )  # fmt: skip

    def _new_network(self, batches: SourceBatches) -> Network:
        network = self._build(int(batches.rng.integers(2**31)))
        # The papers' image networks and a user's module get the input as it is.
        if self._backbone() in ("table", "spectrum", "image", "waveform", "motl_mlp"):
            X = batches.rows.X
            sample = X[batches.sample(int(np.clip(2**22 // X[0].size, 16, 2048)))]
            ordered = X.ndim == 2 and self._backbone() in ("spectrum", "waveform")
            network.fit_scaling(sample, shared=ordered)
        return network.to(batches.rows.device)

    def _wrap(self, network: Network, objective: Objective, **settings: Any) -> TransferNet:
        return TransferNet(
            network,
            criterion=objective,
            classes=list(range(len(self.classes_))),
            device=network.mean.device,
            train_split=None,
            predict_nonlinearity=partial(torch.softmax, dim=-1),
            verbose=0,
            **settings,
        )

    def _train(
        self,
        network: Network,
        objective: Objective,
        batches: Any,
        *,
        title: str,
        max_epochs: int,
        lr: float,
        scheduler: LRScheduler | None = None,
    ) -> list[dict[str, Any]]:
        """Train ``network`` in place, and return one entry per epoch."""
        if scheduler is None and self.lr_decay == "cosine":
            scheduler = LRScheduler("CosineAnnealingLR", T_max=max_epochs, event_name=None)
        elif scheduler is None:
            scheduler = LRScheduler("ExponentialLR", gamma=self.lr_decay, event_name=None)
        optimizer = _OPTIMIZERS.get(self.optimizer, self.optimizer)
        options: dict[str, Any] = {"optimizer__weight_decay": self.weight_decay}
        if optimizer in _OPTIMIZERS.values():
            options["optimizer__fused"] = True
        if self.optimizer == "sgd":
            options["optimizer__momentum"] = 0.9
        if "weight_decay" not in inspect.signature(optimizer).parameters:
            options = {}
        bar = [EpochBar(title, self.verbose)] if self.verbose else []
        net = self._wrap(
            network, objective, optimizer=optimizer, lr=lr, max_epochs=max_epochs,
            callbacks=[("lr_decay", scheduler), *bar, *(self.callbacks or ())],
            **options,
        )  # fmt: skip
        device = network.mean.device
        net.bfloat16 = trains_in_bfloat16(self.precision, device, network)
        # Only a user's module can hold dropout, which draws from the global generator.
        seed = int(batches.rng.integers(2**31))
        generator = nullcontext() if isinstance(self._backbone(), str) else seeded(seed, device)
        with generator, torch.enable_grad(), explain_out_of_memory(self.batch_size):
            net.train(batches)
        return [{k: v for k, v in epoch.items() if k != "batches"} for epoch in net.history]

    def _finish(self, network: Network, history: list[dict[str, Any]]) -> None:
        """Keep a net that holds the weights and none of the training data."""
        network.zero_grad()
        network.requires_grad_(True)
        self.history_ = history
        self.net_ = self._wrap(network.eval(), Objective(), lr=self.lr).initialize()
        self.net_.history = History([{"batches": [], **epoch} for epoch in history])

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if isinstance(self.module, torch.nn.Module):
            state["module"] = without_tensors(self.module)
        if (net := state.pop("net_", None)) is not None:
            weights = net.module_.state_dict()
            state["weights"] = {name: value.cpu().numpy() for name, value in weights.items()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        weights = state.pop("weights", None)
        super().__setstate__(state)
        if isinstance(self.module, torch.nn.Module):
            restore_tensors(self.module)
        if weights is not None:
            network = self._build(seed=0)
            network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
            try:
                device = resolve_device(self.device)
            except ValueError:  # it was trained on a GPU that this computer lacks
                device = torch.device("cpu")
            self._finish(network.to(device), self.history_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
