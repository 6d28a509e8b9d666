"""A physical model of a rotating machine with a damaged bearing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import lfilter

from skfd.recordings import Bearing

Signal = NDArray[np.floating]

_RUMBLE_FILTER = np.array([[0.44, 0], [1, -0.9]], np.float32)  # low-pass, of unit power gain


@dataclass(frozen=True)
class Machine:
    """What stays the same from one recording of a machine to the next.

    Levels are root mean squares, relative to the structure-borne noise.
    """

    bearing: Bearing
    rpm: float
    resonances: Signal  # Hz
    damping: Signal  # share of critical, per resonance
    noise_gains: Signal  # how strongly running noise excites each resonance
    impact_gains: Signal  # and how strongly the bearing's impacts do
    tone_orders: Signal  # shaft harmonics, and a gear mesh with its sidebands
    tone_levels: Signal
    rubbing: Signal  # modulation of the noise by the first shaft harmonics
    stray_orders: Signal  # and by things that do not turn with the shaft
    stray_depths: Signal
    load_zone: float  # Stribeck's factor: 0.5 loads half of the race
    unbalance: float  # share of the load that turns with the shaft
    rumble: float  # noise that falls with frequency
    sensor_noise: float


def log_uniform(rng: Generator, low: float, high: float, size: int | None = None) -> Any:
    """Draw values whose logarithm is uniform."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def draw_machine(
    rng: Generator,
    bandwidth: float,
    rpm: float | None = None,
    bearing: Bearing | None = None,
    resonances: Sequence[float] | None = None,
) -> Machine:
    """Draw whatever is not given, with resonances below ``bandwidth`` Hz."""
    n_balls = int(rng.integers(7, 17))
    drawn = Bearing.from_geometry(n_balls, rng.uniform(0.4, 0.68) * np.pi / n_balls, 1)
    drawn_rpm = float(np.round(log_uniform(rng, 700, 3000)))
    modes = rng.uniform(0.15, 0.92, rng.integers(2, 6)) * bandwidth
    if resonances is not None:
        modes = np.asarray(resonances, dtype=float)
    harmonics = np.arange(1, 13)
    mesh = rng.integers(17, 90) + np.arange(-2, 3)
    levels = np.r_[
        log_uniform(rng, 0.1, 3) * log_uniform(rng, 0.1, 1, 12) / np.sqrt(harmonics),
        log_uniform(rng, 0.03, 2) * rng.uniform(0, 1, 5) * [0.3, 0.6, 1, 0.6, 0.3],
    ]
    return Machine(
        bearing=bearing or drawn,
        rpm=drawn_rpm if rpm is None else rpm,
        resonances=modes,
        damping=log_uniform(rng, 0.01, 0.12, len(modes)),
        noise_gains=log_uniform(rng, 0.2, 1, len(modes)),
        impact_gains=log_uniform(rng, 0.1, 1, len(modes)),
        tone_orders=np.r_[harmonics, mesh].astype(float),
        tone_levels=levels,
        rubbing=log_uniform(rng, 0.02, 0.4) * rng.uniform(0, 1, 8) ** 3,
        stray_orders=rng.uniform(0.3, 14, 2),
        stray_depths=log_uniform(rng, 0.01, 0.2, 2),
        load_zone=log_uniform(rng, 0.04, 1),
        unbalance=rng.uniform(0, 1) ** 2,
        rumble=log_uniform(rng, 0.05, 2),
        sensor_noise=log_uniform(rng, 0.05, 1),
    )


