"""Proposing what the shaft's speed and a fault's frequency might be.

A comb is a line and its harmonics. Every frequency here is in bins of the spectra.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.signal._recipe import Floats
from skfd.signal._spectra import Spectra

Bins = NDArray[np.float64]

SPEED_RANGE = 1.35  # the true speed is sought within this factor of the stated one
_NEAR = 1.06  # an induction motor's slip, from no load to full load
_SPEED_STEPS = 801  # over that range: the eighth harmonic moves 0.006 orders a step
_DISTINCT = 0.025  # two proposals differ by at least this share
_ORDER_SLACK = 1.04  # a fault's line is sought this near its stated order
# With no geometry, lines are sought in these ranges of orders instead. From six rolling elements
# to thirty, outer and inner races alike fall between the ends.
_ORDER_RANGES = np.array([[2.0, 4.2], [4.2, 7.0], [7.0, 18.0]])
LOWEST_ORDER = 1.7
_CAGE_RANGE = (0.34, 0.47)  # of the cage's order, for those bearings
_CAGE_STEPS = 41
_SYNCHRONOUS = 0.012  # orders: a line this near a shaft harmonic is one
_NOISE = 0.5  # log height that the noise of a short signal often reaches


def read(spectra: NDArray[Any], bins: NDArray[Any]) -> NDArray[Any]:
    """Return each row's (n, bins) spectrum at its own (n, ...) bins, or 0 beyond its end."""
    return _reader(spectra, bins.ndim)(np.abs(bins))


