"""What a sensor on a running machine records."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import lfilter

from skfd.simulation._machine import Machine, Signal

_RUMBLE_FILTER = np.array([[0.44, 0], [1, -0.9]], np.float32)  # low-pass, of unit power gain
_TABLE_SIZE = 4096  # points per turn of a periodic part


def vibrate(
    rng: Generator, machine: Machine, force: Signal, level: float, turns: Signal, fs: float
) -> Signal:
    """Return what a sensor records when ``force`` strikes the running machine at ``level``."""
    noise = rng.standard_normal((3, len(force)), dtype=np.float32)
    rubbing = 1 + periodic(rng, np.arange(1, len(machine.rubbing) + 1), machine.rubbing, turns)
    for order, depth in zip(machine.stray_orders, machine.stray_depths, strict=True):
        rubbing += np.float32(depth) * np.cos((2 * np.pi * order * turns).astype(np.float32))
    audible = machine.tone_orders * np.diff(turns).max() < 1 / 2
    tones = machine.tone_orders[audible], np.sqrt(2) * machine.tone_levels[audible]
    struck, running = ring(
        machine, [force, noise[0] * rubbing], [machine.impact_gains, machine.noise_gains], fs
    )
    return (
        np.float32(level) * struck
        + running
        + periodic(rng, *tones, turns)
        + np.float32(machine.rumble) * lfilter(*_RUMBLE_FILTER, noise[1])
        + np.float32(machine.sensor_noise) * noise[2]
    )


def ring(machine: Machine, forces: Any, gains: Any, fs: float) -> Signal:
    """Return the structure's response to each force, through its own gains, at an RMS of 1."""
    n = len(forces[0])
    ratio = (fft.rfftfreq(n, 1 / fs) / machine.resonances[:, None]).astype(np.float32)
    loss = 2j * machine.damping[:, None].astype(np.float32) * ratio
    responses = np.array(gains, np.float32) @ (loss / (1 - ratio**2 + loss))
    ringing = fft.irfft(fft.rfft(forces) * responses, n)
    spread = ringing.std(axis=1, keepdims=True)
    return ringing / np.where(spread > 0, spread, 1)


def periodic(rng: Generator, orders: NDArray[Any], amplitudes: Signal, turns: Signal) -> Signal:
    """Return whole multiples of a rotation, at random phases. One turn is tabulated."""
    lines = np.zeros(_TABLE_SIZE // 2 + 1, complex)
    lines[orders.astype(np.intp)] = amplitudes * np.exp(2j * np.pi * rng.random(len(orders)))
    table = (_TABLE_SIZE / 2 * fft.irfft(lines)).astype(np.float32)
    return table[(turns * _TABLE_SIZE).astype(np.intp) % _TABLE_SIZE]
