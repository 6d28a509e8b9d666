"""The wavelet packet transform, as matrix products over all bands at once."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view

from skfd.signal import Floats
from skfd.utils import check_count

_STAGE_LEVELS = 3  # levels merged into one bank of filters
_STAGE_COLUMNS = 4  # outputs per band that one row of a product gives


def check_wavelet(wavelet: Any, level: int, n_samples: int) -> None:
    """Raise unless signals of this length can be decomposed like this."""
    _filters(wavelet)
    if n_samples < 2 ** (check_count(level, "level") + 1):
        raise ValueError(
            f"level={level} needs at least {2 ** (level + 1)} samples, but the signals have "
            f"n_features = {n_samples}. Lower level or use longer windows."
        )


def _filters(wavelet: Any) -> tuple[tuple[float, ...], tuple[float, ...]]:
    if not isinstance(wavelet, pywt.Wavelet):
        if wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(
                f"wavelet={wavelet!r} is not a discrete wavelet. Choose one from "
                "pywt.wavelist(kind='discrete'), such as 'db4'."
            )
        wavelet = pywt.Wavelet(wavelet)
    return tuple(wavelet.dec_lo), tuple(wavelet.dec_hi)


def wavelet_packets(signals: Floats, wavelet: Any, level: int, oversampling: int = 1) -> Floats:
    """Return coefficients of shape (n, channels, 2**level, times), from low band to high.

    They equal PyWavelets' in its periodization mode. Samples beyond a multiple of
    ``2**level`` are dropped. ``oversampling`` computes that many times more columns.
    """
    bands = signals[..., : signals.shape[-1] >> level << level]
    bands = bands.reshape(-1, bands.shape[-1])
    stages = [_STAGE_LEVELS] * (level // _STAGE_LEVELS)
    if level % _STAGE_LEVELS:
        stages.insert(0, level % _STAGE_LEVELS)
    for number, levels in enumerate(stages, 1):
        hop = 2**levels // (oversampling if number == len(stages) else 1)
        matrix, lead = _filter_bank(_filters(wavelet), levels, hop)
        times, stride = bands.shape[1] // hop, hop * _STAGE_COLUMNS
        tail = (-(-times // _STAGE_COLUMNS) - 1) * stride + len(matrix) - lead - bands.shape[1]
        wrapped = np.pad(bands, [(0, 0), (lead, max(tail, 0))], mode="wrap")
        frames = sliding_window_view(wrapped, len(matrix), axis=1)[:, ::stride]
        # Many small products stay on this thread. One large one would start BLAS's own threads.
        group = math.gcd(frames.shape[0] * frames.shape[1], 32)
        product = frames.reshape(-1, group, len(matrix)) @ matrix
        # Each band's few columns move as one item, which is much faster than one by one.
        items = product.view(f"V{4 * _STAGE_COLUMNS}").reshape(len(bands), -1, 2**levels)
        bands = items.swapaxes(1, 2).copy().view(np.float32)
        bands = bands.reshape(-1, bands.shape[-1])[:, :times]
    # Every high-pass step mirrors its band, which puts the bands in Gray-code order.
    order = np.arange(2**level)
    return bands.reshape(*signals.shape[:2], 2**level, -1).take(order ^ (order >> 1), axis=2)


@lru_cache(maxsize=32)
def _filter_bank(
    filters: tuple[tuple[float, ...], ...], levels: int, hop: int
) -> tuple[Floats, int]:
    """Return a (samples, bands * columns) matrix, and how far a frame starts before its time."""
    bank = [np.ones(1)]
    for level in range(levels):
        spread = [np.kron(taps, np.eye(1, 2**level)[0])[: 1 - 2**level or None] for taps in filters]
        bank = [np.convolve(band, taps) for band in bank for taps in spread]
    length = len(bank[0])
    matrix = np.zeros((length + hop * (_STAGE_COLUMNS - 1), len(bank), _STAGE_COLUMNS), np.float32)
    for column in range(_STAGE_COLUMNS):
        matrix[column * hop : column * hop + length, :, column] = np.transpose(bank)[::-1]
    return matrix.reshape(len(matrix), -1), length - 1 - len(filters[0]) // 2 * (2**levels - 1)
