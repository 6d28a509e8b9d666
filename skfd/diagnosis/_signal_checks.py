"""Checks of a recording that need no model: is the machine running, and the sensor sound?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import median_filter
from scipy.signal import get_window
from scipy.special import gammainccinv
from sklearn.utils import gen_batches

from skfd._labels import spread_sample
from skfd.recordings._windows import rows_by_recording

Rows = NDArray[np.intp]

SAMPLED_WINDOWS = 16  # enough for a steady spectrum
_QUIET = 8  # this many times below a machine's healthy level, it is not running as usual
_IMPULSIVE = 5.0  # kurtosis. Noise has 3, and healthy machines seldom more than 4.
_CLIPPED = 0.02
_MUFFLED = 1e-3  # power just above 1 kHz, against the power of the noise at low frequencies


@dataclass(frozen=True)
class Levels:
    """Statistics of a recording's raw signal, about its mean, in its strongest channel."""

    rms: float
    kurtosis: float


def levels(X: NDArray[np.void], rows: Rows) -> Levels:
    """Return the RMS and kurtosis over the given windows."""
    signals = X["signal"]
    second = fourth = np.zeros(signals.shape[1])
    for part in gen_batches(len(rows), max(1, 2**17 // signals[0].size)):
        block = signals[rows[part]].astype(float)
        block -= block.mean(axis=2, keepdims=True)
        block *= block
        second = second + block.mean(axis=2).sum(axis=0) / len(rows)
        fourth = fourth + np.einsum("ncs,ncs->c", block, block) / (len(rows) * block.shape[2])
    kurtosis = fourth[second > 0] / second[second > 0] ** 2
    return Levels(float(np.sqrt(second.max())), float(kurtosis.max()) if kurtosis.size else np.nan)


def machine_key(X: NDArray[np.void], row: int | np.integer) -> str:
    """Identify the machine of a row. Unnamed machines are told apart by their bearings."""
    return f"{X['machine'][row]} {X['bpfo'][row]:.3f}"


def healthy_levels(
    X: NDArray[np.void], healthy: NDArray[np.bool_]
) -> list[tuple[str, float, float]]:
    """Return the machine, speed and RMS of each recording whose windows are mostly healthy."""
    return [
        (
            machine_key(X, rows[0]),
            float(X["rpm"][rows[0]]),
            levels(X, spread_sample(rows, SAMPLED_WINDOWS)).rms,
        )
        for rows in rows_by_recording(X)
        if healthy[rows].mean() > 0.5
    ]


def is_too_quiet(
    X: NDArray[np.void], row: int | np.integer, rms: float, known: dict[str, NDArray[np.float64]]
) -> bool:
    """Compare a level with the machine's healthy (speed, RMS) pairs at about that speed."""
    speeds, usual = known.get(machine_key(X, row), np.empty((0, 2))).T
    usual = usual[~(np.abs(speeds - X["rpm"][row]) > 0.25 * speeds)]
    return usual.size > 0 and rms * _QUIET < np.quantile(usual, 0.5, method="higher")


def doubt_about_health(windows: NDArray[np.void]) -> str | None:
    """Say why these windows of one recording are no evidence of a healthy bearing, if so."""
    signals = windows["signal"].astype(float)
    signals -= signals.mean(axis=2, keepdims=True)
    fs = float(windows["fs"][0])
    top = 0.4 * np.fmin(fs, windows["sensor_fs"][0])
    power = (np.abs(fft.rfft(signals * get_window("hann", signals.shape[2]))) ** 2).mean(axis=0)
    hz = fft.rfftfreq(signals.shape[2], 1 / fs)
    # Overlapping windows average out less noise than their number suggests.
    n_apart = len(np.unique(np.round(windows["start"] * fs / signals.shape[2])))
    spectra = [_Spectrum(hz[hz <= top], channel[hz <= top], n_apart) for channel in power]

    at_limits = (signals == signals.max(axis=2, keepdims=True)) | (
        signals == signals.min(axis=2, keepdims=True)
    )
    if (at_limits.sum(axis=2) - 2).mean() > _CLIPPED * signals.shape[2]:
        return "the signal is clipped: check the sensor's range"
    if all(spectrum.is_muffled() for spectrum in spectra):
        return "drift or no high frequencies: is the sensor loose?"
    if not any(spectrum.shows_a_machine(windows["rpm"][0] / 60) for spectrum in spectra):
        return "only sensor noise: is the machine stopped?"
    return None


def is_impulsive(windows: NDArray[np.void]) -> bool:
    """Tell whether many of a recording's windows hold impacts. One knock does not count."""
    signals = windows["signal"] - windows["signal"].mean(axis=2, keepdims=True, dtype=float)
    # Differencing removes the shaft's tones, which would mask impacts.
    squares = signals**2, np.diff(signals) ** 2
    kurtosis = np.max([(s**2).mean(axis=2) / s.mean(axis=2) ** 2 for s in squares], axis=(0, 2))
    return bool(np.quantile(kurtosis, 0.7, method="lower") > _IMPULSIVE)


@dataclass(frozen=True)
class _Spectrum:
    hz: NDArray[Any]
    power: NDArray[Any]
    n_averaged: int

    def _floor(self, low: float, high: float) -> float:
        inside = self.power[(self.hz >= low) & (self.hz < high)]
        return float(np.median(inside)) if inside.size else np.nan

    def is_muffled(self) -> bool:
        """A loose mounting acts as a low-pass filter, and lets the signal drift."""
        above = max(self._floor(1000, 1500), self._floor(1500, np.inf))
        drifting = self.power[self.hz < 4].sum() > 0.5 * self.power.sum()
        return bool(drifting or above < _MUFFLED * self._floor(20, 300))

    def shows_a_machine(self, shaft: float) -> bool:
        """A running machine has tones or resonances. A sensor alone has flat noise, and hum."""
        if len(self.hz) < 128:
            return True
        spacing = self.hz[1]
        hum = np.zeros(len(self.hz), bool)
        for mains in 50, 60:
            harmonic = np.round(self.hz / mains)
            hum |= (np.abs(self.hz - harmonic * mains) <= 2 * spacing) & (harmonic <= 7)
        hum &= ~(np.abs(self.hz - shaft) <= 0.05 * shaft + spacing)
        # Noise passes this height in one recording of a thousand, even if the floor is misjudged.
        averaged = self.n_averaged
        chance = 1.5 * gammainccinv(averaged, 1e-3 / len(self.hz)) / gammainccinv(averaged, 0.5)
        tones = self.power > chance * median_filter(self.power, 41, mode="mirror")
        if (tones & ~hum & (self.hz > 3)).any():
            return True
        bands = np.array([np.median(band) for band in np.array_split(self.power, 16)])
        rises = bands / np.minimum.accumulate(bands)  # a sensor's own noise only falls
        return bool(rises.max() > 1.2 + 10 / np.sqrt(averaged * len(self.power) / 16))
