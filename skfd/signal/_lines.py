"""Measuring lines in the envelope of one signal.

:mod:`._combs` finds where the lines are. This module says how clear, deep and strong they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from skfd.signal._analysis import Analysis
from skfd.signal._clues import MAINS_PULSES
from skfd.signal._combs import read
from skfd.signal._demodulation import envelope_amplitudes
from skfd.signal._recipe import Floats
from skfd.signal._spectra import Spectra, coarsen
from skfd.utils import Values

ORDER_TOLERANCE = 0.07  # share by which a line may miss its stated order: slip, wear, a rough guess
_NOISE_PEAK = 1.5  # times the floor, which the mean of two bins of noise seldom passes
_VISIBLE = 2.5  # times the floor. Noise reaches about this, so a lower line is not reported.
# Good bearings reach a depth of about 0.2 at their own lines. Impacts in perfect step lose depth
# when tones are clipped, but unlike random ones they leave the floor low, and tower over it.
_DEEP, _TOWERING = 0.2, 12
_CLEARER = 1.3  # a narrow band is shown instead of the whole one only if it gains this much
_CLEAR = 3.5  # times the floor, in both of the first two harmonics, at which a stray line counts
_IMPACT_LIKE = 0.4  # the second harmonic over the first. A belt modulates too smoothly for that.
_NEAR_HARMONIC = 0.008  # share of its frequency within which a line belongs to a known comb
# A line is sought in this many parts of the signal. It is absent from a part that has under this
# share of the depth of the deepest, which is more than a change of load takes away.
_N_PARTS, _ABSENT = 4, 0.25

# The first harmonic must hold this share of a comb's mean power. Otherwise the comb's height
# comes from its upper teeth alone, which then belong to some other line.
_LEAST_FIRST = 0.5
_SLIP = 0.04  # share of its stated frequency within which a fault's comb may lie
_SHIFTS = np.linspace(-2, 2, 161) * _SLIP  # twice as far, in case the speed is off too
_WIDER_SEARCH = 1.25  # of power, which noise alone gains from a search of twice the range
_NOISE_LINE = 4  # times the floor's power, which the best comb seldom passes in noise
_FAINTEST_LINE = 0.02  # a depth that every bearing has. It steadies the level of no line at all.
# The highest line is sought among far more bins, so noise reaches further. Under 10 Hz the
# envelope follows the process and not the machine.
_PEAK_FROM_HZ, _NOISE_IN_PEAK, _FAINTEST_PEAK = 10, 10, 0.05


@dataclass(frozen=True)
class Line:
    """One frequency of the envelope, in one channel."""

    hz: float
    channel: int
    height: float  # over the floor, in the band that shows it best: how certain it is
    depth: float  # of its first two harmonics, beyond noise: its share of the vibration
    amplitude: float  # in the envelope above the shaft's tones, in the signal's own unit

    @property
    def is_visible(self) -> bool:
        """Whether it stands above the noise."""
        return self.height > _VISIBLE

    @property
    def explains_impacts(self) -> bool:
        """Whether it is strong enough to account for an impulsive signal."""
        return self.depth > _DEEP or self.height > _TOWERING


class LineMeter:
    """Measures lines in the analysis of one signal. Its frequencies are in Hz."""

    def __init__(self, analysis: Analysis, derivative: int | None) -> None:
        self.spectra, self.envelopes = analysis.spectra, analysis.envelopes
        self.channels = self.spectra.by_channel()  # with a row for each channel
        amplitudes = envelope_amplitudes(self.envelopes, derivative)[0]
        self.amplitudes = coarsen(amplitudes, self.spectra.n_averaged)
        # Each channel's resonant view comes first, and then its narrow bands.
        self.depths = np.concatenate(self.channels.depths[1:], axis=1)
        self.floors = np.concatenate(self.channels.floors[1:], axis=1)

    def measure(self, hz: float, channel: int | None = None) -> tuple[Line, Floats]:
        """Return the line, by default where it is strongest, and the spectrum that shows it."""
        teeth = np.rint(hz / self.spectra.hz * np.array([1, 2])).astype(np.intp)
        teeth = np.minimum(teeth, self.depths.shape[2] - 1)
        depths = self.depths[..., teeth].mean(axis=2) - _NOISE_PEAK * self.floors
        clarity = depths / self.floors
        bands = np.where(clarity.max(axis=1) > _CLEARER * clarity[:, 0], clarity.argmax(axis=1), 0)
        rows = np.arange(len(bands))
        heights = self.depths[rows, bands, teeth[0]] / self.floors[rows, bands]
        amplitudes = self.amplitudes[:, teeth].max(axis=1)
        if channel is None:
            # A loud channel's noise is no evidence, so the line must be about as clear there.
            is_clear = heights >= min(heights.max(), max(_VISIBLE, heights.max() / 2))
            channel = int(np.where(is_clear, amplitudes, -1).argmax())
        values = heights[channel], depths[channel].max(), amplitudes[channel]
        return Line(float(hz), channel, *map(float, values)), self.depths[channel, bands[channel]]

    def share_heard(self, line: Line) -> float:
        """Return the share of the signal's length in which a line is present."""
        spectrum = self.envelopes.views[1][0, line.channel]
        size = fft.next_fast_len(2 * len(spectrum) // _N_PARTS + 1, real=True)
        parts = fft.irfft(spectrum, _N_PARTS * size).reshape(_N_PARTS, size)
        centre = line.hz / self.envelopes.hz / _N_PARTS
        near = slice(int(0.98 * centre), int(1.02 * centre) + 2)  # which allows for slip
        depths = np.abs(fft.rfft(parts))[:, near].max(axis=1, initial=0)
        return float(np.mean(depths >= _ABSENT * depths.max()))

    def fault_levels(self, shaft: float, orders: Values) -> Values:
        """Return the (2, channels, 3) squared depth of each fault's comb, beyond the floor.

        Along the first axis lie the values, and what they could reach if the speed were off.
        """
        teeth = np.multiply.outer(np.outer(orders[:3], 1 + _SHIFTS), [1, 2, 3])
        power = read(self.depths[:, 0], teeth[None] * shaft / self.spectra.hz) ** 2
        combs = np.minimum(power.mean(axis=3), power[..., 0] / _LEAST_FIRST)
        near = combs[..., np.abs(_SHIFTS) <= _SLIP].max(axis=2)
        best = np.array([near, np.maximum(near, combs.max(axis=2) / _WIDER_SEARCH)])
        return np.maximum(best - _NOISE_LINE * self.floors[:, :1] ** 2, 0) + _FAINTEST_LINE**2

    def peak_levels(self) -> Values:
        """Return the squared depth of each channel's highest line, beyond the floor."""
        highest = self.depths[:, 0, round(_PEAK_FROM_HZ / self.spectra.hz) :].max(1, initial=0)
        beyond = highest**2 - _NOISE_IN_PEAK * self.floors[:, 0] ** 2
        return np.maximum(beyond, 0) + _FAINTEST_PEAK**2


def stray_line(
    spectra: Spectra, row: int, candidates: Values, shafts: Sequence[float], orders: Values
) -> float:
    """Return the highest clear candidate, in Hz, that nothing known accounts for, or NaN.

    Without the bearing's ``orders`` any line could be its own, so none is stray.
    """
    bins = np.outer([1, 2], candidates / spectra.hz)
    first, second = np.exp(read(spectra.lines[row : row + 1], bins[None])[0])
    heights = np.minimum(first, second) * (second > _IMPACT_LIKE * first)
    if heights.max() <= _CLEAR:
        return np.nan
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
