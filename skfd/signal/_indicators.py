"""Condition indicators: how much a machine vibrates, at which frequencies, and how sharply.

All are in dB, and none depends on a recording's length or rate beyond its scatter.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from skfd.signal._demodulation import demodulate, line_depths, taper
from skfd.signal._lines import AXES
from skfd.signal._recipe import EnvelopeRecipe, Floats
from skfd.utils import Values

# Octaves up to 707 Hz, where a short recording has few bins, and third octaves up to 57 kHz.
BAND_EDGES = 1000 * 2 ** np.r_[np.arange(-6.5, -1), np.arange(-1.5, 18) / 3]
SPEED_DRIFT = 0.08  # share by which the speed, and so every tone, may move within one baseline
_SHIFTS = 1 + SPEED_DRIFT * np.array([0, -1, -0.5, 0.5, 1])
_N_PARTS = 8  # a frame spans two. A knock then spoils two frames of seven, and not their median.
_FEWEST_BINS = 2  # in a band
_N_HARMONICS, _HARMONIC_SLACK = 3, 0.06  # of the shaft, and how far off a nameplate's speed is
_FEWEST_TURNS = 4  # fewer leave a shaft's harmonics no bins of their own
_LINE_SLACK = 0.04  # share of its stated frequency within which a fault's comb is sought
_LINE_SHIFTS = np.linspace(-2, 2, 161) * _LINE_SLACK
_WIDER_SEARCH = 1.25  # of power, which noise alone gains from a search of twice the range
_LEAST_FIRST = 0.5  # of a comb's mean power. Without a first harmonic, it is another line's.
_NOISE_LINE = 4  # times the floor's power, which the best of those combs seldom passes in noise
_FAINTEST_LINE = 0.02  # a depth that every bearing has. It steadies the level of no line at all.
# The highest line needs no speed or bearing. Among so many bins, noise reaches further.
_PEAK_HZ, _PEAK_SECONDS, _PEAK_RATE = (10, 600), 0.4, 3000
_NOISE_PEAK, _FAINTEST_PEAK = 10, 0.05
_ISO_BAND = (10, 1000)  # Hz
_DB_PER_NEPER = 10 / np.log(10)
# Scatter in dB that noise alone gives the indicators that are not bands.
_HARMONIC_ERROR, _PEAK_ERROR, _KURTOSIS_ERROR = 2.3, 1.5, 0.5
_LINE_ERROR = 7  # over the root of the number of turns

_NAMES = {
    "band": [f"{float(f'{a:.2g}'):g}–{float(f'{b:.2g}'):g} Hz" for a, b in pairwise(BAND_EDGES)],
    "harmonic": [f"{k}× speed" for k in range(1, _N_HARMONICS + 1)],
    "line": [f"{axis} line" for axis in AXES],
    "peak": ["envelope peak"],
    "kurtosis": ["kurtosis"],
    "velocity": ["velocity"],
}
INDICATORS = [name for names in _NAMES.values() for name in names]
INDICATOR_KINDS = np.array([kind for kind, names in _NAMES.items() for _ in names])


@dataclass(frozen=True)
class Indicators:
    """One signal's (channels, indicators) values. Those that it cannot show are NaN."""

    values: Values
    reach: Values  # what each could come to if the speed drifted, and a tone entered its band
    errors: Values  # (indicators,): the standard deviation that noise alone gives each


def measure_indicators(
    signal: Floats, fs: float, sensor_fs: float, shaft: float, lines: Values, derivative: int | None
) -> Indicators:
    """Measure a (channels, samples) signal.

    ``shaft`` and the three fault ``lines`` are in Hz, or NaN. ``derivative`` is 2 for an
    acceleration, 1 for a velocity, 0 for a displacement, and None if that is not known.
    """
    signal = signal - signal.mean(axis=1, keepdims=True)
    bands, band_errors = _band_levels(signal, fs, sensor_fs / 2)
    hz, cumulative = _cumulative_power(signal[:, None], fs)
    harmonics = _harmonics(hz, cumulative[:, 0], shaft)
    envelope, envelope_reach = _envelope_lines(signal, fs, sensor_fs, lines)
    last = _kurtosis(signal), _velocity(hz, cumulative[:, 0], sensor_fs, derivative)
    line_error = _LINE_ERROR / np.sqrt(shaft * signal.shape[1] / fs)
    errors = (
        [_HARMONIC_ERROR] * _N_HARMONICS
        + [line_error] * len(AXES)
        + [_PEAK_ERROR, _KURTOSIS_ERROR, 0]
    )
    return Indicators(
        np.column_stack([bands[:, 0], harmonics, envelope, *last]),
        np.column_stack([bands.max(axis=1), harmonics, envelope_reach, *last]),
        np.r_[band_errors, errors],
    )


def envelope_spectrum(signal: Floats, fs: float, sensor_fs: float, edges: Values) -> Values:
    """Return one channel's greatest depth of modulation between these Hz, or NaN if it is flat."""
    if not np.ptp(signal):
        return np.full(len(edges) - 1, np.nan)
    depths = _envelope_depths(signal[None], fs, sensor_fs, edges[-1])[0]
    bins = np.rint(edges * 2 * len(signal) / fs).astype(np.intp)
    return 2 * np.maximum.reduceat(depths, bins)[:-1]  # a depth m makes two lines of m / 2


def _envelope_depths(signal: Floats, fs: float, sensor_fs: float, reach: float) -> Floats:
    recipe = EnvelopeRecipe()
    low, high = recipe.default_band(sensor_fs)
    envelopes = demodulate(signal[None], fs, (low, high), reach, recipe, ["resonant"])
    return line_depths(envelopes.views[0][0])


