"""What a sensor hears of a running machine, besides a damaged bearing.

Each kind of knock returns a force and its level, relative to the structure-borne running noise.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from skfd.simulation._forces import damage, impulses, strikes, tumbling_ball
from skfd.simulation._machine import Machine, Signal, draw_bearing, log_uniform, slow_noise
from skfd.simulation._vibration import periodic

Knocks = tuple[Signal, float]

# The level up to which a sound bearing's own lines reach. It modulates the envelope by about a
# fifth, which is the most that the public sets' good bearings show.
_FAINT = 0.5
_N_PATHS = 2  # through the structure. Each costs two FFTs.


def draw_knocks(
    rng: Generator, machine: Machine, turns: Signal, fs: float
) -> tuple[Signal, Signal]:
    """Return the forces on each path to the sensor, and their levels."""
    forces = np.zeros((_N_PATHS, len(turns)), np.float32)
    for draw, share in _SHARES:
        if rng.uniform() < share:
            force, level = draw(rng, machine, turns, fs)
            forces[rng.integers(_N_PATHS)] += np.float32(level / (force.std() or 1)) * force
    return forces, forces.std(axis=1)


def _rough_race(race: str, rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """No race is perfectly smooth."""
    at, forces, order = strikes(rng, machine, race, turns[-1])
    if race == "outer" and rng.uniform() < 0.3:  # a ball is heard entering the load, and leaving
        at, forces = np.r_[at, at + 0.5 / order], np.r_[forces, forces * rng.uniform(0.7, 1)]
        return impulses(at, forces, turns), rng.uniform(0.1, 1.4 * _FAINT)
    return impulses(at, forces, turns), rng.uniform(0.1, _FAINT)


def _neighbour(rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """Another bearing's fault, heard from afar."""
    other = replace(machine, bearing=draw_bearing(rng))
    race = str(rng.choice(["outer", "inner"]))
    return damage(rng, other, race, turns)[0], rng.uniform(0.1, _FAINT)


def _rattling_cage(rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """Unloaded rolling elements rattle in their pockets."""
    at, forces, _ = tumbling_ball(rng, machine, turns[-1])
    return impulses(at, forces, turns), rng.uniform(0.1, 1.5 * _FAINT)


def _random_knocks(rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """Cavitation, process noise, a dropped tool."""
    at = rng.uniform(0, turns[-1], int(log_uniform(rng, 0.5, 200) * len(turns) / fs) + 1)
    return impulses(at, rng.lognormal(0, 0.5, len(at)), turns), log_uniform(rng, 0.1, 2)


def _shaft_knocks(rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """Unbalance that rattles a loose part, a rub, or a coupling: the same knocks on every turn."""
    angles = rng.uniform(size=rng.integers(1, 4))
    at = np.add.outer(np.arange(turns[-1]), angles)
    if rng.uniform() < 0.3:  # a loose part creeps around the shaft, or skips ahead of it
        at *= rng.uniform(0.975, 1.025)
    at += log_uniform(rng, 0.001, 0.03) * rng.standard_normal(at.shape)
    forces = rng.lognormal(0, 0.5, len(angles)) * rng.lognormal(0, rng.uniform(0.1, 0.7), at.shape)
    forces *= np.exp(rng.uniform(0, 0.5) * slow_noise(rng, len(at) / 8, len(at)))[:, None]
    if rng.uniform() < 0.5:  # a knock lands on the nearest ball, and harder on one right under it
        passes = 2 * np.pi * machine.bearing.bpfo * (1 - rng.uniform(*machine.slip))
        forces *= 1 + rng.uniform(0, 0.8) * np.cos(passes * at)
        at -= rng.uniform(0, 1) * np.sin(passes * at) / passes
    return impulses(at.ravel(), forces.ravel(), turns), log_uniform(rng, 0.2, 4)


def _blade_passes(rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """Blades, vanes or cylinders: even knocks at a whole multiple of the speed."""
    return _even_knocks(rng, int(rng.integers(2, 13)), turns), log_uniform(rng, 0.1, 1.2)


def _belt(rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """A belt's joint, or the blades of a shaft that turns at another speed."""
    order = log_uniform(rng, 0.3, 1.5) * rng.choice([1, 1, 2, 3, 4, 6, 8])
    return _even_knocks(rng, order, turns), rng.uniform(0.1, 1.2 * _FAINT)


def _drive_pulses(rng: Generator, machine: Machine, turns: Signal, fs: float) -> Knocks:
    """A drive's rectifier, which follows the mains and not the shaft."""
    rate = rng.choice([100, 120]) * rng.choice([1, 1, 1, 3]) * rng.normal(1, 0.0005)
    return _even_knocks(rng, rate, np.arange(len(turns)) / fs), log_uniform(rng, 0.1, 1.2)


def _even_knocks(rng: Generator, rate: float, clock: Signal) -> Signal:
    at = np.arange(rng.uniform(0, 1 / rate), clock[-1], 1 / rate)
    return impulses(at, rng.lognormal(0, 0.25, len(at)), clock)


# Each kind of knock, and the share of machines that have it.
_SHARES: list[tuple[Callable[..., Knocks], float]] = [
    (partial(_rough_race, "outer"), 0.55),
    (partial(_rough_race, "inner"), 0.35),
    (_neighbour, 0.08),
    (_rattling_cage, 0.15),
    (_random_knocks, 0.15),
    (_shaft_knocks, 0.25),
    (_blade_passes, 0.1),
    (_belt, 0.25),
    (_drive_pulses, 0.15),
]


def other_tones(rng: Generator, machine: Machine, order: float, turns: Signal, fs: float) -> Signal:
    """Return tones that could pass for the shaft's: the mains, another shaft, the bearing's own."""
    rotations = [
        np.arange(len(turns)) * rng.choice([50, 60]) / fs,
        turns * log_uniform(rng, 0.3, 3),
        turns * (machine.bearing.bpfo * 0.995 if np.isnan(order) else order),
    ]
    total = np.zeros(len(turns), np.float32)
    for rotation, share, loudest in zip(rotations, (0.4, 0.2, 0.6), (1, 0.5, 1), strict=True):
        if rng.uniform() < share:
            harmonics = np.arange(1, 7)
            harmonics = harmonics[harmonics * rotation[1] < 1 / 2]
            levels = log_uniform(rng, 0.02, loudest) * log_uniform(rng, 0.03, 1, len(harmonics))
            total += periodic(rng, harmonics, levels, rotation)
    return total
