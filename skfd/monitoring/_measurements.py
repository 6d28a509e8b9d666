"""One recording, reduced to what a trend needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import fft
from sklearn.utils import gen_batches

from skfd.diagnosis import FaultLineReader, find_in_recording, most_faulty, running_windows
from skfd.features import Facts, stated_facts
from skfd.recordings import (
    FEWEST_VALUES,
    count_values,
    parse_unit,
    pick_channel,
    recording_times,
    require_windows,
    rows_by_recording,
    stretches,
    upgrade_windows,
)
from skfd.signal import INDICATOR_KINDS, INDICATORS, Indicators, measure_indicators
from skfd.utils import Indices, map_in_threads, spread_sample

# A long recording is measured in a few stretches. These hold ten seconds at 25.6 kHz, and more at
# a low speed, which leaves far less scatter than there is from one day to the next.
_STRETCH_SAMPLES, _STRETCH_TURNS, _MOST_STRETCHES = 2**18, 20, 5
_BATCH_SAMPLES = 2**19  # with their temporaries, these stay in the processor's cache
_FEWEST_SAMPLES = 256  # fewer leave hardly a band
_SCALED = np.isin(INDICATOR_KINDS, ["band", "harmonic", "velocity"])  # by the signal's unit

Channel = str | int
SOME_BEARING = "bearing"  # a fault whose lines do not fit the stated speed and orders


@dataclass(frozen=True)
class Measurement:
    """The indicators of one recording's channels. Those of a dead channel are all NaN."""

    name: str | None
    machine: str
    when: Any  # a number, a timestamp, or neither
    rpm: float
    quantity: str
    sensor_fs: float
    channels: list[Channel]
    indicators: Indicators
    bearing_fault: Callable[[Channel], str | None]  # which reads the signal again

    @cached_property
    def time(self) -> float:
        """The user's own number, POSIX seconds, or NaN."""
        if pd.isna(self.when):
            return np.nan
        return self.when.timestamp() if isinstance(self.when, pd.Timestamp) else self.when

    @property
    def live(self) -> NDArray[np.bool_]:
        """Whether each channel has a signal."""
        return np.isfinite(self.indicators.values).sum(axis=1) > 0


