"""A backbone between an input scaling and a linear head."""

from __future__ import annotations

import copy
import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from skfd.nn._backbones import BACKBONES, Shape

_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Borrow torch's global generator, which initialisers and dropout draw from.

    Its state is put back, and the lock keeps fits in other threads repeatable.
    """
    gpus = [device.index or 0] if device is not None and device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=gpus):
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

    def fit_scaling(self, sample: NDArray[Any], *, shared: bool) -> None:
        """Standardise inputs like ``sample``, with one mean and scale for all if ``shared``."""
        axes = None if shared else (0, *range(2, sample.ndim))
        mean = sample.mean(axis=axes, dtype=np.float64)
        scale = sample.std(axis=axes, dtype=np.float64)
        scale = np.where(scale > 1e-7 * np.abs(mean), scale, 1)
        for buffer, value in (self.mean, mean), (self.scale, scale):
            buffer.view(-1).copy_(torch.as_tensor(value))

    def embed(self, x: Tensor) -> Tensor:
        """Return the learned features of a batch."""
        return self.backbone((x - self.mean) / self.scale).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.embed(x))


def build_network(
    module: Any, shape: Shape, n_classes: int, *, width: int, depth: int, seed: int
) -> Network:
    """Build a network on a built-in's name, a module's class, or a copy of a module."""
    with seeded(seed):
        if isinstance(module, str):
            network = Network(_built_in(module, shape, width, depth), shape, n_classes)
            return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if isinstance(module, nn.Module):
            return Network(_copy_module(module), shape, n_classes)
        if isinstance(module, type) and issubclass(module, nn.Module):
            known = {"input_shape": shape, "n_classes": n_classes, "width": width, "depth": depth}
            wanted = inspect.signature(module).parameters
            arguments = {name: value for name, value in known.items() if name in wanted}
            return Network(module(**arguments), shape, n_classes)
    raise ValueError(f"module must be one of {list(BACKBONES)} or a torch module; got {module!r}.")


def _built_in(name: str, shape: Shape, width: int, depth: int) -> nn.Module:
    suitable = [other for other, (_, n_axes) in BACKBONES.items() if len(shape) in n_axes]
    if name not in suitable:
        raise ValueError(
            f"module={name!r} does not take rows of shape {shape}. Use one of {suitable}, or a "
            "torch module."
        )
    return BACKBONES[name][0](shape, width, depth)


def _copy_module(module: nn.Module) -> nn.Module:
    return copy.deepcopy(module).cpu().float()


def without_tensors(module: nn.Module) -> nn.Module:
    """Return a copy whose weights are NumPy arrays, which a model file can hold."""
    module = copy.deepcopy(module)
    for part in module.modules():
        for store in part._parameters, part._buffers:
            for name, value in store.items():
                if isinstance(value, Tensor) and not nn.parameter.is_lazy(value):
                    array = value.detach().cpu().numpy()
                    store[name] = (array, value.requires_grad)  # type: ignore[assignment]
    return module


def restore_tensors(module: nn.Module) -> None:
    """Undo :func:`without_tensors` in place."""
    for part in module.modules():
        for store in part._parameters, part._buffers:
            for name, value in store.items():
                if isinstance(value, tuple):
                    tensor = torch.tensor(value[0])
                    store[name] = (
                        tensor if store is part._buffers else nn.Parameter(tensor, value[1])
                    )


def batch_norms(module: nn.Module) -> list[Any]:
    """Return the layers that keep running statistics."""
    return [layer for layer in module.modules() if getattr(layer, "track_running_stats", False)]