def _reader(spectra: NDArray[Any], n_axes: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """Return :func:`read` for several sets of bins, none of which is negative."""
    n, n_bins = spectra.shape
    padded = np.zeros((n, n_bins + 1), spectra.dtype)
    padded[:, :-1] = spectra
    starts = np.arange(0, padded.size, n_bins + 1).reshape(n, *(1,) * (n_axes - 1))
    return lambda bins: padded.take(starts + np.minimum(bins + 0.5, n_bins).astype(np.intp))


def comb_heights(spectra: Floats, fundamentals: Bins, n_teeth: int) -> Floats:
    """Sum the heights at each fundamental's harmonics. Higher ones are likelier by chance."""
    at = _reader(spectra, fundamentals.ndim)
    return sum(at(k * fundamentals) / k**0.5 for k in range(1, n_teeth + 1))  # type: ignore[return-value]


def propose_speeds(spectra: Spectra, stated: Bins, orders: NDArray[Any]) -> Bins:
    """Return (n, 5) speeds: the stated one, and those that the signal suggests."""
    grid = stated[:, None] * SPEED_RANGE ** np.linspace(-1, 1, _SPEED_STEPS)
    tones, lines = np.maximum(spectra.tones, 0), np.maximum(spectra.lines, 0)
    harmonics = comb_heights(tones, grid, 8) + comb_heights(lines, grid, 3)

    # A fault's strongest line has sidebands one shaft speed away, and a known order.
    frequencies, heights = _all_combs(spectra)
    in_range = frequencies > LOWEST_ORDER * stated[:, None]
    line = _refine(_best(frequencies, heights, in_range)[:, None], (spectra.lines, 3))
    sidebands = sum(read(lines, k * line + m * grid) for k in (1, 2) for m in (-2, -1, 1, 2)) / 2
    misfit = np.abs(np.log(line[..., None] / grid[..., None] / orders[:, None, :2])).min(axis=2)
    by_fault = sidebands + comb_heights(tones + lines, grid, 2) + (misfit < _DISTINCT)

    first = _best(grid, harmonics, True)
    free = np.abs(grid / first[:, None] - 1) > _DISTINCT
    near = _best(grid, harmonics, np.abs(np.log(grid / stated[:, None])) < np.log(_NEAR))
    second = _best(grid, harmonics, free & (np.abs(grid / near[:, None] - 1) > _DISTINCT))
    combs = _refine(np.column_stack([first, second, near]), (spectra.tones, 6), (spectra.lines, 2))
    last = _refine(_best(grid, by_fault, True)[:, None], (spectra.tones, 2), (spectra.lines, 2))
    return np.column_stack([stated, combs, last])


def propose_lines(spectra: Spectra, speeds: Bins, orders: NDArray[Any]) -> Bins:
    """Return (n, speeds, 6) fault frequencies: one near each stated order, and the strongest."""
    frequencies, heights = _all_combs(spectra)
    order = frequencies.astype(np.float32) / speeds[..., None].astype(np.float32)
    heights = heights[:, None]
    slack = np.maximum(_SYNCHRONOUS, 0.3 / speeds[..., None])
    free = (np.abs(order - np.rint(order)) > slack) & (order > LOWEST_ORDER)

    stated = orders[:, :3, None] * [1 / _ORDER_SLACK, _ORDER_SLACK]
    ranges = np.where(np.isnan(stated), _ORDER_RANGES, stated)[:, :, :, None, None]
    found = [
        _best(frequencies, heights, (order > ranges[:, i, 0]) & (order < ranges[:, i, 1]))
        for i in range(3)
    ]
    found.append(_best(frequencies, heights, order > LOWEST_ORDER))
    for _ in range(2):
        found.append(_best(frequencies, heights, free))
        free &= np.abs(frequencies - found[-1][..., None]) > 2 + _DISTINCT * found[-1][..., None]
    return _refine(np.stack(found, axis=-1), (spectra.lines, 3))


def propose_cages(spectra: Spectra, speeds: Bins, orders: NDArray[Any]) -> Bins:
    """Return the cage's most likely frequency at each of the (n, speeds) speeds."""
    stated = orders[:, 3:] * [1 / _ORDER_SLACK, _ORDER_SLACK]
    low, high = np.where(np.isnan(stated), _CAGE_RANGE, stated).T
    grid = speeds[..., None] * np.linspace(low, high, _CAGE_STEPS, axis=-1)[:, None]
    return _best(grid, comb_heights(spectra.lines, grid, 4), True)


def find_peaks(lines: Floats, count: int, least: float) -> Bins:
    """Return the exact places of one spectrum's highest peaks, highest first."""
    is_peak = (lines[2:-1] >= lines[1:-2]) & (lines[2:-1] > lines[3:]) & (lines[2:-1] > least)
    bins = np.flatnonzero(is_peak) + 2
    bins = bins[np.argsort(-lines[bins], kind="stable")[:count]]
    return _refine(bins[None].astype(float), (lines[None], 1))[0]


def _all_combs(spectra: Spectra) -> tuple[Bins, Floats]:
    """Score every fundamental with two harmonics in reach, in steps that skip no third one."""
    lines = np.maximum(spectra.lines, 0)
    frequencies = np.arange(1, 3 * lines.shape[1] // 2) / 3
    return frequencies, comb_heights(lines, frequencies[None], 3)


def _best(values: Bins, scores: NDArray[Any], allowed: Any) -> Bins:
    best = np.where(allowed, scores, -np.inf).argmax(axis=-1)
    return (
        values[best]
        if values.ndim == 1
        else np.take_along_axis(values, best[..., None], -1)[..., 0]
    )


def _refine(fundamentals: Bins, *combs: tuple[Floats, int]) -> Bins:
    """Fit each fundamental to the exact peaks of its harmonics, in (spectra, n_teeth) pairs."""
    total, weight = 1e-3 * fundamentals, 1e-3  # so that a comb without peaks stays where it is
    for spectra, n_teeth in combs:
        teeth = np.arange(1, n_teeth + 1)
        centres = np.rint(fundamentals[..., None] * teeth)
        left, middle, right = (read(spectra, centres + step) for step in (-1, 0, 1))
        # The top of a parabola through the three log heights.
        offsets = (right - left) / (2 * np.maximum(2 * middle - left - right, 1e-3))
        weights = np.maximum(middle - _NOISE, 0) ** 2 * (np.abs(offsets) < 1.5)
        total = total + (weights * teeth * (centres + offsets)).sum(axis=-1)
        weight = weight + (weights * teeth**2).sum(axis=-1)
    return total / weight