def measure_recordings(X: Any, n_jobs: int | None) -> list[Measurement]:
    """Measure each recording, in order of appearance. Measurements are passed on as they are."""
    if isinstance(X, list) and X and isinstance(X[0], Measurement):
        return X
    X = require_windows(X, "X")
    if X["signal"].shape[2] < _FEWEST_SAMPLES:
        raise ValueError(
            f"Windows of {X['signal'].shape[2]} samples are too short to show a spectrum. Record "
            f"and window with a duration of at least {_FEWEST_SAMPLES / X['fs'].min():.3g} s."
        )
    groups, facts = rows_by_recording(X), stated_facts(X)
    times = recording_times(X, [rows[0] for rows in groups]).tolist()
    # Short recordings are measured several at a time, since threads gain nothing on small arrays.
    size = max(1, _BATCH_SAMPLES * len(groups) // X["signal"].size)

    def measure(batch: slice) -> list[Measurement]:
        parts = [_parts(X, rows, facts) for rows in groups[batch]]
        found = iter(_indicators([part for own in parts for part in own]))
        return [
            _summarise(X, rows, facts, when, [next(found) for _ in own])
            for rows, when, own in zip(groups[batch], times[batch], parts, strict=True)
        ]

    batches = map_in_threads(measure, list(gen_batches(len(groups), size)), n_jobs)
    return [measurement for batch in batches for measurement in batch]


def identities_of(measurements: list[Measurement]) -> pd.DataFrame:
    """Return the name, the machine and the time of each recording."""
    rows = [(m.name, m.machine or None, m.when) for m in measurements]
    return pd.DataFrame(rows, columns=["name", "machine", "time"])


def in_order_of_time(measurements: list[Measurement]) -> dict[str, list[int]]:
    """Return each machine's positions in the list: by time, or as they come if none has one."""
    machines: dict[str, list[int]] = {}
    for i, measurement in enumerate(measurements):
        machines.setdefault(measurement.machine, []).append(i)
    for machine, positions in machines.items():
        timed = [not np.isnan(measurements[i].time) for i in positions]
        if all(timed):
            positions.sort(key=lambda i: measurements[i].time)
        elif any(timed):
            raise ValueError(
                f"Only some recordings of {f'machine {machine!r}' if machine else 'the machine'} "
                "have a time, so their order is unknown. Give time= to all of them, or to none."
            )
    return machines


class _Part(NamedTuple):
    """One stretch of a recording."""

    signal: NDArray[np.float32]  # of its live channels
    live: NDArray[np.bool_]
    facts: tuple[Any, ...]  # what measure_indicators must know


def _parts(X: NDArray[np.void], rows: Indices, facts: Facts) -> list[_Part]:
    first, shaft = upgrade_windows(X[rows[0] : rows[0] + 1])[0], facts.shaft[rows].mean()
    derivative, parts = parse_unit(str(first["unit"])).derivative, []
    longest = max(_STRETCH_SAMPLES, _STRETCH_TURNS * first["fs"] / shaft if shaft > 0 else 0)
    for stretch in spread_sample(np.array(list(stretches(X, rows, longest))), _MOST_STRETCHES):
        signal, shaft = stretch.signal(X), facts.shaft[stretch.rows].mean()
        signal = signal[:, : fft.prev_fast_len(signal.shape[1], real=True)]
        live = (np.fmin(first["n_values"], count_values(signal)) >= FEWEST_VALUES) & (shaft != 0)
        own = replace(facts[stretch.rows[:1]], shaft=np.array([shaft]))
        lines = own.orders[0, :3] * (shaft if own.is_visible(signal.shape[1]) else np.nan)
        parts.append(
            _Part(signal[live], live, (own.fs[0], own.sensor_fs[0], shaft, lines, derivative))
        )
    return parts


def _indicators(parts: list[_Part]) -> list[Indicators]:
    """Measure each part. Those with the same facts are taken as the channels of one signal."""
    results, alike = [], defaultdict(list)
    for i, part in enumerate(parts):
        values, reach = np.full((2, len(part.live), len(INDICATORS)), np.nan)
        results.append(Indicators(values, reach, values[0].copy()))
        if part.live.any():
            alike[part.signal.shape[1], np.hstack(part.facts).astype(float).tobytes()].append(i)
    for members in alike.values():
        signal = np.concatenate([parts[i].signal for i in members])
        found, start = measure_indicators(signal, *parts[members[0]].facts), 0
        for i in members:
            own = slice(start, start := start + len(parts[i].signal))
            results[i].values[parts[i].live] = found.values[own]
            results[i].reach[parts[i].live] = found.reach[own]
            results[i].errors[:] = found.errors
    return results


def _summarise(
    X: NDArray[np.void], rows: Indices, facts: Facts, when: Any, found: list[Indicators]
) -> Measurement:
    first = upgrade_windows(X[rows[0] : rows[0] + 1])[0]
    unit, shaft = parse_unit(str(first["unit"])), facts.shaft[rows].mean()
    # A channel that drops out in any stretch stays NaN.
    values, reach = np.median([(f.values, f.reach) for f in found], axis=0)
    gain = 20 * np.log10(unit.scale) * _SCALED
    return Measurement(
        str(first["name"]) or None,
        str(first["machine"]),
        when,
        60 * float(shaft),
        unit.quantity,
        float(facts.sensor_fs[rows[0]]),
        _channels(first),
        Indicators(values + gain, reach + gain, found[0].errors),
        partial(bearing_fault, X, rows),
    )


def _channels(window: np.void) -> list[Channel]:
    return [str(name) or number for number, name in enumerate(window["channels"])]


def bearing_fault(X: NDArray[np.void], rows: Indices | slice, channel: Channel) -> str | None:
    """Return the fault that one channel's envelope leaves no doubt about, if there is one."""
    windows = upgrade_windows(X[rows])
    windows = pick_channel(windows, _channels(windows[0]).index(channel))
    facts, running = stated_facts(windows), np.flatnonzero(running_windows(windows))
    found = most_faulty(find_in_recording(FaultLineReader().load(), windows, running, facts))
    if found is None or found.certain_fault is None:
        return None
    return found.condition if found.fits(facts.orders[0]) else SOME_BEARING
