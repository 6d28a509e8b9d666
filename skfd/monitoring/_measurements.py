"""One recording, reduced to what a trend needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skfd.features import Facts, stated_facts
from skfd.recordings import (
    FEWEST_VALUES,
    Stretch,
    count_values,
    parse_unit,
    rows_by_recording,
    stretches,
    upgrade_windows,
)
from skfd.signal import INDICATOR_KINDS, INDICATORS, Indicators, measure_indicators
from skfd.utils import Indices, run_in_threads, spread_sample

# A long recording is measured in a few stretches. These hold ten seconds at 25.6 kHz, and more at
# a low speed, which leaves far less scatter than there is from one day to the next.
_STRETCH_SAMPLES, _STRETCH_TURNS, _MOST_STRETCHES = 2**18, 20, 5
_FEWEST_SAMPLES = 256  # fewer leave hardly a band
_SCALED = np.isin(INDICATOR_KINDS, ["band", "harmonic", "velocity"])  # by the signal's unit

Channel = str | int


@dataclass(frozen=True)
class Measurement:
    """The indicators of one recording's channels. Those of a dead channel are all NaN."""

    rows: Indices
    machine: str
    time: float  # the user's own number, POSIX seconds, or NaN
    rpm: float
    quantity: str
    sensor_fs: float
    channels: list[Channel]
    indicators: Indicators

    @property
    def live(self) -> NDArray[np.bool_]:
        """Whether each channel has a signal."""
        return np.isfinite(self.indicators.values).sum(axis=1) > 0


def measure_recordings(X: NDArray[np.void], n_jobs: int | None) -> list[Measurement]:
    """Measure each recording, in order of appearance."""
    if X["signal"].shape[2] < _FEWEST_SAMPLES:
        raise ValueError(
            f"Windows of {X['signal'].shape[2]} samples are too short to show a spectrum. Give "
            f"make_windows a duration of at least {_FEWEST_SAMPLES / X['fs'].min():.3g} s."
        )
    groups, facts, done = rows_by_recording(X), stated_facts(X), {}

    def measure(i: int) -> None:
        done[i] = _measure(X, groups[i], facts)

    run_in_threads(measure, range(len(groups)), n_jobs)
    return [done[i] for i in range(len(groups))]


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


def _measure(X: NDArray[np.void], rows: Indices, facts: Facts) -> Measurement:
    first = upgrade_windows(X[rows[0] : rows[0] + 1])[0]
    unit, shaft = parse_unit(str(first["unit"])), facts.shaft[rows].mean()
    longest = max(_STRETCH_SAMPLES, _STRETCH_TURNS * first["fs"] / shaft if shaft > 0 else 0)
    parts = spread_sample(np.array(list(stretches(X, rows, longest))), _MOST_STRETCHES)
    found = [_measure_stretch(X, part, facts, first["n_values"], unit.derivative) for part in parts]
    # A channel that drops out in any of them stays NaN.
    values, reach = np.median([(f.values, f.reach) for f in found], axis=0)
    gain = 20 * np.log10(unit.scale) * _SCALED
    return Measurement(
        rows,
        str(first["machine"]),
        float(first["time"]),
        60 * float(shaft),
        unit.quantity,
        float(facts.sensor_fs[rows[0]]),
        [str(name) or number for number, name in enumerate(first["channels"])],
        Indicators(values + gain, reach + gain, found[0].errors),
    )


def _measure_stretch(
    X: NDArray[np.void], stretch: Stretch, facts: Facts, n_values: Any, derivative: int | None
) -> Indicators:
    signal = stretch.signal(X)
    signal = signal[:, : fft.prev_fast_len(signal.shape[1], real=True)]
    live = np.fmin(n_values, count_values(signal)) >= FEWEST_VALUES
    stated = replace(facts[stretch.rows[:1]], shaft=facts.shaft[stretch.rows].mean(keepdims=True))
    values, reach = np.full((2, len(signal), len(INDICATORS)), np.nan)
    if not live.any() or stated.shaft[0] == 0:
        return Indicators(values, reach, values[0])
    lines = stated.orders[0, :3] * (
        stated.shaft[0] if stated.is_visible(signal.shape[1]) else np.nan
    )
    found = measure_indicators(
        signal[live], stated.fs[0], stated.sensor_fs[0], stated.shaft[0], lines, derivative
    )
    values[live], reach[live] = found.values, found.reach
    return Indicators(values, reach, found.errors)
