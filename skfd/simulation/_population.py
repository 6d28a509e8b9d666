"""Windows from many simulated machines, as training data that no single rig can give."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skfd.recordings import ORDER_FIELDS, Bearing
from skfd.simulation._machine import (
    Machine,
    Signal,
    draw_machine,
    fault_impacts,
    impulses,
    log_uniform,
    vibrate,
)

_SPEED_ERROR = 0.06  # a nameplate speed is seldom the true one
_NOISY_SHARE = 0.5  # of machines whose sensor noise drowns the impacts
_NOISE = (0.5, 2.8)  # of those machines, against the impacts
_SEVERITY = (0.7, 8.0)
_FAINT = 0.45  # the level up to which a sound bearing's own lines reach


def simulate_like(rng: Generator, X: NDArray[np.void], labels: NDArray[Any]) -> NDArray[np.void]:
    """Fill the signals of ``X``, each from a machine of its own, and return it.

    A window keeps its rates, speed and bearing. Its machine's structure and interference, and
    its fault's severity, are drawn at random.
    """
    n_channels, n_samples = X["signal"].shape[1:]
    for row, label in zip(X, labels, strict=True):
        fs = float(row["fs"])
        machine = draw_machine(
            rng,
            bandwidth=min(fs, row["sensor_fs"]) / 2 * min(1, rng.uniform(0.4, 2)),
            rpm=row["rpm"] * (1 + rng.uniform(-_SPEED_ERROR, _SPEED_ERROR)),
            bearing=Bearing(*(float(row[name]) for name in ORDER_FIELDS)),
        )
        machine = _disturb(rng, machine)
        if label == "normal":
            machine = replace(machine, impact_gains=machine.noise_gains)
            force, level = _harmless_impacts(rng, machine, n_samples, fs)
        else:
            force = fault_impacts(rng, machine, label, n_samples, fs)
            level = log_uniform(rng, *_SEVERITY)
        if rng.uniform() < _NOISY_SHARE:
            loudest = 1 if label == "normal" else level
            machine = replace(machine, sensor_noise=loudest * rng.uniform(*_NOISE))
        for channel in range(n_channels):
            # One sensor is sure to hear the bearing. The others may sit far from it.
            heard = level * (rng.uniform() if channel else 1)
            row["signal"][channel] = vibrate(rng, machine, force, heard, fs)
            machine = replace(machine, impact_gains=rng.permutation(machine.impact_gains))
    return X


def _disturb(rng: Generator, machine: Machine) -> Machine:
    """Add single envelope lines, one of them on the shaft harmonic nearest a fault frequency."""
    bpfo, bpfi, bsf, _ = machine.bearing.orders
    orders = np.array([rng.uniform(0.3, 14), round(rng.choice([bpfo, bpfi, 2 * bsf]))])
    return replace(machine, stray_orders=orders, stray_depths=log_uniform(rng, 0.01, 0.4, 2))


def _harmless_impacts(
    rng: Generator, machine: Machine, n_samples: int, fs: float
) -> tuple[Signal, float]:
    """Return a force that a sound bearing may feel, and its level."""
    duration, shaft = n_samples / fs, machine.rpm / 60
    kind = rng.choice(["faint line", "random", "shaft", "mains"], p=[0.55, 0.15, 0.2, 0.1])
    if kind == "faint line":  # no race is perfectly smooth
        race = rng.choice(["inner", "outer"])
        return fault_impacts(rng, machine, race, n_samples, fs), rng.uniform(0, _FAINT)
    if kind == "random":  # cavitation, process noise, a dropped tool
        times = rng.uniform(0, duration, int(log_uniform(rng, 1, 200) * duration) + 1)
        level = log_uniform(rng, 0.1, 4)
    else:  # blades, a coupling or a rub; or a drive's switching
        rate = (
            shaft * rng.choice([1, 1, 2, 2, 3, 4, 6]) if kind == "shaft" else rng.choice([100, 120])
        )
        times = np.arange(rng.uniform(0, 1 / rate), duration, 1 / rate)
        level = log_uniform(rng, 0.1, 0.6)
    return impulses(times, rng.lognormal(0, 0.3, len(times)), n_samples, fs), level
