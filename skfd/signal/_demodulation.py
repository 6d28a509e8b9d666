"""From signals to the spectra of their envelopes, in Hz."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from skfd.signal._recipe import EnvelopeRecipe, Floats

VIEWS = ("whitened", "resonant", "narrow")

# Amplitudes are read above this frequency, where the shaft's tones have died away, or above this
# share of a slow sensor's band.
_IMPACTS_FROM_HZ, _IMPACTS_FROM_SHARE = 1000, 0.4

Complex = NDArray[np.complex64]


@dataclass(frozen=True)
class Envelopes:
    """The complex spectra of signals and of their envelopes, in evenly spaced bins.

    A carrier is one band of one channel. Each channel's carriers lie side by side.
    """

    views: list[Complex]  # (n, carriers, bins) for each of VIEWS, relative to the envelope's mean
    tones: Complex  # (n, channels, bins): the same frequencies of the signal itself
    contrast: Floats  # (n, channels, blocks): the band's power over its noise floor
    whole: Complex  # (n, channels, bins): the signal's spectrum, up to the top of the band
    scale: Floats  # (n, channels, 1): what turns that into amplitudes in the signal's unit
    hz: float  # between two bins


def demodulate(
    signals: Floats,
    fs: float,
    band: tuple[float, float],
    reach: float,
    recipe: EnvelopeRecipe,
    views: Sequence[str] = VIEWS,
) -> Envelopes:
    """Return these views of the envelopes of (n, channels, samples) signals, up to ``reach`` Hz."""
    n_samples = signals.shape[-1]
    spacing = fs / n_samples
    block = max(4, round(recipe.block_hz / spacing))
    first = int(band[0] / spacing) + 1
    n_blocks = int(band[1] / spacing - first) // block

    centred = signals - signals.mean(axis=-1, keepdims=True)
    centred *= taper(n_samples, min(1, 2 * recipe.edge_seconds * spacing))
    peaks = np.abs(centred).max(axis=-1, keepdims=True)
    centred *= 1 / peaks
    whole = fft.rfft(centred)
    spectrum = whole[..., first : first + n_blocks * block]

    # Tones beat with each other and would read as modulation, so they are clipped.
    power = np.abs(spectrum) ** 2
    power += np.float32(1e-12)
    log_level = np.log(power).reshape(-1, block) @ np.full(block, 1 / block, np.float32)
    log_level = _smooth(log_level.reshape(*power.shape[:2], n_blocks), recipe.level_blocks)
    # Averaging logarithms ignores tones. For noise it falls short of the mean by Euler's constant.
    level = np.exp(log_level + np.float32(np.euler_gamma))
    level = np.maximum(level, recipe.dynamic_range * level.max(axis=-1, keepdims=True))
    power *= np.float32(1 / recipe.tone_limit)
    whitened = spectrum * (1 / np.sqrt(np.maximum(power, level.repeat(block, axis=-1))))

    # A Wiener filter keeps what stands above the noise floor: a weak fault's resonances.
    rank = int(n_blocks * recipe.floor_quantile)
    floor = np.partition(_smooth(level, recipe.floor_blocks), rank, axis=-1)[..., rank, None]
    above_floor = 1 - floor / _smooth(level, recipe.gain_blocks)
    gain = np.sqrt(np.maximum(above_floor, np.float32(recipe.least_gain)))
    resonant = whitened * gain.repeat(block, axis=-1)

    n_bins = int(reach / spacing) + 2
    total = whitened.shape[-1]
    width = total // max(1, round(total * spacing / max(recipe.narrow_hz, reach)))
    narrow = sliding_window_view(whitened, width, axis=-1)[:, :, :: width // 2]
    bands = {"whitened": whitened, "resonant": resonant, "narrow": narrow}
    lines = [
        _modulation(
            bands[view].reshape(len(signals), -1, bands[view].shape[-1]),
            n_bins, recipe, squared=view != "whitened",
        )
        for view in views
    ]  # fmt: skip
    tones, heard = whole[..., : n_bins + 1], whole[..., : first + total]
    contrast = np.divide(level, floor, dtype=np.float32)
    return Envelopes(lines, tones, contrast, heard, 2 * peaks / n_samples, spacing)


def envelope_amplitudes(envelopes: Envelopes, derivative: int | None) -> Floats:
    """Return the (n, channels, half bins) amplitudes of the envelope as it is, unwhitened.

    A velocity or a displacement is turned into an acceleration first.
    """
    n_bins, stop = envelopes.views[0].shape[-1], envelopes.whole.shape[-1]
    first = int(min(_IMPACTS_FROM_HZ / envelopes.hz, _IMPACTS_FROM_SHARE * stop))
    band = envelopes.whole[..., first:]
    if derivative in (0, 1):
        omega = 2 * np.pi * envelopes.hz * np.arange(first, stop, dtype=np.float32)
        band = band * omega ** (2 - derivative)
    length = fft.next_fast_len(max(band.shape[-1], n_bins) + n_bins, real=True)
    envelope = np.abs(fft.ifft(band, length, norm="forward"))
    envelope -= envelope.mean(axis=-1, keepdims=True)
    return line_depths(fft.rfft(envelope)[..., :n_bins]) * (2 / length * envelopes.scale)


def line_depths(lines: Complex) -> Floats:
    """Return the depth of modulation at every half bin."""
    # A line between two bins is recovered from their difference, without a padded FFT.
    depths = np.empty((*lines.shape[:-1], 2 * lines.shape[-1] - 2), np.float32)
    depths[..., ::2] = np.abs(lines[..., :-1])
    depths[..., 1::2] = np.float32(np.pi / 4) * np.abs(np.diff(lines))
    return depths


def _modulation(
    bands: NDArray[Any], n_bins: int, recipe: EnvelopeRecipe, *, squared: bool
) -> Complex:
    """Return the spectrum of each band's envelope, relative to the envelope's mean."""
    # The envelope needs only as many samples as keep its aliases above the bins that are read.
    length = fft.next_fast_len(max(bands.shape[-1], n_bins) + n_bins, real=True)
    envelope = np.abs(fft.ifft(bands, length, norm="forward"))
    if squared:
        envelope *= envelope
    mean = envelope.mean(axis=-1, keepdims=True)
    envelope -= mean
    envelope *= taper(length, recipe.envelope_taper)
    lines = fft.rfft(envelope)[..., : n_bins + 1]
    empty = recipe.dead_band * bands.shape[-1] ** (1 if squared else 0.5)
    return lines * (1 / (length * np.maximum(mean, np.float32(empty))))


def _smooth(values: Floats, width: int) -> Floats:
    # A sum of shifted copies: a running sum would lose the quiet blocks after a loud one.
    index = np.arange(-(width // 2), values.shape[-1] + width // 2)
    padded = values.take(index, axis=-1, mode="clip")
    size = values.shape[-1]
    return np.add.reduce([padded[..., i : i + size] for i in range(width)]) / np.float32(width)


@lru_cache(maxsize=64)
def taper(length: int, share: float) -> Floats:
    """Return a window that fades this share of its length in and out. 1 gives Hann's."""
    to_end = np.minimum(np.arange(length), np.arange(length)[::-1])
    return np.sin(np.pi / 2 * np.minimum(to_end / (share * (length - 1) / 2), 1)).astype("f4") ** 2
