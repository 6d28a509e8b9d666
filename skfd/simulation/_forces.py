"""The forces with which a damaged bearing strikes its housing."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from skfd.simulation._machine import Machine, Signal, log_uniform, slow_noise


def strikes(
    rng: Generator, machine: Machine, label: str, n_turns: float
) -> tuple[Signal, Signal, float]:
    """Return the turns at which a defect is struck, how hard, and the strikes per turn."""
    outer, inner, spin, cage = machine.bearing.orders
    # Slip slows the cage: fewer passes of the outer race, and more of the inner.
    slip = rng.uniform(*machine.slip)
    order = {"outer": outer * (1 - slip), "inner": inner + outer * slip}.get(
        label, 2 * spin * (1 - slip)
    )
    count = int(1.1 * order * n_turns) + 3
    jitter = log_uniform(rng, 0.002, 0.02)
    turns = (np.cumsum(1 + jitter * rng.standard_normal(count)) - rng.uniform(1, 2)) / order

    # An inner defect passes the load zone once a turn and a ball once a cage turn. An outer
    # defect stays in it, and feels only the part of the load that turns.
    angle = 2 * np.pi * (turns * (cage if label == "ball" else 1) + rng.uniform())
    load = stribeck(angle, machine.load_zone)
    load += rng.uniform() ** 2 * stribeck(angle + np.pi, machine.load_zone)  # misalignment
    steady = 1 - machine.unbalance if label == "outer" else log_uniform(rng, 0.01, 0.5)
    forces = (steady + (1 - steady) * load) * rng.lognormal(0, rng.uniform(0.05, 0.5), count)
    if label == "ball":
        forces[::2] *= rng.uniform(0.3, 1)  # it strikes the two races in turn
    return turns, forces, order


def impacts(rng: Generator, at: Signal, forces: Signal, order: float, turns: Signal) -> Signal:
    """Return the force of strikes at each sample, before the structure rings."""
    # A ball drops into the defect, and hits its far edge a little later.
    entry = at - rng.uniform(0, 0.2) / order
    return impulses(np.r_[at, entry], np.r_[forces, forces * rng.uniform(-0.5, 0.5)], turns)


def fault_impacts(rng: Generator, machine: Machine, label: str, turns: Signal) -> Signal:
    """Return the force of one sharp defect, while the shaft makes these ``turns``."""
    return impacts(rng, *strikes(rng, machine, label, 2 * turns[-1] - turns[-2]), turns)


def tumbling_ball(rng: Generator, machine: Machine, n_turns: float) -> tuple[Signal, Signal, float]:
    """Like :func:`strikes`, for a ball whose axis shifts, so that its defect comes and goes."""
    _, _, spin, cage = machine.bearing.orders
    count = int(2.4 * spin * n_turns) + 3
    at = (np.cumsum(1 + log_uniform(rng, 0.01, 0.2) * rng.standard_normal(count)) - 1) / (2 * spin)
    angle = 2 * np.pi * (at * cage + rng.uniform())
    zone = log_uniform(rng, 0.05, 0.8)
    load = stribeck(angle, zone) + rng.uniform() * stribeck(angle + np.pi, zone)
    in_track = slow_noise(rng, cage * n_turns * log_uniform(rng, 0.3, 3), count)
    forces = (load + log_uniform(rng, 0.02, 0.5)) * np.exp(rng.uniform(0.3, 1) * in_track)
    return at, forces * rng.lognormal(0, 0.4, count), 2 * spin


def roughness(rng: Generator, at: Signal, forces: Signal, turns: Signal) -> Signal:
    """Return the force of spread wear: a burst of noise for each strike, instead of a click."""
    passes = np.interp(turns, at, np.arange(len(at))).astype(np.float32)
    bursts = stribeck(2 * np.pi * passes, rng.uniform(0.15, 1)) * np.interp(turns, at, forces)
    return (bursts * rng.standard_normal(len(turns), np.float32)).astype(np.float32)


def stribeck(angle: Signal, load_zone: float) -> Signal:
    """Return the load on a rolling element at each angle from the middle of the load zone."""
    return np.maximum(0, 1 - (1 - np.cos(angle)) / (2 * load_zone)) ** 1.5


def impulses(at: Signal, forces: Signal, turns: Signal) -> Signal:
    """Place impulses at the samples nearest these turns, and drop those outside the signal."""
    samples = np.searchsorted((turns[1:] + turns[:-1]) / 2, at)
    inside = (at >= turns[0]) & (at <= turns[-1])
    return np.bincount(samples[inside], forces[inside], len(turns)).astype(np.float32)


def damage(rng: Generator, machine: Machine, label: str, turns: Signal) -> tuple[Signal, float]:
    """Return the force of a fault in any of its forms, and its impacts per turn."""
    outer, inner, _, cage = machine.bearing.orders
    tumbles = label == "ball" and rng.uniform() < 0.55
    at, forces, order = (
        tumbling_ball(rng, machine, turns[-1])
        if tumbles
        else strikes(rng, machine, label, turns[-1])
    )
    if not tumbles and rng.uniform() < (0.15 if label == "outer" else 0.45):
        forces = forces + forces.mean() * log_uniform(rng, 0.2, 3)  # a preload evens them out
    if label != "ball" and rng.uniform() < 0.6:  # the balls differ in size, and strike in turn
        sizes = rng.lognormal(0, rng.uniform(0, 0.7), round(outer + inner))
        forces = forces * np.resize(sizes, len(forces))
    if label == "ball" and rng.uniform() < 0.35:  # a load that turns overtakes the ball
        passing = stribeck(2 * np.pi * (at * (1 - cage) + rng.uniform()), rng.uniform(0.1, 1))
        forces = forces * (passing + rng.uniform(0.1, 1))
    if rng.uniform() < 0.2:
        return roughness(rng, at, forces, turns), order
    return impacts(rng, at, forces, order, turns), order
