"""Order tracking: reading a signal by the shaft's angle instead of the clock."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

_OVERSAMPLING = 3  # linear interpolation then loses under 10% of the highest line


def stretch_pace(pace: NDArray[Any], count: int) -> NDArray[np.float64]:
    """Resample (n, points) speeds, which are spread evenly from start to end, to ``count``."""
    return _interpolate(pace, np.linspace(0, pace.shape[-1] - 1, count)[None])


def shaft_angle(pace: NDArray[Any], count: int) -> NDArray[np.float64]:
    """Return the share of all its turns that the shaft has made at ``count + 1`` even times."""
    speeds = stretch_pace(pace, 2 * count + 1)[:, 1::2]  # midway between those times
    return np.pad(np.cumsum(speeds, axis=1), [(0, 0), (1, 0)]) / speeds.sum(axis=1, keepdims=True)


def compose(pace: NDArray[Any], change: NDArray[Any]) -> NDArray[Any]:
    """Correct ``pace``, which runs over time, by a ``change`` that runs over its angle."""
    count = max(pace.shape[1], change.shape[1])
    angle = shaft_angle(pace, count - 1)[0]
    factor = np.interp(angle, np.linspace(0, 1, change.shape[1]), change[0])
    return (stretch_pace(pace, count) * factor).astype(np.float32)


def resample_by_angle(spectra: NDArray[Any], pace: NDArray[Any]) -> NDArray[Any]:
    """Turn (n, carriers, bins) spectra over time into spectra over the shaft's angle.

    A line that follows the speed ends up where the mean speed would put it.
    """
    n_bins = spectra.shape[-1]
    length = fft.next_fast_len(2 * _OVERSAMPLING * n_bins, real=True)
    steps = np.arange(length + 1)
    times = [np.interp(steps[:-1], length * angle, steps) for angle in shaft_angle(pace, length)]
    series = fft.irfft(spectra, length)
    return fft.rfft(_interpolate(series, np.array(times)[:, None]))[..., :n_bins]


def _interpolate(values: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
    left = np.minimum(positions.astype(np.intp), values.shape[-1] - 1)
    right = np.minimum(left + 1, values.shape[-1] - 1)
    before, after = (np.take_along_axis(values, index, axis=-1) for index in (left, right))
    return before + (after - before) * (positions - left).astype(values.dtype)
