"""How strong and how impulsive a signal is, in each of its parts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from skfd.signal._demodulation import taper
from skfd.signal._recipe import Floats
from skfd.utils import Values

# A signal is cut into this many parts, and a frame spans two of them. A knock then spoils two
# frames of seven, and not their median.
_N_PARTS = 8
# Impacts are sought in parts of half a second, and count if this share of them, and two at least,
# are impulsive. A knock spoils one part, and a fault's impacts more.
_IMPACT_SECONDS, _FEWEST_IMPACT_PARTS, _IMPULSIVE_SHARE = 0.5, 4, 0.3
_FEWEST_IMPACT_SAMPLES = 64  # in a part. The kurtosis of fewer says nothing.


@dataclass(frozen=True)
class Moments:
    """The (channels, parts) means of a signal's squares, and of its fourth powers."""

    second: Values
    fourth: Values

    @classmethod
    def of(cls, signal: Floats, n_parts: int) -> Moments:
        """Measure a (channels, samples) signal whose mean is zero."""
        # The fourth power of a displacement in metres would underflow in single precision.
        peaks = np.maximum(np.abs(signal).max(axis=1, keepdims=True), np.float32(1e-30))
        size = signal.shape[1] // n_parts
        squares = np.square(signal[:, : size * n_parts] / peaks).reshape(len(signal), -1, size)
        scale = peaks.astype(float) ** 2
        return cls(squares.mean(axis=2) * scale, np.vecdot(squares, squares) / size * scale**2)

    @property
    def kurtosis(self) -> Values:
        """That of each part, or 0 where it is constant."""
        return self.fourth / np.where(self.second > 0, self.second, 1) ** 2


def impact_kurtosis(signal: Floats, fs: float) -> Values:
    """Return the kurtosis that several parts of each channel reach. One knock does not count."""
    n_parts = max(_FEWEST_IMPACT_PARTS, round(signal.shape[1] / fs / _IMPACT_SECONDS))
    n_parts = min(n_parts, signal.shape[1] // _FEWEST_IMPACT_SAMPLES)
    # The differences between samples hold hardly any of the shaft's tones, which mask impacts.
    kurtosis = np.maximum(*(Moments.of(x, n_parts).kurtosis for x in (signal, np.diff(signal))))
    return np.sort(kurtosis)[:, -max(2, math.ceil(_IMPULSIVE_SHARE * n_parts))]


def steady_kurtosis(signal: Floats) -> Values:
    """Return the median kurtosis of each channel's frames, in the differences between samples."""
    parts = Moments.of(np.diff(signal), _N_PARTS)
    frames = Moments(*((m[:, 1:] + m[:, :-1]) / 2 for m in (parts.second, parts.fourth)))
    return np.median(frames.kurtosis, axis=1)


@dataclass(frozen=True)
class Power:
    """Power spectra whose bins add up to the mean square of their signals."""

    bins: Floats  # (channels, frames, bins)
    hz: float  # between two bins

    @classmethod
    def of(cls, signal: Floats, fs: float, *, in_frames: bool) -> Power:
        """Measure a (channels, samples) signal, as a whole or in seven overlapping frames."""
        frames = signal[:, None]
        if in_frames:
            hop = signal.shape[1] // _N_PARTS
            length = fft.prev_fast_len(2 * hop, real=True)
            frames = sliding_window_view(signal, length, axis=1)[:, ::hop]
        window = taper(frames.shape[2], 1)
        window = window * np.float32(np.sqrt(2 / len(window) / (window @ window)))
        return cls(np.square(np.abs(fft.rfft(frames * window))), fs / len(window))

    def between(self, edges: Values) -> Values:
        """Return the power between neighbours along the last axis of ``edges``, which are Hz."""
        totals = np.cumsum(self.bins, axis=2, dtype=float)  # up to each bin's upper edge
        position = np.clip(edges / self.hz - 0.5, 0, totals.shape[2] - 1)
        left = np.minimum(position.astype(np.intp), totals.shape[2] - 2)
        share = position - left
        return np.diff(totals[..., left] * (1 - share) + totals[..., left + 1] * share)


def flat_rows(signals: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the rows of (n, channels, samples) signals in which a channel is constant."""
    flat = (signals[:, :, :8] == signals[:, :, -1:]).all(axis=2).any(axis=1)  # a cheap first look
    for row in np.flatnonzero(flat):
        flat[row] = (np.ptp(signals[row], axis=1) == 0).any()
    return flat
