"""A sketch of the source's learned features, with which a model adapts once the rows are gone."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import nn

from skfd.adaptation._class_mix import Mix, class_mix
from skfd.nn import Network, Objective, SourceBatches, infer, seeded
from skfd.utils import Indices, serial_blas

Sketch = dict[str, Any]

_ROWS_PER_CLASS = 100  # This many rows of each class are measured for a sketch, or drawn from it.
_N_DIRECTIONS = 8  # A sketch keeps this many of each class's main directions.
# Without a sketch, this many inputs per class are optimised, for so many steps at this rate.
_RECALL_ROWS, _RECALL_STEPS, _RECALL_RATE = 16, 40, 0.1
# This is the default label_smoothing, so they end as confident as training rows.
_RECALL_SMOOTHING = 0.02


def sketch_source(network: Network, source: SourceBatches, mix: Mix) -> Sketch:
    """Return each class's Gaussian in the learned features, the class mix, and the head."""
    rows = source.sample(_ROWS_PER_CLASS * len(mix))
    parts = [
        infer(network, source.rows.X[part], features=True)
        for part in np.array_split(rows, len(mix))
    ]
    return _sketch(network, np.concatenate(parts), source.y[rows], mix)


def recall_source(network: Network, shape: tuple[int, ...], rng: Generator) -> Sketch:
    """Make a sketch for a model that has none, from inputs that it is sure of."""
    n_classes, device = network.head.out_features, network.mean.device
    y = np.arange(n_classes).repeat(_RECALL_ROWS)
    labels = torch.as_tensor(y, device=device)
    noise = torch.tensor(rng.standard_normal((len(y), *shape), np.float32), device=device)
    optimizer = torch.optim.Adam([noise.requires_grad_()], _RECALL_RATE)
    with torch.enable_grad():
        for _ in range(_RECALL_STEPS):
            optimizer.zero_grad()
            logits = network.eval()(network.mean + network.scale * noise)
            Objective(_RECALL_SMOOTHING)(logits, labels).backward(inputs=[noise])
            optimizer.step()
    X = (network.mean + network.scale * noise).detach().cpu().numpy()
    return _sketch(network, infer(network, X, features=True), y, class_mix(y, n_classes))


@serial_blas
def _sketch(network: Network, features: NDArray[Any], y: Indices, mix: Mix) -> Sketch:
    means = np.zeros((len(mix), features.shape[1]), np.float32)
    directions = np.zeros((len(mix), _N_DIRECTIONS, features.shape[1]), np.float32)
    for label in np.unique(y):
        rows = features[y == label]
        means[label] = rows.mean(axis=0)
        _, sizes, axes = np.linalg.svd(
            (rows - means[label]) / np.sqrt(len(rows)), full_matrices=False
        )
        directions[label, : len(sizes)] = (sizes[:, None] * axes)[:_N_DIRECTIONS]
    weight, bias = (p.detach().cpu().numpy().copy() for p in network.head.parameters())
    return {
        "means": means,
        "directions": directions,
        "mix": mix,
        "weight": weight,
        "bias": bias,
        "backbone": _checksum(network),
    }


def describes(sketch: Sketch, network: Network) -> bool:
    """Tell whether the features are still those that were sketched. ``net_`` can train them on."""
    return sketch["backbone"] == _checksum(network)


def _checksum(network: Network) -> int:
    weights = network.backbone.state_dict().values()
    return sum(zlib.crc32(weight.cpu().numpy().tobytes()) for weight in weights)


def draw_features(sketch: Sketch, rng: Generator) -> tuple[NDArray[np.float32], Indices]:
    """Return features like the source's, and their class numbers."""
    classes = np.flatnonzero(sketch["mix"])
    directions = sketch["directions"][classes]
    noise = rng.standard_normal((len(classes), _ROWS_PER_CLASS, directions.shape[1]), np.float32)
    features = sketch["means"][classes, None] + noise @ directions
    return np.concatenate(features), classes.repeat(_ROWS_PER_CLASS)


def head_network(sketch: Sketch) -> Network:
    """Return the fitted head behind a linear layer, which starts as the identity."""
    n_classes, n_features = sketch["weight"].shape
    with seeded(0):
        layer = nn.Linear(n_features, n_features, bias=False)
        network = Network(layer, (n_features,), n_classes)
        nn.init.eye_(layer.weight)
    network.head.load_state_dict(
        {k: torch.tensor(sketch[k], device="cpu") for k in ("weight", "bias")}
    )
    return network


def replace_head(network: Network, top: Network) -> None:
    """Give the network one head that does what a trained :func:`head_network` does."""
    weight = top.head.weight @ top.backbone.get_parameter("weight")
    network.head.load_state_dict({"weight": weight, "bias": top.head.bias})
