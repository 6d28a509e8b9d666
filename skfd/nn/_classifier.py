"""The scikit-learn face of a network: input checks, training, prediction and state."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import skorch.history
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from skorch.callbacks import LRScheduler

from skfd.modes import Modes, familiarity, probabilities
from skfd.nn._backbones import default_backbone
from skfd.nn._batches import RowSampler, SourceBatches
from skfd.nn._callbacks import EpochBar, RateDecay, instances, needs_validation
from skfd.nn._devices import explain_out_of_memory, resolve_device, trains_in_bfloat16, true_float32
from skfd.nn._fitted_net import FittedNet
from skfd.nn._inputs import check_rows
from skfd.nn._network import Network, build_network, check_size, infer, seeded
from skfd.nn._objective import Objective
from skfd.nn._prototypes import Prototypes
from skfd.nn._settings import PrefixedSettings, optimizer_settings
from skfd.nn._training_loop import History, Stage, TrainingNet
from skfd.utils import (
    Indices,
    TargetMixin,
    Versioned,
    apply_class_weight,
    check_choice,
    check_count,
    check_number,
    hold_out,
    own_generator,
    sample_size,
)

_MAX_CLASSES = 1000
_VALIDATION_FRACTION = 0.2  # skorch's own default
_SCALED_BACKBONES = ("table", "spectrum", "image", "waveform", "motl_mlp")
# The input's mean and spread are measured on up to 2,048 rows, or 16 MB if that is fewer.
_SCALING_ROWS, _SCALING_VALUES = (16, 2048), 2**22

_PARAMETERS = """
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
    optimizer_params, module_params : dict, optional
        Keywords for the optimizer and for the module's class. As in skorch, each can be set
        and searched by itself, as ``optimizer__momentum`` or ``module__dropout``.
    weight_decay : float, default=0.01
        The optimizer's weight decay.
    label_smoothing : float, default=0.02
        Keeps the network from becoming overconfident.
    class_weight : "balanced", dict or None, default="balanced"
        How often the rows of each class are drawn.
    device : str, default="auto"
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. ``"auto"`` takes a GPU if torch can use one.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        For training only. ``"auto"`` uses bfloat16 for large networks on hardware
        that has it natively.
    callbacks : list of skorch callbacks, optional
        Added to the training loop. An ``LRScheduler`` replaces ``lr_decay``.
    validation_fraction : float or "auto", default="auto"
        Share of the source that is held out for the callbacks, in whole recordings.
        ``"auto"`` is 0.2 if a callback needs validation, and otherwise 0.
    random_state : int or RandomState, optional
        The same seed gives the same model on the same CPU.
    verbose : int or "auto", default="auto"
        Show a progress bar. ``"auto"`` shows it on a terminal only."""


def fill_docstring(docstring: str | None, **parts: str) -> str:
    """Put ``parts`` in place of their names in braces, and the networks' shared ``{parameters}``.

    Indentation is removed first, since Python 3.13 does that to docstrings and earlier ones do not.
    """
    text = inspect.cleandoc(docstring or "")
    for name, part in [*parts.items(), ("parameters", _PARAMETERS)]:
        text = text.replace(f"{{{name}}}", inspect.cleandoc(part))
    return text


class NeuralClassifier(PrefixedSettings, TargetMixin, Versioned, ClassifierMixin, BaseEstimator):
    """Base of the neural classifiers. A stored one holds its architecture and NumPy weights."""

    classes_: NDArray[Any]
    input_shape_: tuple[int, ...]
    raw_fs_: float | None
    modes_: Modes | None

    def __init__(
        self,
        module: Any = None,
        *,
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
        self.module = module
        self.width = width
        self.depth = depth
        self.max_epochs = max_epochs
        self.min_steps = min_steps
        self.batch_size = batch_size
        self.lr = lr
        self.lr_decay = lr_decay
        self.optimizer = optimizer
        self.optimizer_params = optimizer_params
        self.module_params = module_params
        self.weight_decay = weight_decay
        self.label_smoothing = label_smoothing
        self.class_weight = class_weight
        self.device = device
        self.precision = precision
        self.callbacks = callbacks
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.verbose = verbose

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return each row's probability of each class.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n, n_classes)
            The columns follow ``classes_``.
        """
        logits = self._infer(X).astype(np.float64)
        if self.modes_ is None or self.modes_["target"] is None:
            return softmax(logits, axis=1)
        return probabilities(self.modes_, self._as_modes_see(X), logits)

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """Score how like a known class each row is. A new kind of fault scores low.

        The score is minus the log of the distance to the nearest of the source's modes, once those
        are moved onto the target. Rows of the target that were labelled count as known too.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n,)
            About 0 for a row that lies within a known mode, and 0.7 less at twice the distance.
        """
        check_is_fitted(self)
        if self.modes_ is None:
            raise ValueError(
                "This model was fitted before skfd 0.3.0, and kept nothing to compare rows with. "
                "Fit it again to use score_samples."
            )
        return familiarity(self.modes_, self._as_modes_see(X))

    def _as_modes_see(self, X: ArrayLike) -> NDArray[Any]:
        """Return the rows, or their learned features if ``adapt`` found the modes in those."""
        return self.embed(X) if self.modes_ and "learned" in self.modes_ else check_rows(self, X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's most probable class.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def embed(self, X: ArrayLike) -> NDArray[np.floating]:
        """Return the learned features.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Rows in the same form as the source's.

        Returns
        -------
        ndarray of shape (n, n_features)
            The backbone's output.
        """
        return self._infer(X, features=True)

    def _infer(self, X: ArrayLike, *, features: bool = False) -> NDArray[Any]:
        check_is_fitted(self)
        rows = check_rows(self, X)
        network = self.network_
        if rows.dtype == np.float64 and self.architecture_["module"] == "table":
            # In float64, a row's result does not depend on the size of its batch.
            network = copy.deepcopy(network).double()
        with explain_out_of_memory(self.batch_size):
            out = infer(network, rows, features=features)
        if not np.isfinite(out).all():
            raise FloatingPointError(
                "The network's output overflowed. Check that X is on the scale of the training "
                "data, or fit again with a lower lr."
            )
        return out

    def check_settings(self) -> None:
        """Raise if a parameter is invalid."""
        sizes = (self.module_params or {}) if isinstance(self.module, str | None) else {}
        check_size(sizes.get("width", self.width), sizes.get("depth", self.depth))
        check_count(self.max_epochs, "max_epochs")
        check_count(self.min_steps, "min_steps", at_least=0)
        check_count(self.batch_size, "batch_size", at_least=2)
        check_number(self.lr, "lr", above=0)
        check_number(self.weight_decay, "weight_decay", at_least=0)
        check_number(self.label_smoothing, "label_smoothing", at_least=0, below=1)
        if self.lr_decay != "cosine":
            check_number(self.lr_decay, "lr_decay, unless it is 'cosine',", above=0, at_most=1)
        if self.validation_fraction != "auto":
            check_number(self.validation_fraction, "validation_fraction", at_least=0, below=1)
        if self.validation_fraction == 0 and any(map(needs_validation, instances(self.callbacks))):
            raise ValueError(
                "A callback needs held-out rows, and validation_fraction is 0. Raise it, or let "
                "the callback use the training rows."
            )
        optimizer_settings(self.optimizer, self.weight_decay, self.optimizer_params)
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
        self, rows: RowSampler, y: Indices, weights: NDArray[np.float64], rng: Generator
    ) -> SourceBatches:
        return SourceBatches(rows, y, weights, self.batch_size, self.min_steps, rng)

    def _source_batches(
        self,
        rows: RowSampler,
        y: Indices,
        weights: NDArray[np.float64],
        groups: Any,
        rng: Generator,
    ) -> SourceBatches:
        """Weigh the source's classes, and hold rows out if the callbacks are to validate."""
        fraction, held_out = self.validation_fraction, None
        if isinstance(fraction, str):
            fraction = _VALIDATION_FRACTION * any(map(needs_validation, instances(self.callbacks)))
        if fraction:
            train, held_out = hold_out(y, groups, fraction)
            weights = weights * train
        weights = apply_class_weight(self.class_weight, self.classes_, y, weights)
        batches = self._batches(rows, y, weights, rng)
        batches.held_out = held_out
        return batches

    def _build(self, seed: int) -> Network:
        shape, n_classes = self.input_shape_, len(self.classes_)
        return build_network(shape=shape, n_classes=n_classes, seed=seed, **self.architecture_)

    def _new_network(self, batches: SourceBatches, others: NDArray[Any] | None = None) -> Network:
        """Settle the architecture, and return an untrained network that scales its input.

        The scaling suits the source, and any ``others`` of the target's rows that are given.
        """
        module = self.module
        if module is None:
            module = "waveform" if self.raw_fs_ else default_backbone(self.input_shape_)
        self.architecture_: dict[str, Any] = {
            "module": module,
            "width": self.width,
            "depth": self.depth,
            "module_params": dict(self.module_params or {}),
        }
        network = self._build(int(batches.rng.integers(2**31)))
        # The papers' image networks and a user's module get the input as it is.
        if module in _SCALED_BACKBONES:
            X = batches.rows.X
            size = sample_size(X, *_SCALING_ROWS, _SCALING_VALUES)
            sample = X[batches.sample(size)]
            others = None if others is None else others[:size]
            network.fit_scaling(
                sample, others, shared=X.ndim == 2 and module in ("spectrum", "waveform")
            )
        return network.to(batches.rows.device)

    def _net_settings(self, network: Network) -> dict[str, Any]:
        return {
            "module": network,
            "classes": list(range(len(self.classes_))),
            "device": network.mean.device,
            "train_split": None,
            "predict_nonlinearity": partial(torch.softmax, dim=-1),
            "verbose": 0,
        }

    def _train(self, network: Network, stage: Stage) -> History:
        """Train ``network`` in place, and return one entry per epoch."""
        callbacks = list(stage.callbacks)
        if not any(isinstance(callback, LRScheduler) for callback in callbacks):
            callbacks.insert(0, stage.scheduler or RateDecay(self.lr_decay))
        if self.verbose:
            callbacks.insert(0, EpochBar(stage.title, self.verbose))
        net = TrainingNet(
            criterion=stage.objective,
            lr=stage.lr,
            max_epochs=stage.max_epochs,
            batch_size=stage.source.shape[1],
            callbacks=callbacks,
            **self._net_settings(network),
            **optimizer_settings(self.optimizer, self.weight_decay, self.optimizer_params),
        )
        device = network.mean.device
        net.bfloat16_ = trains_in_bfloat16(self.precision, device, network)
        # Only a user's code can hold dropout, which draws from the global generator.
        seed = int(stage.source.rng.integers(2**31))
        is_ours = isinstance(self.architecture_["module"], str) and not stage.callbacks
        is_ours &= type(self).__module__.startswith("skfd.")
        generator = nullcontext() if is_ours else seeded(seed, device)
        exact = true_float32(device) if self.precision == "float32" else nullcontext()
        with generator, exact, torch.enable_grad(), explain_out_of_memory(self.batch_size):
            return net.run(stage)

    def _finish(self, network: Network, history: History) -> None:
        """Keep the trained network, and none of the training data."""
        network.zero_grad()
        network.requires_grad_(True)
        self.history_, self.network_ = history, network.eval()
        self._net: FittedNet | None = None

    @property
    def net_(self) -> FittedNet:
        """The trained skorch net. It shares its weights with the estimator."""
        if not self.__sklearn_is_fitted__():
            raise AttributeError(f"This {type(self).__name__} has no net_ yet. Call fit first.")
        if self._net is None:  # made on demand, since an optimizer is slow to import
            self._net = FittedNet(
                criterion=Objective(self.label_smoothing),
                lr=self.lr,
                max_epochs=self.max_epochs,
                batch_size=self.batch_size,
                iterator_train__shuffle=True,
                **self._net_settings(self.network_),
                **optimizer_settings(self.optimizer, self.weight_decay, self.optimizer_params),
            ).initialize()
            rows = [{"batches": [], **row} for row in self.history_]
            self._net.history = skorch.history.History(rows)
        return self._net

    def _store(self, state: dict[str, Any]) -> dict[str, Any]:
        state.pop("_net", None)
        if (network := state.pop("network_", None)) is not None:
            weights = network.state_dict()
            state["weights"] = {name: value.cpu().numpy() for name, value in weights.items()}
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        weights = state.pop("weights", None)
        super()._restore(state)
        if weights is not None:
            network = self._build(seed=0)
            if (directions := weights.get("prototypes.directions")) is not None:
                n_directions, n_values = directions.shape
                network.prototypes = Prototypes(n_values, n_directions, len(self.classes_))
            network.load_state_dict({k: torch.tensor(v, device="cpu") for k, v in weights.items()})
            try:
                device = resolve_device(self.device)
            except ValueError:  # it was trained on a GPU that this computer lacks
                device = torch.device("cpu")
            self._finish(network.to(device), self.history_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
