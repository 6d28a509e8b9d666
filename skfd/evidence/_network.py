"""The pretrained network, which weighs the clues of each reading of a signal.

It is written with operators alone, so that torch trains the very code that NumPy runs.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from skfd.signal import EnvelopeRecipe, Floats

WEIGHTS_FILE = files("skfd.evidence") / "pretrained.npz"
_LEAST_PROBABILITY = 1e-4  # finer odds mean nothing away from the simulator
N_OUTPUTS = 5  # a logit for each of the four conditions, and one for "this speed is the true one"


def layer_shapes(n_clues: int) -> dict[str, tuple[int, int]]:
    """Return each layer's inputs and outputs."""
    return {
        "first": (n_clues, 128),
        "second": (128, 96),
        "context": (96, 64),
        "third": (96, 64),
        "out": (64, N_OUTPUTS),
    }


def weigh(clues: Any, weights: Mapping[str, Any], amax: Any) -> tuple[Any, Any]:
    """Return the logits and the last hidden layer, for (n, readings, clues) clues.

    Each reading is scored by the same layers, and sees the best of its rivals' features.
    ``amax`` is NumPy's or torch's.
    """

    def layer(name: str, x: Any) -> Any:
        out = x.reshape(-1, x.shape[-1]) @ weights[name]  # one product is faster than many
        out += weights[f"{name}_bias"]
        return out.reshape(*x.shape[:-1], -1)

    hidden = layer("second", layer("first", clues).clip(0)).clip(0)
    hidden = (layer("third", hidden) + layer("context", amax(hidden, 1))[:, None]).clip(0)
    return layer("out", hidden), hidden


@dataclass(frozen=True)
class Scores:
    """What several networks make of ``n`` signals, on average."""

    joint: Floats  # (n, readings, conditions): probabilities that add up to 1 for each signal
    true_speed: Floats  # (n, readings): the probability that each one's speed is the shaft's
    features: Floats  # (n, features): each condition's log probability, then a hidden layer


def score(clues: Floats, weights: Mapping[str, Floats]) -> Scores:
    """Let each network weigh the (n, ..., clues) clues. Their weights lie along axis 0.

    They were trained apart, so they tend to disagree about a machine unlike any simulated one.
    """
    clues = clues.reshape(len(clues), -1, clues.shape[-1])
    joints, speeds, pooled = [], [], []
    for member in range(len(weights["out"])):
        logits, hidden = weigh(clues, {name: w[member] for name, w in weights.items()}, np.amax)
        odds = np.exp(logits[..., :-1] - logits[..., :-1].max(axis=(1, 2), keepdims=True))
        joints.append(odds / odds.sum(axis=(1, 2), keepdims=True))
        speeds.append(expit(logits[..., -1]))
        pooled.append(np.einsum("nr,nrh->nh", joints[-1].sum(axis=2), hidden))
    joint = np.mean(joints, axis=0)
    summary = pooled[0] / (np.linalg.norm(pooled[0], axis=1, keepdims=True) + 1e-6)
    logs = np.log(joint.sum(axis=1) + _LEAST_PROBABILITY)
    features = np.hstack([logs - logs.mean(axis=1, keepdims=True), summary])
    return Scores(joint, np.mean(speeds, axis=0), features)


@dataclass(frozen=True)
class Network:
    """Trained weights, and the constants of the envelope that they were trained on."""

    weights: dict[str, Floats]
    recipe: dict[str, Any]


@cache
def _pretrained() -> dict[str, NDArray[Any]]:
    with WEIGHTS_FILE.open("rb") as file:
        return dict(np.load(file))


@cache
def pretrained_network() -> Network:
    """Return the network that ships with skfd."""
    stored = _pretrained().items()
    weights = {name: w.astype(np.float32) for name, w in stored if not name.startswith("example")}
    return Network(weights, asdict(EnvelopeRecipe()))


def simulated_examples() -> tuple[Floats, NDArray[np.intp]]:
    """Return the features and the conditions of simulated signals that were not trained on."""
    stored = _pretrained()
    return stored["examples"].astype(np.float32), stored["example_classes"].astype(np.intp)
