"""Making a signal from a changing speed look like one from a steady speed."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import uniform_filter1d

from skfd.signal._angles import resample_by_angle
from skfd.signal._recipe import EnvelopeRecipe, Floats

_STEADY = 0.002  # a smaller change blurs no line more than the rolling elements' slip does
_FRAME_SECONDS = 0.04  # in which a tone of a fast run-up moves by a few bins
_LEVEL_BINS = 21  # about 500 Hz: far wider than such a tone
_LEVEL_SECONDS = 0.4  # slower than a cage turns, so that no fault's modulation is evened out
_MOST_GAIN = 100  # of power. A band that is empty for a while stays so.


def as_if_steady(signals: Floats, fs: float, pace: Floats, recipe: EnvelopeRecipe) -> Floats:
    """Resample (n, channels, samples) signals, and so their envelopes, by the shaft's angle.

    ``pace`` holds each signal's relative speeds, spread evenly from start to end. A signal whose
    speeds are NaN, or hardly change, stays as it is.
    """
    rows = np.flatnonzero(np.ptp(pace, axis=1) > _STEADY)
    if not rows.size:
        return signals
    spectra = fft.rfft(signals[rows] - signals[rows].mean(axis=-1, keepdims=True))
    steady = signals.copy()
    by_angle = fft.irfft(resample_by_angle(spectra, pace[rows]), signals.shape[-1])
    steady[rows] = _even_out(by_angle, fs, recipe)
    return steady


def _even_out(signals: Floats, fs: float, recipe: EnvelopeRecipe) -> Floats:
    """Take out the tones and resonances that pass through each band, and would read as bursts."""
    hop, n_samples = fft.next_fast_len(round(fs * _FRAME_SECONDS / 2), real=True), signals.shape[-1]
    padded = np.pad(signals, [(0, 0), (0, 0), (hop, hop + -n_samples % hop)], mode="reflect")
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    frames = fft.rfft(sliding_window_view(padded, 2 * hop, axis=-1)[:, :, ::hop] * window)

    power = np.abs(frames) ** 2
    power += np.float32(1e-12) * power.mean(axis=(2, 3), keepdims=True)
    level = np.exp(uniform_filter1d(np.log(power), _LEVEL_BINS) + np.float32(np.euler_gamma))
    slow = uniform_filter1d(level, round(_LEVEL_SECONDS * fs / hop) | 1, axis=2)
    usual = np.median(slow, axis=2, keepdims=True)
    gain = np.minimum(1, recipe.tone_limit * level / power) * usual / (slow + usual / _MOST_GAIN)
    # The shaft's own tones lie below the demodulated band, and are needed to measure its speed.
    low = int(recipe.default_band(fs)[0] * 2 * hop / fs)
    frames[..., low:] *= np.sqrt(gain[..., low:])

    halves = fft.irfft(frames) * window
    joined = halves[:, :, 1:, :hop] + halves[:, :, :-1, hop:]
    return joined.reshape(*signals.shape[:2], -1)[..., :n_samples]
