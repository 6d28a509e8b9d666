"""Pointing at the lines in the spectra of one signal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.signal._clues import MAINS_PULSES
from skfd.signal._combs import read
from skfd.signal._recipe import Floats
from skfd.signal._spectra import Spectra

ORDER_TOLERANCE = 0.07  # share by which a line may miss its stated order: slip, wear, a rough guess
_NOISE_PEAK = 1.5  # floors: the mean of two bins of noise seldom passes it
# Good bearings reach a depth of about 0.2 at their own lines. Impacts in perfect step lose depth
# when tones are clipped, but unlike random ones they leave the floor low, and tower over it.
_DEEP, _TOWERING = 0.2, 12
_CLEARER = 1.3  # a narrow band is shown instead of the whole one only if it gains this much
_CLEAR = 3.5  # times the floor, in the first two harmonics. Noise reaches about 2.5.
_IMPACT_LIKE = 0.4  # the second harmonic over the first. A belt modulates too smoothly for that.
_NEAR_HARMONIC = 0.008  # share of its frequency within which a line belongs to a known comb


@dataclass(frozen=True)
class Carrier:
    """The band of one channel that shows a line best."""

    channel: int
    depths: Floats  # its envelope spectrum
    height: float  # of the line, in floors
    excess: float  # mean depth of its first two harmonics, beyond what noise would reach

    @property
    def explains_impacts(self) -> bool:
        """Whether the line is strong enough to account for an impulsive signal."""
        return bool(self.excess > _DEEP or self.height > _TOWERING)


def best_carrier(spectra: Spectra, hz: float) -> Carrier:
    """Return the clearest band of the channel that is most deeply modulated at ``hz``."""
    _, resonant, narrow = (view[0] for view in spectra.depths)
    n_channels, n_bins = resonant.shape
    depths = np.concatenate([resonant[:, None], narrow.reshape(n_channels, -1, n_bins)], axis=1)
    floors = np.column_stack([spectra.floors[1][0], spectra.floors[2][0].reshape(n_channels, -1)])
    teeth = np.minimum(np.rint(hz / spectra.hz * np.array([1, 2])).astype(np.intp), n_bins - 1)
    excess = depths[..., teeth].mean(axis=2) - _NOISE_PEAK * floors
    channel = int((excess[:, 0] + excess.max(axis=1)).argmax())
    clarity = excess[channel] / floors[channel]
    band = clarity.argmax() if clarity.max() > _CLEARER * clarity[0] else 0
    best = depths[channel, band]
    return Carrier(channel, best, best[teeth[0]] / floors[channel, band], excess[channel].max())


def stray_line(
    spectra: Spectra, candidates: NDArray[Any], shafts: Sequence[float], orders: NDArray[Any]
) -> float:
    """Return the highest clear candidate, in Hz, that nothing known accounts for, or NaN.

    Without the bearing's ``orders`` any line could be its own, so none is stray.
    """
    bins = candidates[None] / spectra.hz
    first, second = (np.exp(read(spectra.lines, k * bins)[0]) for k in (1, 2))
    heights = np.minimum(first, second) * (second > _IMPACT_LIKE * first)
    slack = _NEAR_HARMONIC * candidates + spectra.hz
    # Looseness makes halves of the speed too, and a race's lines have sidebands.
    combs = [(0.0, rate) for rate in (*np.divide(shafts, 2), *MAINS_PULSES)]
    combs += [(order * shafts[0], shafts[0]) for order in orders[:2]]
    known = np.zeros(len(candidates), bool)
    for start, rate in combs:
        known |= np.abs((candidates - start + rate / 2) % rate - rate / 2) < slack
    for hz in np.multiply.outer(np.outer(shafts, orders[:3]), [1, 2, 3]).ravel():
        known |= ~(np.abs(candidates / hz - 1) > ORDER_TOLERANCE)
    heights = np.where(known, 0, heights)
    return float(candidates[heights.argmax()]) if heights.max() > _CLEAR else np.nan
