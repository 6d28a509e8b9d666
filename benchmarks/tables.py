"""Suite H's eleven tables: skada's shifts, turned moons, and altered digits."""

from __future__ import annotations

from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.ndimage import rotate
from sklearn.datasets import load_digits, make_moons

Task = tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]

_SHIFTS = ("covariate", "target", "conditional")
TASKS = [
    *(f"{shift} shift, {labels}" for shift in _SHIFTS for labels in ("binary", "multiclass")),
    "moons, 30°", "moons, 50°", "digits, noise", "digits, gain", "digits, 20°",
]  # fmt: skip
MIXES = ("given", "skewed", "one class")
# A target shift is itself a change of the mix.
CASES = [(t, mix) for mix in MIXES for t in TASKS if mix == "given" or not t.startswith("target")]


def import_skada() -> Any:
    """Return skada, without the metadata routing that importing it turns on."""
    with sklearn.config_context():
        import skada.datasets
    return skada


def make_task(name: str, mix: str, seed: int) -> Task:
    """Return the source's rows and labels, and the target's."""
    rng = np.random.default_rng(seed)
    family, variant = name.split(", ")
    if family == "moons":
        (X, y), (target, truth) = (
            make_moons(400, noise=0.1, random_state=2 * seed + i) for i in (0, 1)
        )
        angle, centre = np.radians(int(variant[:-1])), X.mean(axis=0)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        target = (target - centre) @ turn + centre
    elif family == "digits":
        digits, labels = load_digits(return_X_y=True)
        first, second = np.array_split(rng.permutation(len(labels)), 2)
        X, y, target, truth = digits[first], labels[first], digits[second], labels[second]
        target = {
            "noise": target + 2 * rng.standard_normal(target.shape),
            "gain": 0.4 * target + 6,
            "20°": rotate(target.reshape(-1, 8, 8), 20, (1, 2), reshape=False, order=1).reshape(
                -1, 64
            ),
        }[variant]
    else:
        rows, labels, domain = import_skada().datasets.make_shifted_datasets(
            40, 40, shift=family.replace(" ", "_"), noise=0.3, label=variant, random_state=seed
        )
        X, y, target, truth = (
            rows[domain > 0],
            labels[domain > 0],
            rows[domain < 0],
            labels[domain < 0],
        )
    kept_share = {"given": 1, "skewed": 0.2, "one class": 0}[mix]
    kept = (truth == y.min()) | (rng.random(len(truth)) < kept_share)
    order = rng.permutation(np.flatnonzero(kept))
    return X, y, target[order], truth[order]