def _decibels(power: NDArray[Any]) -> Values:
    return 10 * np.log10(np.maximum(power, 1e-30, dtype=float))


def _cumulative_power(frames: Floats, fs: float) -> tuple[Values, Values]:
    """Return each bin's upper edge in Hz, and the mean square of everything below that."""
    n = frames.shape[-1]
    window = taper(n, 1)
    power = np.square(np.abs(fft.rfft(frames * window)), dtype=float) * (2 / n / (window @ window))
    return (np.arange(power.shape[-1]) + 0.5) * fs / n, np.cumsum(power, axis=-1)


def _power_between(hz: Values, cumulative: Values, edges: Values) -> Values:
    """Return the power between neighbours along the last axis of ``edges``."""
    position = np.interp(edges, hz, np.arange(len(hz)))
    left = np.minimum(position.astype(np.intp), len(hz) - 2)
    share = position - left
    return np.diff(cumulative[..., left] * (1 - share) + cumulative[..., left + 1] * share)


def _band_levels(signal: Floats, fs: float, top: float) -> tuple[Values, Values]:
    """Return (channels, shifts, bands) levels, and each band's error."""
    hop = max(2, signal.shape[1] // _N_PARTS)
    length = min(fft.prev_fast_len(2 * hop, real=True), signal.shape[1])
    hz, cumulative = _cumulative_power(sliding_window_view(signal, length, axis=1)[:, ::hop], fs)
    power = _power_between(hz, cumulative, np.outer(_SHIFTS, BAND_EDGES))
    widths = np.diff(np.minimum(BAND_EDGES, top))
    # A band that the sensor's range cuts off would read differently with another sensor.
    usable = (widths >= _FEWEST_BINS * fs / length) & (BAND_EDGES[1:] <= top)
    errors = _DB_PER_NEPER / np.sqrt(np.maximum(widths * signal.shape[1] / fs / 2, 1))
    return np.where(usable, _decibels(np.median(power, axis=1)), np.nan), errors


def _harmonics(hz: Values, cumulative: Values, shaft: float) -> Values:
    spacing = hz[1] - hz[0]
    if not shaft >= _FEWEST_TURNS * spacing:
        return np.full((len(cumulative), _N_HARMONICS), np.nan)
    centres = shaft * np.arange(1, _N_HARMONICS + 1)
    half = _HARMONIC_SLACK * centres + 1.5 * spacing  # a tone's own width, through the window
    edges = np.column_stack([centres - half, centres + half])
    return _decibels(_power_between(hz, cumulative, edges)[..., 0])


def _envelope_lines(signal: Floats, fs: float, sensor_fs: float, lines: Values) -> Values:
    """Return the depth of each fault's harmonics, and of the highest line, beyond the floor.

    Along the first axis lie the values, and what they could reach if the speed drifted.
    """
    depths = np.full((2, len(signal), len(AXES) + 1), np.nan)
    seconds, has_lines = signal.shape[1] / fs, not np.isnan(lines).any()
    has_peak = seconds >= _PEAK_SECONDS and sensor_fs >= _PEAK_RATE
    if not (has_lines or has_peak):
        return depths
    teeth = np.multiply.outer(np.outer(lines, 1 + _LINE_SHIFTS), [1, 2, 3])
    power = _envelope_depths(signal, fs, sensor_fs, np.fmax(teeth.max(), _PEAK_HZ[1])) ** 2
    floor = np.median(power, axis=1, keepdims=True)
    if has_lines:
        heights = power[:, np.rint(2 * seconds * teeth).astype(np.intp)]
        combs = np.minimum(heights.mean(axis=3), heights[..., 0] / _LEAST_FIRST)
        best = np.array([combs[..., np.abs(_LINE_SHIFTS) <= _LINE_SLACK].max(2), combs.max(2)])
        best[1] = np.maximum(best[0], best[1] / _WIDER_SEARCH)
        depths[:, :, :-1] = np.maximum(best - _NOISE_LINE * floor, 0) + _FAINTEST_LINE**2
    if has_peak:
        peak = power[:, round(2 * seconds * _PEAK_HZ[0]) :].max(axis=1, keepdims=True)
        depths[:, :, -1:] = np.maximum(peak - _NOISE_PEAK * floor, 0) + _FAINTEST_PEAK**2
    return _decibels(depths)


def _kurtosis(signal: Floats) -> Values:
    """Return the median over the frames. Differencing removes the tones, which mask impacts."""
    steps = np.diff(signal)
    steps /= np.abs(steps).max(axis=1, keepdims=True)
    parts = steps[:, : steps.shape[1] // _N_PARTS * _N_PARTS].reshape(len(steps), _N_PARTS, -1) ** 2
    second, fourth = (m[:, 1:] + m[:, :-1] for m in (parts.mean(axis=2), (parts**2).mean(axis=2)))
    return _decibels(np.median(2 * fourth / np.maximum(second, 1e-15) ** 2, axis=1))


def _velocity(hz: Values, cumulative: Values, sensor_fs: float, derivative: int | None) -> Values:
    """Return the velocity's mean square in ISO 20816's band."""
    spacing = hz[1] - hz[0]
    if derivative is None or sensor_fs < 2 * _ISO_BAND[1] or spacing > _ISO_BAND[0] * 1.01:
        return np.full(len(cumulative), np.nan)
    centres = hz[1:] - spacing / 2
    inside = (centres >= _ISO_BAND[0]) & (centres <= _ISO_BAND[1])
    return _decibels(
        np.diff(cumulative)[:, inside] @ (2 * np.pi * centres[inside]) ** (2 - 2 * derivative)
    )
