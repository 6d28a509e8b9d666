"""Signals from a wide population of machines, as training data that no single rig can give.

Each signal has a machine of its own. Whatever can disturb a sound machine disturbs the faulty
ones just as often, so that only the fault tells them apart. Levels are RMS values, relative to
the structure-borne running noise.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import fft

from skfd.recordings import Bearing
from skfd.simulation._disturbances import draw_knocks, other_tones
from skfd.simulation._forces import damage
from skfd.simulation._machine import (
    Machine,
    Signal,
    draw_machine,
    log_uniform,
    shaft_turns,
    slow_noise,
)
from skfd.simulation._vibration import ring, vibrate

_SEVERITY = (0.7, 7.0)
_DROWNING = (0.5, 2.8)  # sensor noise against everything else, where it is the loudest


@dataclass(frozen=True)
class Case:
    """One machine's signal, and the truth about it."""

    signal: Signal  # (channels, samples)
    shaft: float  # mean speed in Hz
    order: float  # of the fault's impacts, or NaN


def simulate_case(
    rng: Generator,
    label: str,
    bearing: Bearing,
    shaft: float,
    shape: tuple[int, int],
    fs: float,
) -> Case:
    """Simulate a machine of random make that turns at about ``shaft`` Hz."""
    n_channels, n_samples = shape
    machine = _draw_make(rng, bearing, shaft, fs)
    # Tracking takes most of a change in speed out, but not always.
    wander = rng.choice([0, 0.002, 0.01, 0.06], p=[0.45, 0.3, 0.2, 0.05]) * rng.uniform()
    turns = shaft_turns(rng, machine.rpm, n_samples, fs, wander)
    force, order, level = np.zeros(n_samples, np.float32), np.nan, 0.0
    if label != "normal":
        (force, order), level = damage(rng, machine, label, turns), log_uniform(rng, *_SEVERITY)
    knocks, levels = draw_knocks(rng, machine, turns, fs)
    # Damage that the machine's other noises mask is no different from a sound bearing's roughness.
    level *= float(np.sqrt(1 + levels @ levels + machine.sensor_noise**2 / 2))
    drowning = rng.uniform(*_DROWNING) * (rng.uniform() < 0.12)

    channels = []
    for channel in range(n_channels):
        # One sensor is sure to hear the bearing. The others may sit far from it.
        heard = level * (rng.uniform() if channel else 1)
        signal = vibrate(rng, machine, force, heard, turns, fs)
        paths = machine.noise_gains * rng.lognormal(0, 0.45, (len(knocks), len(machine.damping)))
        signal += levels @ ring(machine, knocks, paths, fs)
        signal += other_tones(rng, machine, order, turns, fs)
        if drowning:
            signal += np.float32(drowning * np.hypot(1, level)) * rng.standard_normal(
                n_samples, np.float32
            )
        channels.append(_colour(rng, signal) if rng.uniform() < 0.3 else signal)
        other = rng.permutation(len(machine.damping))
        machine = replace(
            machine,
            impact_gains=machine.impact_gains[other],
            noise_gains=machine.noise_gains[other],
        )
    return Case(np.array(channels, np.float32), turns[-1] * fs / (n_samples - 1), order)


def _draw_make(rng: Generator, bearing: Bearing, shaft: float, fs: float) -> Machine:
    bandwidth = fs / 2 * min(1, rng.uniform(0.4, 2))
    resonances = rng.uniform(0.1, 0.95, rng.integers(1, 9)) * bandwidth
    machine = draw_machine(rng, bandwidth, 60 * shaft, bearing, resonances.tolist())
    # A well-balanced machine shows few of its shaft's harmonics, or none.
    audible = rng.uniform(size=len(machine.tone_levels)) < rng.uniform(0.2, 1.5)
    bpfo, bpfi, _, cage = bearing.orders
    # Envelope lines that mean no harm: a stray one, an uneven cage, and a wavy outer race.
    strays = [
        log_uniform(rng, 0.3, 14),
        cage * rng.integers(1, 3),
        bpfo * rng.choice([1, 2, 2]),
        bpfi,
    ]
    depths = log_uniform(rng, 0.01, 0.3, 4) * [1, 0.5, 1, 0.3] * (rng.uniform(size=4) < 0.5)
    return replace(
        machine,
        # Many modes that overlap leave a spectrum as flat as a sensor's noise.
        damping=machine.damping * (log_uniform(rng, 2, 15) if rng.uniform() < 0.35 else 1),
        tone_levels=machine.tone_levels * audible * log_uniform(rng, 0.01, 2),
        rubbing=machine.rubbing * rng.uniform(0, 1.5),
        stray_orders=np.array(strays) * (1 - rng.uniform(0, 0.01)),
        stray_depths=depths,
        # A loose fit lets the load turn with the shaft, and gives an outer race sidebands too.
        unbalance=rng.uniform(0.6, 0.97) if rng.uniform() < 0.3 else machine.unbalance / 2,
        slip=(-0.005, 0.01),
    )


def _colour(rng: Generator, signal: Signal) -> Signal:
    """Pass a signal through a mounting and a sensor whose response is not flat."""
    spectrum = fft.rfft(signal)
    gain = np.exp(rng.uniform(0.2, 1.2) * slow_noise(rng, rng.uniform(1, 8), len(spectrum)))
    return fft.irfft(spectrum * gain.astype(np.float32), len(signal))
