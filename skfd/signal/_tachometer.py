"""A tachometer's pulses, and the speed that they give."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LOW, _HIGH = 0.35, 0.65  # of the range. A pulse must cross both, so that noise cannot count twice.
_AT_REST = 0.9  # of a pulse train's samples lie within a tenth of its range from either end
_UNEVEN = 1.4  # times the interval before. A lost pulse makes it 2, and an extra one at least that.
_SAMPLED = 20_000  # samples show whether there are two levels
_POINTS_PER_TURN = 2


def pulse_positions(signal: NDArray[Any]) -> NDArray[np.float64]:
    """Return where the signal rises through its upper threshold, in fractions of a sample."""
    level = (signal - float(signal.min())) / (float(signal.max()) - float(signal.min()) or 1)
    decided = np.flatnonzero((level < _LOW) | (level > _HIGH))
    after = decided[1:][np.diff((level[decided] > _HIGH).astype(np.int8)) > 0]
    return after - (level[after] - _HIGH) / (level[after] - level[after - 1])


def is_pulse_train(signal: NDArray[Any]) -> bool:
    """Tell whether a signal switches between two levels at a steady beat."""
    sample = signal[:: len(signal) // _SAMPLED | 1]
    if not sample.size:
        return False
    low, high = float(sample.min()), float(sample.max())
    near = (high - low) / 10
    if np.mean((sample < low + near) | (sample > high - near)) < _AT_REST:
        return False
    positions = pulse_positions(signal)
    return len(positions) > 1 and int(_is_uneven(positions).sum()) <= len(positions) // 10


def speed_from_pulses(
    times: NDArray[np.float64], pulses_per_rev: float, duration: float
) -> NDArray[np.float64]:
    """Return the rpm at even steps from 0 to ``duration``, given the pulses' seconds."""
    if len(times) < 2:
        raise ValueError("the tachometer shows fewer than two pulses. Pass rpm= instead.")
    # Whole turns cancel any uneven spacing of the marks, and the rounding of fast pulses.
    stride = min(max(1, round(pulses_per_rev)), len(times) - 1)
    if (uneven := _is_uneven(times)).any():
        raise ValueError(
            f"the tachometer loses or adds a pulse at {times[uneven.argmax() + 1]:.3f} s. Cut the "
            "file there, or pass rpm= in place of pulses_per_rev=."
        )
    first, last = times[:-stride], times[stride:]
    seconds = np.linspace(0, duration, max(2, _POINTS_PER_TURN * len(times) // stride))
    return np.interp(seconds, (first + last) / 2, 60 * stride / pulses_per_rev / (last - first))


def _is_uneven(times: NDArray[np.float64]) -> NDArray[np.bool_]:
    intervals = np.diff(times)
    return (intervals[1:] > _UNEVEN * intervals[:-1]) | (intervals[:-1] > _UNEVEN * intervals[1:])
