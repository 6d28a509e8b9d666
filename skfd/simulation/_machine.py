"""The make of a simulated machine, and how its shaft turns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skfd.recordings import Bearing

Signal = NDArray[np.floating]

_WANDER_HZ = 1  # a load changes the speed within about a second
_SLOW_NOISE_GAIN = 2 / 3**0.5  # restores the variance that blending two values loses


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
    slip: tuple[float, float] = (0, 0.015)  # the range of the cage's lag, as a share of its speed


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


def shaft_turns(
    rng: Generator, rpm: Any, n_samples: int, fs: float, wander: float = 0
) -> NDArray[np.float64]:
    """Return how many turns the shaft has made at each sample.

    ``rpm`` is one speed, or several spread evenly from start to end. ``wander`` is the standard
    deviation of a slow random change on top, as a share of the speed.
    """
    speeds = np.interp(
        np.linspace(0, np.size(rpm) - 1, n_samples), range(np.size(rpm)), np.ravel(rpm)
    )
    speeds /= 60
    if wander:
        speeds *= np.exp(wander * slow_noise(rng, _WANDER_HZ * n_samples / fs, n_samples))
    return (np.cumsum(speeds) - speeds[0]) / fs


def slow_noise(rng: Generator, n_swings: float, count: int) -> NDArray[np.float64]:
    """Return ``count`` values of smooth noise, of unit variance, that turn about so many times."""
    knots = rng.standard_normal(int(n_swings) + 2)
    position = rng.uniform(0, 1 - n_swings % 1) + np.linspace(0, n_swings, count)
    left = np.minimum(position.astype(np.intp), len(knots) - 2)
    share = np.sin(np.pi / 2 * (position - left)) ** 2
    return _SLOW_NOISE_GAIN * (knots[left] + share * np.diff(knots)[left])


def draw_bearing(rng: Generator) -> Bearing:
    """Draw a bearing as catalogues list them: mostly deep-groove, with few balls."""
    if rng.uniform() < 0.7:
        # Balls are put in from one side of the ring, so they fill a little over half of it.
        count, fill = int(log_uniform(rng, 7, int(rng.choice([11, 16])))), rng.normal(0.585, 0.025)
    else:
        count, fill = int(log_uniform(rng, 7, 26)), rng.uniform(0.42, 0.88)
    return Bearing.from_geometry(count, fill * np.pi / count, 1)
