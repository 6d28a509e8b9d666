"""The aspects of a row that another machine changes each in its own way."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from skfd.utils import Points, rms_spectrum

_FEWEST_BINS = 32  # A shorter spectrum has no fine shape to tell from its broad one.
# Of a spectrum, a twelfth is wider than a tone, and a quarter is wider than a resonance.
_TONE_WIDTH, _RESONANCE_WIDTH = 1 / 12, 1 / 4


def views(X: NDArray[Any]) -> Points:
    """Return an array of (rows, views, values). Any row but an image is its own single view.

    A spectrogram's timing is arbitrary, so it is seen as its broad shape, its tones, its shape
    without the tilt, and how much each band flutters. Speed and load tilt a spectrum and move its
    tones. A mounting changes its broad shape, and leaves the flutter alone.
    """
    if X.ndim != 4:
        return X.reshape(len(X), 1, -1).astype(float)
    spectrum = rms_spectrum(X).astype(float)
    if X.shape[2] < _FEWEST_BINS:
        return spectrum.reshape(len(X), 1, -1)

    def smooth(values: Points, share: float) -> Points:
        return uniform_filter1d(values, 2 * int(share * X.shape[2] / 2) + 1, axis=2)

    broad, tilt = smooth(spectrum, _TONE_WIDTH), smooth(spectrum, _RESONANCE_WIDTH)
    flutter = smooth(spectrum - X.mean(axis=3), _TONE_WIDTH / 2)
    parts = [broad, spectrum - broad, spectrum - tilt, flutter]
    return np.stack(parts, axis=1).reshape(len(X), len(parts), -1)


def squared_distances(a: Points, b: Points) -> Points:
    """Return the squared distances in each view, as an array of (views, len(a), len(b))."""
    a, b = a.swapaxes(0, 1), b.swapaxes(0, 1)
    cross = a @ b.swapaxes(1, 2)
    return np.maximum((a**2).sum(axis=2)[..., None] + (b**2).sum(axis=2)[:, None] - 2 * cross, 0)
