"""What speaks for and against each reading of a signal.

A reading is a shaft speed and a fault frequency. Its clues are what an analyst would look at:
harmonics, sidebands, the distance to the stated orders, and which lines it leaves unexplained.
The pretrained network weighs them, so any change here needs new weights.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.signal._combs import (
    Bins,
    comb_heights,
    propose_cages,
    propose_lines,
    propose_speeds,
    read,
)
from skfd.signal._recipe import Floats
from skfd.signal._spectra import TINY, Spectra

# Where each view is read, as multiples of the fault's frequency, the shaft's, the cage's, and
# that of a knock about once a turn, of which the fault's line could be a mere harmonic.
_PROBES = np.array(
    [(k, 0, 0, 0) for k in (1, 2, 3, 4, 1 / 2, 1 / 3, 3 / 2)]
    + [(k, m, 0, 0) for k in (1, 2) for m in (-2, -1, 1, 2)]
    + [(k, 0, m, 0) for k in (1, 2) for m in (-1, 1)]
    + [(1, 0, -2, 0), (1, 0, 2, 0), (1, 1, -1, 0), (1, -1, 1, 0)]
    + [(0, 1, 0, 0), (0, 2, 0, 0), (0, 0, 1, 0), (0, 0, 2, 0)]
    + [(0, 0, 0, 1), (1, 0, 0, 1), (1, 0, 0, 2), (2, 0, 0, 1)]
).T
_FLOOR_EDGES = np.array([0.1, 0.5, 1.5, 3, 6, 12, 18])  # orders between which the floor is read
_HUMP_WIDTH = 0.3  # orders on each side: a ball's impacts drift, and leave a hump for a line
_RACE_GAP = 1.84  # between the races' orders, in a deep-groove bearing of any size
_LOWEST_INNER_ORDER = 4.2  # with seven balls it is 4.4, and hardly a bearing has fewer
_N_PEAKS = 16  # the strongest, which a reading should explain
_MOST_IN_TRAINING = (5, 100, 6)  # spectra that were averaged, narrow bands, and channels
MAINS_PULSES = (100, 120)  # Hz: a motor's iron is pulled twice per cycle


@dataclass(frozen=True)
class Readings:
    """The readings that ``n`` rows allow. The first speed is the stated one."""

    speeds: NDArray[np.float64]  # (n, speeds) in Hz
    cages: NDArray[np.float64]  # (n, speeds) in Hz
    lines: NDArray[np.float64]  # (n, speeds, lines) in Hz
    clues: Floats  # (n, speeds, lines, clues)


def propose_readings(spectra: Spectra, shaft: NDArray[Any], orders: NDArray[Any]) -> Readings:
    """Describe each row's readings, given its stated speed in Hz and its (n, 4) orders.

    The orders are the outer race's, the inner race's, the ball's and the cage's, or NaN.
    """
    speeds = propose_speeds(spectra, shaft / spectra.hz, orders)
    cages = propose_cages(spectra, speeds, orders)
    lines = propose_lines(spectra, speeds, orders)
    peaks = _strongest_peaks(spectra)
    knocks = lines / np.maximum(1, np.rint(lines / speeds[..., None]))
    rates = np.stack(np.broadcast_arrays(lines, speeds[..., None], cages[..., None], knocks), -1)
    probes = rates @ _PROBES
    of_line = [
        *(_view_clues(spectra, view, probes) for view in range(len(spectra.depths))),
        read(spectra.tones, probes[..., :2]),
        _order_clues(lines, speeds, orders, spectra.hz),
        _explained_shares(peaks, rates),
        _humps(spectra, lines, speeds[..., None]),
    ]
    of_speed = _speed_clues(spectra, speeds, cages)[:, :, None]
    of_row = _row_clues(spectra, speeds[:, 0], peaks)[:, None, None]
    parts = [np.broadcast_to(p, (*lines.shape, p.shape[-1])) for p in [*of_line, of_speed, of_row]]
    clues = np.concatenate(parts, axis=-1, dtype=np.float32)
    return Readings(speeds * spectra.hz, cages * spectra.hz, lines * spectra.hz, clues)


def _view_clues(spectra: Spectra, view: int, probes: Bins) -> Floats:
    """Read the probes in the carrier that shows the first three harmonics best."""
    depths, floors = spectra.depths[view], spectra.floors[view]
    n, n_carriers, n_bins = depths.shape
    rows = np.arange(n)[:, None, None]
    index = (np.abs(probes) + 0.5).astype(np.intp)
    in_reach, index = index < n_bins, np.minimum(index, n_bins - 1)
    teeth = depths.swapaxes(1, 2)[rows[..., None], index[..., :3]] / floors[:, None, None, None]
    best = np.log1p(teeth**2).sum(axis=3).argmax(axis=3)
    floor = floors[rows, best][..., None]
    heights = depths.take(((rows * n_carriers + best) * n_bins)[..., None] + index) / floor
    logs = np.log1p(heights**2 * in_reach) / 2
    # Both the height over the floor and the depth itself count: sound bearings have faint lines.
    depth = np.sqrt(heights[..., :3] * floor * in_reach[..., :3])
    contrast = spectra.contrasts[view][rows, best][..., None]
    return np.concatenate([logs, depth, np.log(floor), np.log1p(np.maximum(contrast, 0))], axis=-1)


def _closeness(error: NDArray[Any], scales: tuple[float, ...]) -> list[NDArray[Any]]:
    """Describe an error by its sign and its size, each at several scales. NaN gives zeros."""
    scaled = [np.nan_to_num(error / scale, nan=np.inf) for scale in scales]
    scaled = [np.clip(x, -1e6, 1e6) for x in scaled]
    return [part for x in scaled for part in (1 / (1 + x**2), 2 * x / (1 + x**2))]


def _order_clues(lines: Bins, speeds: Bins, orders: NDArray[Any], hz: float) -> NDArray[Any]:
    order = lines / speeds[..., None]
    off_harmonic = order - np.rint(order)
    clues = [np.log(order), np.tanh(4 * (order - _LOWEST_INNER_ORDER))]
    # The races' orders add up to the number of balls, so each implies a whole number of them.
    for n_balls in 2 * order + _RACE_GAP, 2 * order - _RACE_GAP:
        clues += _closeness(n_balls - np.rint(n_balls), (0.12,))
    clues += _closeness(off_harmonic, (0.015, 0.06))
    clues += _closeness(off_harmonic * speeds[..., None], (1,))
    for stated in orders[:, :3].T:
        clues += _closeness(np.log(order / stated[:, None, None]), (0.012, 0.04, 0.2))
    clues += _closeness(np.log(order / (2 * orders[:, :1, None])), (0.02,))
    for pulses in np.divide(MAINS_PULSES, hz):
        off_mains = lines - np.maximum(1, np.rint(lines / pulses)) * pulses
        clues.append(1 / (1 + (off_mains / (0.5 + 0.002 * lines)) ** 2))
    clues.append(np.broadcast_to(np.isnan(orders[:, :1, None]), order.shape))
    return np.stack(clues, axis=-1)


def _strongest_peaks(spectra: Spectra) -> tuple[Floats, Floats]:
    """Return the (n, peaks) bins of the envelope's highest peaks, and their power."""
    lines = spectra.lines
    is_peak = (lines[:, 2:-1] >= lines[:, 1:-2]) & (lines[:, 2:-1] > lines[:, 3:])
    heights = np.maximum(lines[:, 2:-1], 0) * is_peak
    top = np.argsort(-heights, axis=1, kind="stable")[:, :_N_PEAKS]
    return (top + 2).astype(np.float32), np.expm1(np.take_along_axis(heights, top, 1)) ** 2


