"""Condition indicators: how much a machine vibrates, at which frequencies, and how sharply.

All are in dB, and none depends on a recording's length or rate beyond its scatter.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.signal._axes import AXES
from skfd.signal._levels import Power
from skfd.utils import Values

# Octaves up to 707 Hz, where a short recording has few bins, and third octaves up to 57 kHz.
BAND_EDGES = 1000 * 2 ** np.r_[np.arange(-6.5, -1), np.arange(-1.5, 18) / 3]
SPEED_DRIFT = 0.08  # share by which the speed, and so every tone, may move within one baseline
_SHIFTS = 1 + SPEED_DRIFT * np.array([0, -1, -0.5, 0.5, 1])
_FEWEST_BINS = 2  # in a band
_N_HARMONICS, _HARMONIC_SLACK = 3, 0.06  # of the shaft, and how far off a nameplate's speed is
_FEWEST_TURNS = 4  # fewer leave a shaft's harmonics no bins of their own
_LOG_BIAS = 1.1  # by which the geometric mean of seven frames' noise falls short of its mean
_DB_PER_NEPER = 10 / np.log(10)
# The scatter in dB that noise alone gives the indicators that are not bands. A line's falls with
# the root of the number of turns.
_ERRORS = {"harmonic": 2.3, "line": 7.0, "peak": 1.5, "kurtosis": 0.5, "velocity": 0.0}

_NAMES = {
    "band": [f"{float(f'{a:.2g}'):g}–{float(f'{b:.2g}'):g} Hz" for a, b in pairwise(BAND_EDGES)],
    "harmonic": [f"{k}× speed" for k in range(1, _N_HARMONICS + 1)],
    "line": [f"{axis} line" for axis in AXES],
    "peak": ["envelope peak"],
    "kurtosis": ["kurtosis"],
    "velocity": ["velocity"],
}
INDICATORS = [name for names in _NAMES.values() for name in names]
_KINDS = np.array([kind for kind, names in _NAMES.items() for _ in names])


def of_kind(*kinds: str) -> NDArray[np.bool_]:
    """Mark the indicators of these kinds."""
    return np.isin(_KINDS, kinds)


def by_kind(values: dict[str, float]) -> Values:
    """Return each indicator's value, given one for each kind. It is NaN for any other kind."""
    return np.array([values.get(kind, np.nan) for kind in _KINDS])


IS_BAND, IS_LINE = of_kind("band"), of_kind("line")
IS_LEVEL = of_kind("band", "harmonic", "velocity")  # these have a unit, and the rest are ratios
_SLOTS = {kind: of_kind(kind) for kind in _NAMES}
_NOISE_ERRORS = by_kind(_ERRORS)


@dataclass(frozen=True)
class Indicators:
    """One signal's (channels, indicators) values. Those that it cannot show are NaN."""

    values: Values
    reach: Values  # what each could come to if the speed drifted, and a tone entered its band
    floors: Values  # (channels, bands): each band's level without its tones
    errors: Values  # (indicators,): the standard deviation that noise alone gives each


def measure_indicators(
    whole: Power,
    frames: Power,
    others: dict[str, Values],
    sensor_fs: float,
    shaft: float,
) -> Indicators:
    """Gather the indicators of one signal.

    ``others`` holds the kinds that were measured elsewhere, as powers. ``shaft`` is in Hz, or
    NaN.
    """
    widths = np.diff(np.minimum(BAND_EDGES, sensor_fs / 2))
    # A band that the sensor's range cuts off would read differently with another sensor.
    usable = (widths >= _FEWEST_BINS * frames.hz) & (BAND_EDGES[1:] <= sensor_fs / 2)
    bands = np.where(usable, np.median(frames.between(np.outer(_SHIFTS, BAND_EDGES)), 1), np.nan)
    powers = others | {
        "band": np.array([bands[:, 0], bands.max(axis=1)]),
        "harmonic": _harmonics(whole, shaft),
    }
    both = np.full((2, len(bands), len(INDICATORS)), np.nan)
    for kind, power in powers.items():
        both[..., _SLOTS[kind]] = power

    errors = _NOISE_ERRORS.copy()
    errors[IS_BAND] = _DB_PER_NEPER / np.sqrt(np.maximum(widths / whole.hz / 2, 1))
    errors[IS_LINE] /= np.sqrt(shaft / whole.hz)
    values, reach = _decibels(both)
    return Indicators(values, reach, _decibels(np.minimum(bands[:, 0], _floors(frames))), errors)


def _decibels(power: Values) -> Values:
    return 10 * np.log10(np.maximum(power, 1e-30))


def _floors(frames: Power) -> Values:
    """Return the power of each band's noise. Averaging logarithms all but ignores the tones."""
    logs = Power(np.log(frames.bins.mean(axis=1, keepdims=True) + 1e-37), frames.hz)
    n_bins = np.diff(BAND_EDGES) / frames.hz
    return np.exp(logs.between(BAND_EDGES)[:, 0] / n_bins) * n_bins * _LOG_BIAS


def _harmonics(whole: Power, shaft: float) -> Any:
    if not shaft >= _FEWEST_TURNS * whole.hz:
        return np.nan
    centres = shaft * np.arange(1, _N_HARMONICS + 1)
    half = _HARMONIC_SLACK * centres + 1.5 * whole.hz  # a tone's own width, through the window
    low = Power(whole.bins[..., : int((centres + half)[-1] / whole.hz) + 3], whole.hz)
    return low.between(np.column_stack([centres - half, centres + half]))[:, 0, :, 0]
