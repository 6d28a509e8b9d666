"""Following a changing speed from the signal itself.

Everything that turns with the shaft keeps its place on a logarithmic frequency axis, up to one
common shift. So short spectra are slid against their own average, and the shifts are the speed.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from skfd.signal._angles import compose, resample_by_angle
from skfd.signal._demodulation import Envelopes
from skfd.signal._recipe import Floats
from skfd.signal._spectra import TINY, over_local_floor


class _Pass(NamedTuple):
    """How one round of tracking looks at the signal. Shifts are shares of the speed."""

    turns: int  # in each short spectrum
    step: float  # between two shifts
    widest: float  # shift
    fastest: int  # steps by which the shift may change in a quarter of a spectrum's length


# The first finds the course, up to a factor of two and 5% a turn. The others polish it.
_PASSES = (_Pass(5, 0.01, 0.7, 6), _Pass(8, 0.004, 0.08, 6), _Pass(14, 0.0015, 0.025, 5))
_ORDERS = (0.8, 20)  # in which lines are followed
_FEWEST_SPECTRA = 6
_ROUNDS = 3  # of sliding the spectra and averaging them again
_STIFFNESS = 0.3  # cost of the fastest change, against a perfect match of one spectrum
# A course is kept only if it gathers this much more power in sharp lines. One that was fitted to
# noise gathers none, since the lines' phases do not agree.
_SHARPER = 1.3
_LINE = 3.0  # times the floor. Noise passes it in one bin of 500.
_STEADY = 0.8  # share of the spectra that fit best where they are, if the speed is steady


def follow_speed(envelopes: Envelopes, n_turns: float) -> Floats | None:
    """Return the (1, points) relative speed of one signal, or None if none beats a steady one."""
    lines = np.concatenate([envelopes.views[0], envelopes.views[1], _flatten(envelopes.tones)], 1)
    lines = lines[..., : int(_ORDERS[1] * 1.5 * n_turns)]
    best, pace, current = None, None, lines
    to_beat = _SHARPER * _sharpness(current, n_turns)
    for settings in _PASSES:
        if (change := _relative_speed(current, n_turns, settings)) is None:
            continue
        pace = change if pace is None else compose(pace, change)
        current = resample_by_angle(lines, pace)
        if (sharpness := _sharpness(current, n_turns)) > to_beat:
            best, to_beat = pace, sharpness
    return best


def _flatten(tones: NDArray[Any]) -> NDArray[Any]:
    """Level a spectrum's floor, so that its slope does not pass for a line."""
    sizes = np.abs(tones) + TINY
    return tones / sizes * np.exp(over_local_floor(sizes, max(16, tones.shape[-1] // 12)))


def _sharpness(lines: NDArray[Any], n_turns: float) -> float:
    heights = np.exp(over_local_floor(np.abs(lines), max(16, int(3 * n_turns))))
    excess = np.maximum(heights[..., int(_ORDERS[0] * n_turns) :] - _LINE, 0)
    return float((excess**2).sum() + lines.shape[1] * _LINE**2)


def _relative_speed(lines: NDArray[Any], n_turns: float, settings: _Pass) -> Floats | None:
    """Return the course that aligns the short spectra best, or None if it is steady."""
    if 4 * n_turns / settings.turns < _FEWEST_SPECTRA + 3:
        return None
    spectra = _short_spectra(lines[0], n_turns, settings)
    reach = round(settings.widest / settings.step)
    n_spectra, n_bins = spectra.shape
    length = fft.next_fast_len(n_bins + reach, real=True)
    transforms = fft.rfft(spectra, length)
    shifts = np.arange(-reach, reach + 1)

    def matches(average: Floats) -> Floats:
        scores = fft.irfft(transforms * fft.rfft(average, length).conj(), length)[:, shifts]
        return scores / (np.linalg.norm(average) * np.linalg.norm(spectra, axis=1).mean() + TINY)

    scores = matches(spectra.mean(axis=0))
    if np.mean(np.abs(shifts[scores.argmax(axis=1)]) <= 1) > _STEADY:
        return None
    if settings is _PASSES[0]:  # their average is a blur, so the clearest one stands in for it
        scores = matches(spectra[np.linalg.norm(spectra, axis=1).argmax()])
    padded = sliding_window_view(np.pad(spectra, [(0, 0), (reach, reach)]), n_bins, axis=1)
    for _ in range(_ROUNDS):
        path = _best_path(scores, settings.fastest)
        path = np.clip(path + reach - round(path.mean()), 0, 2 * reach)
        scores = matches(padded[np.arange(n_spectra), path].mean(axis=0))
    course = gaussian_filter1d(shifts[path] * settings.step, 1, mode="nearest")
    # The outermost spectra are centred two hops from the ends.
    pace = np.exp(np.pad(course, 2, mode="reflect", reflect_type="odd"))
    return (pace / pace.mean()).astype(np.float32)[None]


def _short_spectra(lines: NDArray[Any], n_turns: float, settings: _Pass) -> Floats:
    """Return the lines' heights in overlapping frames, on a logarithmic axis of orders."""
    series = fft.irfft(lines, fft.next_fast_len(2 * lines.shape[-1], real=True))
    size = round(series.shape[-1] * settings.turns / n_turns)
    starts = np.linspace(0, series.shape[-1] - size, round(4 * n_turns / settings.turns) - 3)
    frames = sliding_window_view(series, size, axis=-1)[:, starts.astype(np.intp)]
    length = fft.next_fast_len(3 * size, real=True)
    power = np.abs(fft.rfft(frames * np.hanning(size).astype(np.float32), length))
    power *= power
    floor = np.exp(np.log(power[..., ::3] + TINY**2).mean(axis=2, keepdims=True))
    power *= 1 / (_LINE * floor)  # in place, since these are the largest arrays of a verdict
    power += 1
    heights = np.log(power, out=power).mean(axis=0)

    bins = (
        np.exp(np.arange(np.log(_ORDERS[0]), np.log(_ORDERS[1]), settings.step))
        * settings.turns
        * length
        / size
    )
    bins = bins[bins < heights.shape[1] - 1]
    left = bins.astype(np.intp)
    heights -= uniform_filter1d(heights, 4 * settings.turns, axis=1)
    spectra = heights[:, left] + np.diff(heights)[:, left] * (bins - left).astype(np.float32)
    # Low lines are the widest on this axis, and would otherwise outweigh the rest.
    return spectra * (bins / bins[0]).astype(np.float32) ** 0.25


def _best_path(scores: Floats, fastest: int) -> NDArray[np.intp]:
    """Return each spectrum's column, along the smooth path with the highest total (Viterbi)."""
    moves = np.arange(-fastest, fastest + 1)
    costs = (_STIFFNESS * (moves / fastest) ** 2).astype(np.float32)[:, None]
    totals = np.full((len(scores), scores.shape[1] + 2 * fastest), -np.inf, np.float32)
    inner, before = totals[:, fastest:-fastest], sliding_window_view(totals, scores.shape[1], 1)
    inner[0] = scores[0]
    for t in range(1, len(scores)):
        inner[t] = scores[t] + (before[t - 1] - costs).max(axis=0)
    path = [inner[-1].argmax()]
    for t in range(len(scores) - 2, -1, -1):
        path.append(path[-1] + moves[(before[t, :, path[-1]] - costs[:, 0]).argmax()])
    return np.array(path[::-1])
