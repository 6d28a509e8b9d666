"""Recognising a time column, and reading the rate from it."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from skfd.io._columns import Column

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}

_UNIT_WORDS = {
    "ms": r"ms|msec|milli\w*",
    "us": "[uµμ\ufffd]s|[uµμ]sec|micro\\w*",
    "ns": r"ns|nsec|nano\w*",
    "min": r"min|minutes?",
    "s": r"s|secs?|seconds?",
}
_ANY_UNIT = "|".join(_UNIT_WORDS.values())
_TIME_NAME = re.compile(
    rf"(elapsed |rel\w* )?(time|timestamp|time stamp|zeit|temps|tiempo|tempo|elapsed)( in)?"
    rf"( ?({_ANY_UNIT}))?|t ({_ANY_UNIT})"
)
_COUNTER_NAME = re.compile(r"|index|idx|i|n|no|nr|row|samples?( \w+)?|count\w*|unnamed 0")
_SLOWEST_GUESS = 99  # Hz. Below this, times without a unit are as likely to be milliseconds.


def _words(name: str) -> str:
    return " ".join(re.findall("[^\\W_]+|\ufffds", name.casefold()))


def _is_named_time(column: Column) -> bool:
    names = map(_words, column.names)
    return column.is_timestamp or any(_TIME_NAME.fullmatch(name) for name in names)


def _climbs(values: NDArray[np.floating]) -> bool:
    """Tell a clock, even one with gaps or a restart, from a vibration."""
    steps = np.diff(values[np.isfinite(values)].astype(float))
    return (
        len(steps) >= 3
        and np.mean(steps >= 0) > 0.9
        and (steps > 0).sum() > 9 * (steps < 0).sum()
        and np.mean(steps > 0) > 0.02
    )


def split_clock(columns: list[Column]) -> tuple[Column | None, list[Column]]:
    """Return the time column, if any, and the signals. Row counters are neither."""
    named = [column for column in columns if _is_named_time(column)]
    climbing = [c for c in columns if c not in named and _climbs(c.values)]
    signals = [column for column in columns if column not in named + climbing]
    if not signals:  # all that is left is a ramp, so that is the signal
        signals, climbing = climbing, []
    clocks = named + [column for column in climbing if not _is_counter(column)]
    # Of a date and a finer time, take the finer.
    return max(clocks, key=lambda c: len(np.unique(c.values[:1000])), default=None), signals


def _is_counter(column: Column) -> bool:
    steps = np.diff(column.values)
    unnamed = all(_COUNTER_NAME.fullmatch(_words(n)) or n.endswith("]") for n in column.names[:1])
    if not (unnamed and np.median(steps) == 1):
        return False
    if (steps != 1).any():
        raise ValueError(
            f"its row counter jumps after sample {(steps != 1).argmax() + 1}, so there is a gap. "
            "Cut the file there, or export it again."
        )
    return True


def rate_from_clock(clock: Column, fs: float | None, time_unit: str | None) -> float:
    """Return the rate that the times show, having checked them and any stated ``fs``."""
    if clock.problem:
        raise ValueError(clock.problem)
    step, uncertainty = _even_step(clock)
    unit = time_unit or _stated_unit(clock)
    rates = {name: 1 / (step * seconds) for name, seconds in TIME_UNITS.items()}
    if fs is not None:
        possible = [rates[unit]] if unit else rates.values()
        if not any(abs(rate / fs - 1) <= max(uncertainty, 1e-3) for rate in possible):
            raise ValueError(
                f"fs={fs:g} contradicts the time column {clock.title}, which gives "
                f"{rates[unit or 's']:g} Hz. Leave fs out, or correct time_unit=."
            )
        return fs
    if unit is None and rates["s"] < _SLOWEST_GUESS:
        raise ValueError(
            f"the time column {clock.title} steps by {step:g} and states no unit. Pass "
            f"time_unit= (one of {list(TIME_UNITS)}) or fs=."
        )
    if uncertainty > 0.01:
        raise ValueError(f"the time column {clock.title} is too coarse to give the rate. Pass fs=.")
    # Times are rounded when written, so take the roundest rate that they allow.
    rate = rates[unit or "s"]
    rounded = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if abs(value / rate - 1) <= uncertainty)


def _stated_unit(clock: Column) -> str | None:
    if clock.is_timestamp:
        return "s"
    words = [word.removeprefix("time") for name in clock.names for word in _words(name).split()]
    stated = (u for u, form in _UNIT_WORDS.items() if any(re.fullmatch(form, w) for w in words))
    return next(stated, None)


def _even_step(clock: Column) -> tuple[float, float]:
    """Return the step between samples and its relative uncertainty, or raise at a gap."""
    times = (clock.values - clock.values[0]).astype(float)
    steps = np.diff(times)
    if not (len(steps) and np.isfinite(times).all() and times.max() > 0):
        raise ValueError(f"the time column {clock.title} does not advance. Export it again.")
    usual = np.median(steps)
    index = np.arange(len(times))
    step, offset = np.polyfit(index, times, 1)
    off_line = np.abs(times - offset - step * index)
    uneven = np.abs(steps - usual) > 0.5 * usual
    allowed = 0.5 * step
    # Times written with few digits step unevenly all along, but stay near a straight line.
    quantum = _quantum(clock.values)
    if quantum > 0.3 * step and (np.mean(uneven) > 0.02 or usual == 0):
        uneven, allowed = (steps < 0) | (np.abs(steps - step) > 1.01 * quantum), quantum
    if uneven.any() or off_line.max() > allowed:
        row = uneven.argmax() if uneven.any() else np.abs(steps - usual).argmax()
        raise ValueError(
            f"the time column {clock.title} has a gap or an uneven step: after sample {row + 1} "
            f"it moves by {steps[row]:g}, not {usual or step:g}. Cut the file there, or export "
            "it again at an even rate."
        )
    return step, max(2 * off_line.max() / times[-1], 1e-9)


def _quantum(times: NDArray[np.floating]) -> float:
    """Return the resolution with which the last times were stored."""
    last = times[-max(len(times) // 20, 8) :]
    stored = float(np.spacing(np.abs(last).max()))
    for power in 10.0 ** np.arange(3, -10, -1):
        if np.abs(last - power * np.round(last / power)).max() <= max(1e-6 * power, 2 * stored):
            return max(float(power), stored)
    return stored
