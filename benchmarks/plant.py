"""Machines in real units, at any speed and load. They share no code with the pretraining's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skfd import Bearing, Recording

FAULTS = ("looseness", "knocking tooth", "cavitation")
_G = 9806.65  # mm/s²
_RATED = 1500  # rpm, at which the levels are drawn


@dataclass(frozen=True)
class Machine:
    """A pump behind a gear, with resonances that stay where they are as the speed changes."""

    seed: int
    fs: float = 12_800
    seconds: float = 2

    def record(
        self,
        visit: int,
        rpm: float = _RATED,
        load: float | None = None,
        fault: str | None = None,
        severity: float = 1,
    ) -> Recording:
        """Return a visit's recording in g. ``load`` is a share of the rated one."""
        make, rng = np.random.default_rng(self.seed), np.random.default_rng([self.seed, visit])
        n_balls = int(make.integers(7, 14))
        bearing = Bearing.from_geometry(n_balls, make.uniform(1.6, 2) / n_balls, 1)
        hz = fft.rfftfreq(n := round(self.seconds * self.fs), 1 / self.fs)
        modes = np.r_[make.uniform(60, 600), make.uniform(0.08, 0.42, 3) * self.fs]
        ratio, damping = hz / modes[:, None], make.uniform(0.03, 0.12, (4, 1))
        resonances = 2j * damping * ratio / (1 - ratio**2 + 2j * damping * ratio)

        def rung(force: NDArray[Any], rms: float) -> NDArray[Any]:
            ringing = fft.irfft(fft.rfft(force) * (0.1 + resonances[1:].sum(axis=0)), n)
            return rms * ringing / ringing.std()

        def tones(orders: Any, amplitudes: Any) -> NDArray[Any]:
            orders, lines = np.array(orders), np.array(orders) * rpm / 60
            gains = np.interp(lines, hz, np.abs(1 + 2 * resonances.sum(axis=0)), right=0)
            phases = 2 * np.pi * (np.outer(orders, turns) + rng.random((len(orders), 1)))
            return (amplitudes * gains * rng.lognormal(0, 0.1, len(orders))) @ np.sin(phases)

        def strikes(order: float, jitter: float) -> NDArray[Any]:
            at = (np.arange(order * turns[-1]) + rng.random()) / order
            places = np.searchsorted(turns, at + rng.normal(0, jitter, len(at)))
            return np.bincount(places, rng.lognormal(0, 0.3, len(at)), n + 1)[:n]

        turns, speed = np.arange(n) / self.fs * rpm / 60, rpm / _RATED
        work = (0.4 + 0.6 * (1 if load is None else load)) ** make.uniform(0.5, 2)
        noise = make.uniform(0.05, 0.3) * speed ** make.uniform(0.7, 1.8) * work
        once = (
            make.uniform(0.5, 1.5) * 2 * np.pi * _RATED / 60 / _G * speed ** make.uniform(1.5, 2.5)
        )
        blades, teeth = make.integers(4, 8), make.integers(17, 48)
        mesh = make.uniform(0.1, 0.8) * noise
        signal = rung(rng.normal(size=n) * (1 + 0.1 * np.sin(2 * np.pi * turns)), noise)
        signal += tones([1, 2, 3, blades], once * make.uniform([1, 0.2, 0.1, 1], [1, 1, 0.5, 4]))
        signal += tones(teeth + np.r_[-1, 0, 1], mesh * np.r_[0.1, 1, 0.1])
        signal += rung(strikes(bearing.bpfo * 0.994, 0.002), make.uniform(0, 0.3) * noise)

        if fault == "looseness":
            row = np.r_[np.arange(1, 11), 0.5, 1.5, 2.5]
            signal += tones(row, severity * once * row**0.5 * make.uniform(0.5, 2, len(row)))
            signal += rung(
                strikes(int(make.integers(1, 3)), 0.005), severity * noise * make.uniform(0, 1)
            )
        elif fault == "knocking tooth":
            signal += rung(strikes(1, 0.0005), severity * noise)
            signal += tones(teeth + np.arange(-4, 5), 0.3 * severity * mesh * np.ones(9))
        elif fault == "cavitation":
            bubbles = rng.random(n) < make.uniform(30, 600) / self.fs
            signal += rung(bubbles * rng.normal(size=n), 2 * severity * noise)
        elif fault is not None:
            order = {"outer": bearing.bpfo * 0.994, "inner": bearing.bpfi * 1.004}[fault]
            in_zone = 1 if fault == "outer" else np.maximum(np.cos(2 * np.pi * turns), -0.3) + 0.4
            signal += rung(strikes(order, 0.002) * in_zone, severity * noise)
        # The sensor sits a little differently on each visit.
        signal = signal * rng.lognormal(0, 0.1) + 0.002 * rng.normal(size=n)
        return Recording(
            signal, self.fs, rpm, bearing, fault, f"{self.seed}-{visit}", f"machine {self.seed}",
            time=visit, unit="g", load=load,
        )  # fmt: skip