def _explained_shares(peaks: tuple[Floats, Floats], rates: Bins) -> Floats:
    """Split the peaks' power among the shaft, the fault, their sidebands and none of these."""
    bins, power = (values[:, None, None] for values in peaks)
    line, speed, cage, knock = np.split(rates.astype(np.float32), 4, axis=-1)
    slack = 0.8 + np.float32(0.001) * bins

    def on_comb(offsets: NDArray[Any], spacing: Floats, most: float) -> NDArray[np.bool_]:
        return np.abs(offsets - np.clip(np.rint(offsets / spacing), -most, most) * spacing) < slack

    below = bins - np.floor(bins / line) * line  # from the fault's harmonic below each peak
    shaft, fault, knocks = (on_comb(bins, rate, np.inf) for rate in (speed, line, knock))
    by_shaft = on_comb(below, speed, 4) | on_comb(below - line, speed, 4)
    by_cage = on_comb(below, cage, 4) | on_comb(below - line, cage, 2)
    kinds = np.broadcast_arrays(
        shaft, fault, fault & ~shaft, by_shaft & ~fault & ~shaft, by_cage & ~fault & ~shaft,
        ~(by_shaft | shaft), ~(by_shaft | by_cage | shaft),
        knocks & ~by_shaft & ~shaft, by_shaft & ~shaft & ~knocks,
    )  # fmt: skip
    totals = np.stack([(power * kind).sum(axis=-1) for kind in kinds], axis=-1)
    return np.sqrt(totals / (power.sum(axis=-1, keepdims=True) + 1))


