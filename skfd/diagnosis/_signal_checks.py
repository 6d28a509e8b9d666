"""Checks of a recording that need no model: is the machine running, and the sensor sound?"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from skfd.signal import is_clipped, power_spectra
from skfd.utils import Indices

SAMPLED_WINDOWS = 16  # enough for a steady spectrum
_QUIET = 8  # this many times below a machine's healthy RMS is more than load explains
_SAME_SPEED = 0.25  # levels are compared between speeds that are this close
_USABLE_BAND = 0.4  # of the sampling rate. The anti-aliasing filter starts above it.


def _machine_key(X: NDArray[np.void], row: int | np.integer) -> str:
    """Identify the machine of a row. Unnamed machines are told apart by their bearings."""
    return f"{X['machine'][row]} {X['bpfo'][row]:.3f}"


def healthy_levels(
    X: NDArray[np.void], recordings: list[Indices], rms: list[float], healthy: NDArray[np.bool_]
) -> list[tuple[str, float, float]]:
    """Return the machine, speed and RMS of each recording whose windows are mostly healthy."""
    return [
        (_machine_key(X, rows[0]), float(X["rpm"][rows[0]]), level)
        for rows, level in zip(recordings, rms, strict=True)
        if healthy[rows].mean() > 0.5
    ]


def is_too_quiet(
    X: NDArray[np.void], row: int | np.integer, rms: float, known: dict[str, NDArray[np.float64]]
) -> bool:
    """Compare a level with the machine's healthy (speed, RMS) pairs at about that speed."""
    speeds, usual = known.get(_machine_key(X, row), np.empty((0, 2))).T
    usual = usual[~(np.abs(speeds - X["rpm"][row]) > _SAME_SPEED * speeds)]
    return usual.size > 0 and rms * _QUIET < np.quantile(usual, 0.5, method="higher")


def doubt_about_health(windows: NDArray[np.void]) -> str | None:
    """Say why these windows of one recording are no evidence of a healthy bearing, if so."""
    signals, fs = windows["signal"], float(windows["fs"][0])
    if is_clipped(signals):
        return "the signal is clipped: check the sensor's range"
    top = _USABLE_BAND * np.fmin(fs, windows["sensor_fs"][0])
    # Overlapping windows average out less noise than their number suggests.
    n_independent = len(np.unique(np.round(windows["start"] * fs / signals.shape[2])))
    spectra = power_spectra(signals, fs, top, n_independent)
    if all(spectrum.is_muffled() for spectrum in spectra):
        return "drift or no high frequencies: is the sensor loose?"
    if not any(spectrum.shows_a_machine(windows["rpm"][0] / 60) for spectrum in spectra):
        return "only sensor noise: is the machine stopped?"
    return None
