"""The sampling rate, from a time column or a stated step."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from skfd.io._columns import Column
from skfd.io._roles import SECONDS, name_and_unit, time_unit_of

_SLOWEST_GUESS = 99  # Hz. Below this, times without a unit are as likely to be milliseconds.
_SAME_RATE = 1e-3  # a logger's clock and its nominal rate agree at least this well
_COARSEST = 0.01  # a larger error in the rate would move a fault's line off its order
_FITTED = 20_000  # times, spread over the file, give the rate. Every step is checked for a gap.
_IGNORE = "pass time_column=False and fs= to ignore it"


def rate_from_step(step: float, error: float, fs: float | None, source: str) -> float:
    """Return the rate of a step in seconds with this relative error, checked against ``fs``."""
    if fs is not None:
        if abs(1 / (step * fs) - 1) > max(error, _SAME_RATE):
            raise ValueError(
                f"fs={fs:g} contradicts {source}, which gives {1 / step:g} Hz. Leave fs= out, or "
                f"{_IGNORE}."
            )
        return fs
    if error > _COARSEST:
        raise ValueError(f"{source} is too coarse to give the rate. Pass fs= in Hz.")
    # Times are rounded when written, so take the roundest rate that they allow.
    rounded = (float(f"{1 / step:.{digits}g}") for digits in range(1, 18))
    return next(rate for rate in rounded if abs(rate * step - 1) <= max(error, 1e-9))


def rate_from_clock(clock: Column, fs: float | None, time_unit: str | None) -> float:
    """Return the rate that the times show, having checked that they have no gap."""
    source, written = f"the time column {clock.title}", name_and_unit(clock)[1]
    if clock.problem:
        raise ValueError(clock.problem)
    if (fit := _even_step(clock.values, source)) is None:
        return rate_from_step(1, np.inf, fs, source)
    step, error = fit
    unit = time_unit or time_unit_of(written)
    if unit is None and fs is not None:  # whichever unit comes nearest
        unit = min(SECONDS, key=lambda name: abs(np.log(step * SECONDS[name] * fs)))
    if unit is None and (written or step > 1 / _SLOWEST_GUESS):
        stated = f"the unknown unit {written!r}" if written else "no unit"
        raise ValueError(
            f"{source} steps by {step:g} and states {stated}. Pass time_unit= (one of "
            f"{list(SECONDS)}) or fs=."
        )
    return rate_from_step(step * SECONDS[unit or "s"], error, fs, source)


def _even_step(values: NDArray[np.number], source: str) -> tuple[float, float] | None:
    """Return the step and its relative error, or None if the clock hardly ticks. Raise at a gap."""
    steps = np.diff(values.astype(np.int64) if values.dtype.kind == "u" else values)
    if np.count_nonzero(steps) < min(3, max(len(steps), 1)):
        return None
    stride = len(steps) // _FITTED | 1
    times = (values[::stride] - values[0]).astype(float)
    index = stride * (np.arange(len(times)) - (len(times) - 1) / 2)
    step, usual = (index @ times) / (index @ index), np.median(steps[::stride])
    off_line = np.abs(times - times.mean() - step * index).max()
    uneven, allowed = (steps < 0.5 * usual) | (steps > 1.5 * usual), 0.5 * step
    # Times written with few digits step unevenly all along, but stay near a straight line.
    quantum = _quantum(values)
    if quantum > 0.3 * step and (np.mean(uneven) > 0.02 or usual == 0):
        uneven, allowed = (steps < 0) | (np.abs(steps - step) > 1.01 * quantum), quantum
    if uneven.any() or off_line > allowed:
        row = uneven.argmax() if uneven.any() else np.abs(steps - usual).argmax()
        raise ValueError(
            f"{source} has a gap or an uneven step: after sample {row + 1} it moves by "
            f"{steps[row]:g}, not {usual or step:g}. Cut the file there, or {_IGNORE}."
        )
    return step, 2 * off_line / times[-1]


def _quantum(times: NDArray[np.number]) -> float:
    """Return the resolution with which the last times were stored."""
    last = times[-min(max(len(times) // 20, 8), _FITTED) :]
    stored = float(np.spacing(np.abs(last).max()))
    for power in 10.0 ** np.arange(3, -10, -1):
        if np.abs(last - power * np.round(last / power)).max() <= max(1e-6 * power, 2 * stored):
            return max(float(power), stored)
    return stored


def check_counter(counter: Column) -> None:
    """Raise if a row counter skips a number. It may start again."""
    if counter.problem:
        raise ValueError(counter.problem)
    steps = np.diff(counter.values.astype(float))
    if steps.size and np.median(steps) == 1 and (steps > 1).any():
        raise ValueError(
            f"its row counter jumps after sample {(steps > 1).argmax() + 1}, so there is a gap. "
            f"Cut the file there, or {_IGNORE}."
        )
