"""A backbone between an input scaling and a linear head."""

from __future__ import annotations

import copy
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from skfd.nn._backbones import BACKBONES, Shape
from skfd.nn._batches import row_chunks
from skfd.nn._devices import true_float32
from skfd.nn._prototypes import Prototypes
from skfd.nn._settings import check_accepts
from skfd.utils import check_count, column_scales

# The limit on weights is ten times the size of a ResNet-50.
_MOST_DEPTH, _MOST_WEIGHTS = 1000, 250_000_000
_BYTES_PER_WEIGHT = 16  # This counts a weight, its gradient and Adam's two moments.
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Borrow torch's global generator, which initialisers and dropout draw from.

    Its state is put back, and the lock keeps fits in other threads repeatable. Without a device,
    layers are made on the CPU whatever torch's default is, so that a seed gives the same weights.
    """
    gpus = [device.index or 0] if device is not None and device.type == "cuda" else []
    place = torch.device("cpu") if device is None else nullcontext()
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=gpus), place:
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


class Network(nn.Module):
    """Maps rows to logits. :meth:`embed` stops at the learned features."""

    mean: Tensor
    scale: Tensor

    def __init__(self, backbone: nn.Module, shape: Shape, n_classes: int) -> None:
        super().__init__()
        # A table is scaled by column, and anything else by channel.
        scaled = (shape[0], *(1,) * (len(shape) - 1))
        self.register_buffer("mean", torch.zeros(scaled))
        self.register_buffer("scale", torch.ones(scaled))
        self.backbone = backbone.eval()
        try:
            with torch.no_grad():
                n_features = self.embed(torch.zeros(2, *shape)).shape[1]
        except (RuntimeError, AttributeError) as error:
            raise ValueError(
                f"module must map a float32 batch of shape {('n', *shape)} to one tensor of "
                f"features, but it failed with: {error}"
            ) from error
        self.head = nn.Linear(n_features, n_classes)
        self.prototypes: Prototypes | None = None

    def fit_scaling(
        self, sample: NDArray[Any], others: NDArray[Any] | None, *, shared: bool
    ) -> None:
        """Standardise inputs like ``sample``, with one mean and scale for all if ``shared``.

        A table's columns are also scaled to suit the ``others``, which are rows of the target.
        """
        axes = None if shared else (0, *range(2, sample.ndim))
        mean = sample.mean(axis=axes, dtype=np.float64)
        if axes == (0,):
            scale = column_scales(sample, others)
        else:
            spread = sample.std(axis=axes, dtype=np.float64)
            scale = np.where(spread > np.finfo(np.float32).eps * np.abs(mean), spread, 1)
        for buffer, value in (self.mean, mean), (self.scale, scale):
            buffer.view(-1).copy_(torch.as_tensor(value, device="cpu"))

    def scaled(self, x: Tensor) -> Tensor:
        """Return a batch as the backbone takes it."""
        return (x - self.mean) / self.scale

    def embed(self, x: Tensor) -> Tensor:
        """Return the learned features of a batch."""
        return self.backbone(self.scaled(x)).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.head(self.embed(x))
        return logits if self.prototypes is None else logits + self.prototypes(x)


def build_network(
    module: Any,
    shape: Shape,
    n_classes: int,
    *,
    width: int,
    depth: int,
    seed: int,
    module_params: Mapping[str, Any] | None = None,
) -> Network:
    """Build a network on a built-in's name, a module's class, or a copy of a module."""
    settings = module_params or {}
    if isinstance(module, nn.Module) and settings:
        module = type(module)  # as in skorch, settings make a new module of the same class
    with seeded(seed):
        if isinstance(module, str):
            builder = _built_in(module, shape)
            check_accepts(builder, settings, "module", names=("width", "depth"))
            backbone = builder(shape, settings.get("width", width), settings.get("depth", depth))
            network = Network(backbone, shape, n_classes)
            return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
        if isinstance(module, nn.Module):
            return Network(copy.deepcopy(module).cpu().float(), shape, n_classes)
        if isinstance(module, type) and issubclass(module, nn.Module):
            check_accepts(module, settings, "module")
            known = {"input_shape": shape, "n_classes": n_classes, "width": width, "depth": depth}
            wanted = inspect.signature(module).parameters
            arguments = {name: value for name, value in known.items() if name in wanted}
            return Network(module(**{**arguments, **settings}), shape, n_classes)
    raise ValueError(f"module must be one of {list(BACKBONES)} or a torch module; got {module!r}.")


def check_size(width: Any, depth: Any) -> None:
    """Raise if a compact backbone of this size is invalid, or too large to train."""
    check_count(width, "width")
    check_count(depth, "depth", at_least=0, at_most=_MOST_DEPTH)
    n_weights = (4 * int(width)) ** 2 * (int(depth) + 1)  # its layers have 4 * width units
    if n_weights > _MOST_WEIGHTS:
        raise ValueError(
            f"width={width} and depth={depth} make layers of about {n_weights:,} weights, "
            f"which take {_BYTES_PER_WEIGHT * n_weights / 1e9:,.0f} GB to train. The limit is "
            f"{_MOST_WEIGHTS:,}: lower them. The default width is 16."
        )


def _built_in(name: str, shape: Shape) -> Callable[[Shape, int, int], nn.Module]:
    suitable = [other for other, (_, n_axes) in BACKBONES.items() if len(shape) in n_axes]
    if name not in suitable:
        raise ValueError(
            f"module={name!r} does not take rows of shape {shape}. Use one of {suitable}, or a "
            "torch module."
        )
    return BACKBONES[name][0]


def batch_norms(module: nn.Module) -> list[Any]:
    """Return the layers that keep running statistics."""
    return [layer for layer in module.modules() if getattr(layer, "track_running_stats", False)]


def infer(network: Network, X: NDArray[Any], *, features: bool = False) -> NDArray[Any]:
    """Return the logits, or the learned features, of every row. Memory use is bounded."""
    was_training = network.training
    if was_training:
        network.eval()
    width = network.head.in_features if features else network.head.out_features
    out = torch.empty(len(X), width, dtype=network.mean.dtype, device="cpu").numpy()
    with torch.inference_mode(), true_float32(network.mean.device):
        for rows in row_chunks(X):
            x = torch.from_numpy(np.array(X[rows], out.dtype)).to(network.mean.device)
            out[rows] = (network.embed(x) if features else network(x)).cpu().numpy()
    if was_training:
        network.train()
    return out
