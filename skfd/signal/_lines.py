"""Measuring lines in the envelope of one signal.

:mod:`._combs` finds where the lines are. This module says how clear, deep and strong they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import fft

from skfd.signal._analysis import Analysis
from skfd.signal._clues import MAINS_PULSES
from skfd.signal._combs import LOWEST_ORDER, find_peaks, read
from skfd.signal._demodulation import envelope_amplitudes
from skfd.signal._recipe import Floats
from skfd.signal._spectra import Spectra, coarsen, over_local_floor
from skfd.utils import Values

ORDER_TOLERANCE = 0.07  # share by which a line may miss its stated order: slip, wear, a rough guess
_NOISE_PEAK = 1.5  # times the floor, which the mean of two bins of noise seldom passes
_VISIBLE = 2.5  # times the floor. Noise reaches about this, so a lower line is not reported.
# Good bearings reach a depth of about 0.2 at their own lines. Impacts in perfect step lose depth
# when tones are clipped, but unlike random ones they leave the floor low, and tower over it.
_DEEP, _TOWERING = 0.2, 12
_DEEPER = 1.1  # two depths that differ by less may be the same
# A sound bearing's lines are about this much taller in the plain envelope. Tones that beat make
# lines there too, so it may add only so much to a line's certainty.
_PLAIN_IS_TALLER, _MOST_FROM_PLAIN = 1.7, 2
_CLEARER = 1.3  # a narrow band is shown instead of the whole one only if it gains this much
_CLEAR = 3.5  # times the floor, in both of the first two harmonics, at which a stray line counts
_IMPACT_LIKE = 0.4  # the second harmonic over the first. A belt modulates too smoothly for that.
_NEAR_HARMONIC = 0.008  # share of its frequency within which a line belongs to a known comb
# A line is sought in this many parts of the signal. It is absent from a part that has under this
# share of the depth of the deepest, which is more than a change of load takes away.
_N_PARTS, _ABSENT = 4, 0.25
# The peaks that are looked at, and the strongest few, which may each be a family's fundamental.
_N_PEAKS, _N_STRONGEST = 24, 4
# A peak is placed to within half a bin, and a locked one wanders by this share with the speed.
_PEAK_ERROR, _LOCKED = 0.5, 0.003
_CREEP = 0.03  # share by which a loose part's pace may differ from the shaft's
_OVER_CAGE = 0.6  # orders
_FITTING = 1.6  # a line that fits the stated bearing wins unless another is this much clearer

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
    certainty: float  # the geometric mean of its first two harmonics' heights over the local floor
    comb: float  # its level in dB, as a fault line's indicator would have it
    peak: float  # and as that of the envelope's highest line would

    @property
    def is_visible(self) -> bool:
        """Whether it stands above the noise."""
        return self.height > _VISIBLE

    @property
    def explains_impacts(self) -> bool:
        """Whether it is strong enough to account for an impulsive signal."""
        return self.depth > _DEEP or self.height > _TOWERING

    def is_sideband_of(self, knocks: Line | None) -> bool:
        """Tell whether hard knocks account for this line, as they land on the rolling elements.

        A fault's own line is the deepest of its family, or about as deep as its load zone's.
        """
        return knocks is not None and knocks.depth > max(_DEEP, _DEEPER * self.depth)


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
        harmonics = hz / self.spectra.hz * np.arange(1, 4)
        power = read(self.depths[channel : channel + 1, 0], harmonics[None])[0] ** 2
        certainty = self._certainty(self.channels.lines[channel], hz)
        floor = self.floors[channel, 0] ** 2
        values = (
            heights[channel], depths[channel].max(), amplitudes[channel], certainty,
            10 * np.log10(_comb_level(power, floor)), 10 * np.log10(_peak_level(power[0], floor)),
        )  # fmt: skip
        return Line(float(hz), channel, *map(float, values)), self.depths[channel, bands[channel]]

    def sort_lines(self, channel: int, shaft: float, orders: Values) -> tuple[Line | None, ...]:
        """Return a channel's clearest line that could be a bearing's, and its deepest knock.

        A bearing's line is no multiple of the speed, of the mains or of a stronger line. Of
        several, one that fits the stated ``orders`` is preferred.
        """
        lines, turn = self.channels.lines[channel], shaft / self.spectra.hz
        peaks = find_peaks(lines, _N_PEAKS, np.log(_VISIBLE))
        # A loose part may creep around the shaft, so its knocks need not keep the shaft's pace.
        is_knock = _is_multiple(peaks, turn)
        for rate in peaks[np.abs(peaks / turn - 1) < _CREEP][:1]:
            is_knock |= _is_multiple(peaks, rate)
        is_free = ~is_knock & (peaks > LOWEST_ORDER * turn)
        for rate in np.divide(MAINS_PULSES, self.spectra.hz):
            is_free &= ~_is_multiple(peaks, rate)
        for rank, rate in enumerate(peaks[:_N_STRONGEST]):
            # The outer race's order is itself a multiple of the cage's, which lies below this.
            if rate > _OVER_CAGE * turn:
                is_free[rank + 1 :] &= ~_is_multiple(peaks[rank + 1 :], rate)

        free = [
            self.measure(hz, channel)[0] for hz in peaks[is_free][:_N_STRONGEST] * self.spectra.hz
        ]
        best = max(
            free, default=None, key=lambda line: line.certainty * _fit(line.hz / shaft, orders)
        )
        knock = None
        if is_knock.any():
            deepest = read(self.depths[channel : channel + 1, 0], peaks[None, is_knock]).argmax()
            knock = self.measure(peaks[is_knock][deepest] * self.spectra.hz, channel)[0]
        if best and not (knock and knock.depth > best.depth):
            # Very regular impacts are mostly clipped with the tones, but not in the plain envelope.
            plain = over_local_floor(self.amplitudes[channel], 3 * self.spectra.width)
            gain = self._certainty(plain, best.hz) / _PLAIN_IS_TALLER / best.certainty
            best = replace(best, certainty=best.certainty * min(max(gain, 1), _MOST_FROM_PLAIN))
        return best, knock

    def _certainty(self, heights: Floats, hz: float) -> float:
        """Return the geometric mean of a line's first two harmonics, given their log heights."""
        near = np.rint(hz / self.spectra.hz * np.array([[1], [2]])) + np.arange(
            -1, 2
        )  # for its slip
        return float(np.exp(read(heights[None], near[None]).max(axis=2).mean()))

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
        levels = _comb_level(power, self.floors[:, :1, None] ** 2)
        near = levels[..., np.abs(_SHIFTS) <= _SLIP].max(axis=2)
        far = _comb_level(power / _WIDER_SEARCH, self.floors[:, :1, None] ** 2).max(axis=2)
        return np.array([near, np.maximum(near, far)])

    def peak_levels(self) -> Values:
        """Return the squared depth of each channel's highest line, beyond the floor."""
        highest = self.depths[:, 0, round(_PEAK_FROM_HZ / self.spectra.hz) :].max(1, initial=0)
        return _peak_level(highest**2, self.floors[:, 0] ** 2)


def _comb_level(power: Any, floor: Any) -> Any:
    """Return the power of three harmonics, which lie along the last axis, beyond the floor's."""
    comb = np.minimum(power.mean(axis=-1), power[..., 0] / _LEAST_FIRST)
    return np.maximum(comb - _NOISE_LINE * floor, 0) + _FAINTEST_LINE**2


def _peak_level(power: Any, floor: Any) -> Any:
    return np.maximum(power - _NOISE_IN_PEAK * floor, 0) + _FAINTEST_PEAK**2


def _is_multiple(bins: Values, rate: float) -> Any:
    """Mark the peaks that lie on a rate's harmonics, or in the skirt of that rate's own line."""
    nearest = np.maximum(np.rint(bins / rate), 1) * rate
    return np.abs(bins - nearest) < _PEAK_ERROR + _LOCKED * bins


def _fit(order: float, stated: Values) -> float:
    return _FITTING if (np.abs(order / stated[:3] - 1) < ORDER_TOLERANCE).any() else 1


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
