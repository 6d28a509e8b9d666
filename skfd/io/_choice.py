"""Choosing a file's channels, its clock and its speed. What the user states comes first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from skfd.io._clock import check_counter, rate_from_clock, rate_from_step
from skfd.io._columns import Column
from skfd.io._roles import RPM, SECONDS, name_and_unit, roles_of, time_unit_of
from skfd.recordings import MAX_CHANNELS, TEXT_LIMITS, parse_unit
from skfd.signal import pulse_positions, speed_from_pulses

Key = int | str
Channel = Key | Sequence[Key] | None


class Choice:
    """A file's columns, each with its role."""

    def __init__(self, columns: list[Column], time_column: Key | None) -> None:
        self.roles, self.is_timed = roles_of(columns), time_column is not False
        self.clocks = [column for column in columns if self.roles[column] == "clock"]
        if time_column is not None and self.is_timed:
            self.clocks = _find(columns, columns, time_column, "time_column")
            self.roles[self.clocks[0]] = "clock"
        self.named = [c for c in columns if self.roles[c] != "clock" or not self.is_timed]
        self.numbered = [
            c for c in columns if self.roles[c] not in ("clock", "index") and not c.is_note
        ]

    def channels(self, channel: Channel, speed_column: Key | None) -> list[Column]:
        """Return the columns that ``channel`` asks for, or else those that hold vibration."""
        if channel is not None:
            keys = [channel] if isinstance(channel, str | int | np.integer) else channel
            chosen = [c for key in keys for c in _find(self.named, self.numbered, key, "channel")]
        else:
            speed = self._speed_columns(speed_column)
            chosen = [c for c in self.numbered if self.roles[c] == "vibration" and c not in speed]
        holds = _listing(self.numbered)
        if not chosen and not self.numbered:
            raise ValueError("it holds no samples, only times or row numbers. Export it again.")
        if not chosen:
            raise ValueError(
                f"no column looks like vibration: {holds}. Choose with channel=. If it is a "
                "manifest, it needs a column named 'path'."
            )
        if len(chosen) > MAX_CHANNELS or (channel is None and len({c.group for c in chosen}) > 1):
            raise ValueError(f"it holds several signals: {holds}. Choose with channel=.")
        if problem := next((column.problem for column in chosen if column.problem), None):
            raise ValueError(problem)
        if len({(len(column.values), column.step) for column in chosen}) > 1:
            raise ValueError(f"the channels differ in length or rate: {holds}. Narrow channel=.")
        return chosen

    def rate(self, signal: Column, fs: float | None, time_unit: str | None) -> float:
        """Return a channel's sampling rate."""
        beside = [c for c in self.roles if self.is_timed and len(c.values) == len(signal.values)]
        clocks = [column for column in self.clocks if column in beside]
        if signal.step and self.is_timed and not (clocks and signal.step[1]):
            fs = rate_from_step(*signal.step, fs, "the file's own rate")
        if clocks:  # of a date and a finer time, take the finer
            clock = max(clocks, key=lambda c: (c.group == signal.group, len(set(c.values[:1000]))))
            return rate_from_clock(clock, fs, time_unit)
        for column in beside:
            if self.roles[column] == "index" and not column.is_note:
                check_counter(column)
        if fs is None:
            raise ValueError(
                "it has no time column and states no sampling rate. Pass fs= in Hz, or "
                "time_column= if a column holds the time."
            )
        return fs

    def speed(
        self, rpm: Any, speed_column: Key | None, pulses_per_rev: float | None, duration: float
    ) -> Any:
        """Return the speed in rpm as a number or a trace, or None if it is not known."""
        wanted = "speed" if pulses_per_rev is None else "tachometer"
        found = self._speed_columns(speed_column)
        if not found and (rpm is None or pulses_per_rev):
            found = [column for column in self.named if self.roles[column] == wanted]
        if len(found) > 1 or (pulses_per_rev and not found and rpm is None):
            raise ValueError(
                f"{len(found)} columns look like the {wanted} among {_listing(self.numbered)}. "
                "Pass speed_column= or rpm=."
            )
        if not found:
            return rpm
        values, unit = found[0].values, name_and_unit(found[0])[1]
        filled = values[: np.count_nonzero(np.isfinite(values))]
        if pulses_per_rev and len(filled) > 1 and (np.diff(filled) > 0).all():  # the pulses' times
            start = self.clocks[0].values[0] if self.clocks else 0
            times = (filled - start) * SECONDS[time_unit_of(unit) or "s"]
            if not 0 < np.median(times) < duration:
                raise ValueError(
                    f"the pulse times in {found[0].title} lie outside the recording. Give them in "
                    "seconds, or pass rpm= in place of pulses_per_rev=."
                )
            return speed_from_pulses(times, pulses_per_rev, duration)
        if not np.isfinite(values).all() and not found[0].is_note:
            raise ValueError(f"the speed in {found[0].title} has gaps. Pass rpm= instead.")
        if pulses_per_rev:
            times = pulse_positions(filled) * duration / len(values)
            return speed_from_pulses(times, pulses_per_rev, duration)
        if self.roles[found[0]] == "tachometer" or unit.casefold() not in RPM:
            raise ValueError(f"{found[0].title} holds no rpm. Pass pulses_per_rev= for pulses.")
        return np.abs(filled.astype(float)) * RPM[unit.casefold()]

    def _speed_columns(self, key: Key | None) -> list[Column]:
        return [] if key is None else _find(self.named, self.numbered, key, "speed_column")


def names_and_unit(channels: list[Column]) -> tuple[list[str] | None, str | None]:
    """Return the channels' names and their unit. Units that differ stay in the names."""
    names, units = zip(*map(name_and_unit, channels), strict=True)
    is_shared = len({parse_unit(unit) for unit in units}) == 1
    if not is_shared:
        names = tuple(f"{n} ({u})".strip() if u else n for n, u in zip(names, units, strict=True))
    names = tuple(name[-TEXT_LIMITS["channels"] + 3 :] for name in names)
    unique = [n if n and names.count(n) == 1 else f"{n} {i}".strip() for i, n in enumerate(names)]
    unit = units[0][: TEXT_LIMITS["unit"]] if is_shared else ""
    return unique if any(names) else None, unit or None


def _listing(columns: list[Column]) -> str:
    return ", ".join(
        f"{i}: {c.title} ({len(c.values)} samples)" for i, c in enumerate(columns[:20])
    )


def _find(named: list[Column], numbered: list[Column], key: Key, argument: str) -> list[Column]:
    """Return the column with this number or name, or all that a group of this name holds."""
    if isinstance(key, str):
        wanted = key.strip().casefold()
        found = [c for c in named if wanted in _spellings(c)]
        whole = [c for c in numbered if wanted in _spellings(Column(c.values, c.group))]
        if not found and whole:
            return whole
    else:
        found = [numbered[key]] if -len(numbered) <= key < len(numbered) else []
    if len(found) != 1:
        raise ValueError(
            f"{argument}={key!r} matches {len(found)} of its columns, which are "
            f"{_listing(numbered)}. Give one of these names or numbers."
        )
    return found


def _spellings(column: Column) -> set[str]:
    names = {column.name, name_and_unit(column)[0], column.name.rpartition(".")[2]}
    return {text.casefold() for name in names for text in (name, f"{column.group}.{name}")}