def fault_impacts(
    rng: Generator, machine: Machine, label: str, n_samples: int, fs: float
) -> Signal:
    """Return the force of a defect's impacts, before the structure rings."""
    outer, inner, spin, cage = machine.bearing.orders
    # Slip slows the cage: fewer passes of the outer race, and more of the inner.
    slip = rng.uniform(0, 0.015)
    order = {"outer": outer * (1 - slip), "inner": inner + outer * slip}.get(
        label, 2 * spin * (1 - slip)
    )
    shaft = machine.rpm / 60
    count = int(1.1 * order * shaft * n_samples / fs) + 3
    jitter = log_uniform(rng, 0.002, 0.02)
    turns = (np.cumsum(1 + jitter * rng.standard_normal(count)) - rng.uniform(1, 2)) / order

    # An inner defect passes the load zone once a turn and a ball once a cage turn. An outer
    # defect stays in it, and feels only the part of the load that turns.
    angle = 2 * np.pi * (turns * (cage if label == "ball" else 1) + rng.uniform())
    load = _stribeck(angle, machine.load_zone)
    load += rng.uniform() ** 2 * _stribeck(angle + np.pi, machine.load_zone)  # misalignment
    steady = 1 - machine.unbalance if label == "outer" else log_uniform(rng, 0.01, 0.5)
    force = (steady + (1 - steady) * load) * rng.lognormal(0, rng.uniform(0.05, 0.5), count)
    if label == "ball":
        force[::2] *= rng.uniform(0.3, 1)  # it strikes the two races in turn
    # A ball drops into the defect, and hits its far edge a little later.
    entry = turns - rng.uniform(0, 0.2) / order
    times = np.r_[turns, entry] / shaft
    return impulses(times, np.r_[force, force * rng.uniform(-0.5, 0.5)], n_samples, fs)


def _stribeck(angle: Signal, load_zone: float) -> Signal:
    return np.maximum(0, 1 - (1 - np.cos(angle)) / (2 * load_zone)) ** 1.5


def impulses(times: Signal, forces: Signal, n_samples: int, fs: float) -> Signal:
    """Place impulses at times in seconds, and drop those outside the signal."""
    samples = np.round(times * fs).astype(np.intp)
    inside = (samples >= 0) & (samples < n_samples)
    return np.bincount(samples[inside], forces[inside], n_samples).astype(np.float32)


def vibrate(rng: Generator, machine: Machine, force: Signal, level: float, fs: float) -> Signal:
    """Return what a sensor records when ``force`` strikes the running machine at ``level``."""
    n = len(force)
    shaft = machine.rpm / 60
    ratio = (fft.rfftfreq(n, 1 / fs) / machine.resonances[:, None]).astype(np.float32)
    loss = 2j * machine.damping[:, None].astype(np.float32) * ratio
    modes = loss / (1 - ratio**2 + loss)

    def ring(excitation: Signal, gains: Signal) -> Signal:
        response = (gains[:, None].astype(np.float32) * modes).sum(axis=0)
        ringing = fft.irfft(fft.rfft(excitation) * response, n)
        return ringing / (ringing.std() or 1)

    # One turn of each periodic part is tabulated, and read at the shaft's angle.
    angle = (np.arange(n) * (shaft / fs * 4096)).astype(np.intp) & 4095

    def periodic(orders: NDArray[Any], amplitudes: Signal) -> Signal:
        lines = np.zeros(2049, complex)
        lines[orders.astype(np.intp)] = amplitudes * np.exp(2j * np.pi * rng.random(len(orders)))
        return (2048 * fft.irfft(lines)).astype(np.float32)[angle]

    noise = rng.standard_normal((3, n), dtype=np.float32)
    rubbing = 1 + periodic(np.arange(1, len(machine.rubbing) + 1), machine.rubbing)
    turns = np.arange(n) * (shaft / fs)
    for order, depth in zip(machine.stray_orders, machine.stray_depths, strict=True):
        rubbing += np.float32(depth) * np.cos((2 * np.pi * order * turns).astype(np.float32))
    audible = machine.tone_orders * shaft < fs / 2
    return (
        np.float32(level) * ring(force, machine.impact_gains)
        + ring(noise[0] * rubbing, machine.noise_gains)
        + periodic(machine.tone_orders[audible], np.sqrt(2) * machine.tone_levels[audible])
        + np.float32(machine.rumble) * lfilter(*_RUMBLE_FILTER, noise[1])
        + np.float32(machine.sensor_noise) * noise[2]
    )