def _running_floor(spectra: Spectra) -> NDArray[np.float64]:
    """Return the cumulative log depth of the liveliest channel, from which band means follow."""
    depths = spectra.depths[1]
    liveliest = depths[np.arange(len(depths)), spectra.floors[1].argmax(axis=1)]
    return np.cumsum(np.log(liveliest / spectra.floors[1].max(axis=1)[:, None] + 0.3), 1, float)


def _band_means(running: NDArray[Any], low: Bins, high: Bins) -> NDArray[Any]:
    low = np.clip(np.rint(low), 0, running.shape[1] - 2)
    high = np.clip(np.rint(high), low + 1, running.shape[1] - 1)
    return (read(running, high) - read(running, low)) / (high - low)


def _humps(spectra: Spectra, lines: Bins, speeds: Bins) -> NDArray[Any]:
    centres, width = lines[..., None] * [0.7, 1, 1.4, 2], _HUMP_WIDTH * speeds[..., None]
    return _band_means(_running_floor(spectra), centres - width, centres + width)


def _speed_clues(spectra: Spectra, speeds: Bins, cages: Bins) -> NDArray[Any]:
    combs = comb_heights(spectra.tones, speeds, 8)
    error = np.log(speeds / speeds[:, :1])
    singles = [
        combs - combs.max(axis=1, keepdims=True),
        np.broadcast_to(np.arange(speeds.shape[1]) == 0, speeds.shape),
        *_closeness(error, (0.02, 0.08)),
        *(1 / (1 + (speeds - hz / 2 / spectra.hz) ** 2) for hz in MAINS_PULSES),
    ]
    return np.concatenate(
        [
            np.maximum(read(spectra.tones, speeds[..., None] * np.arange(1, 9)), 0),
            np.maximum(read(spectra.lines, speeds[..., None] * np.arange(1, 7)), 0),
            np.maximum(read(spectra.lines, cages[..., None] * np.arange(1, 5)), 0),
            np.stack(singles, axis=-1),
        ],
        axis=-1,
    )


def _row_clues(spectra: Spectra, stated: Bins, peaks: tuple[Floats, Floats]) -> NDArray[Any]:
    edges = stated[:, None] * _FLOOR_EDGES
    constants = [spectra.n_averaged, spectra.depths[-1].shape[1], spectra.depths[0].shape[1]]
    return np.column_stack(
        [
            _band_means(_running_floor(spectra), edges[:, :-1], edges[:, 1:]),
            *(np.log(floor.max(axis=1) / (floor.min(axis=1) + TINY)) for floor in spectra.floors),
            *(np.log(floor.max(axis=1)) for floor in spectra.floors),
            np.log1p(peaks[1].sum(axis=1)),
            np.log(stated),
            np.tile(np.log(np.minimum(constants, _MOST_IN_TRAINING)), (len(stated), 1)),
        ]
    )
