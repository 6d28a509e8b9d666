"""What is usual for one channel of one machine, at one speed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median
from typing import TypedDict

import numpy as np

from skfd.monitoring._measurements import Channel, Measurement
from skfd.signal import BAND_EDGES, INDICATOR_KINDS, SPEED_DRIFT, USABLE_BAND
from skfd.utils import Values

# The least rise that counts, in dB. A sound machine's bands can drift to about double. A fault's
# line is more specific, so less will do. A shaft's harmonics move with temperature and load.
_LEAST_RISE = {"band": 7, "harmonic": 10, "line": 4, "peak": 7, "kurtosis": 5, "velocity": 7}
_DEVIATIONS = 3  # of the baseline's own scatter, if that is more
_MOST_MARGIN = 2  # times the least rise, so that an unruly baseline cannot blind the monitor
_FEWEST_FOR_SCATTER = 5  # fewer recordings do not show how much the machine varies,
_UNKNOWN_SCATTER = 1  # so their limits are this many dB wider
# Four in five steps between draws from a normal distribution are under this many deviations. So
# high a quantile takes in a machine's frequent knocks, and leaves out rare ones.
_STEP_SHARE, _STEP_DEVIATIONS = 0.8, 1.81
_N_BLOCKS = 4  # the reference is the quietest quarter of the baseline
# dB under a running machine's bands, at which it has stopped or its sensor is off. Within a
# baseline, the louder recordings may be damage instead, so a wider gap is asked of them.
_SILENT, _UNDER_MOST, _UNDER_LOUDEST = 12, 18, 30
IS_BAND = INDICATOR_KINDS == "band"
_TOP_HZ = np.r_[BAND_EDGES[1:], np.zeros(np.sum(~IS_BAND))]  # of each indicator


class Baseline(TypedDict):
    """Each array has one value per indicator, in dB."""

    channel: Channel
    quantity: str
    rpm: float
    sensor_fs: float
    n_recordings: int
    level: Values
    reach: Values  # the level, with room for the speed to drift
    margin: Values  # from there to the alert limit
    scatter: Values  # from one recording to the next, as a standard deviation
    fault: str | None  # a bearing fault that these recordings already show


def learn_baselines(history: Sequence[Measurement]) -> Iterator[tuple[Baseline, list[Measurement]]]:
    """Yield one machine's baselines, each with the recordings that it rests on."""
    sensors: dict[tuple[Channel, str], list[Measurement]] = {}
    for measurement in history:
        for channel, live in zip(measurement.channels, measurement.live, strict=True):
            if live:
                sensors.setdefault((channel, measurement.quantity), []).append(measurement)
    for (channel, _), measurements in sensors.items():
        for members in _speed_ranges(measurements):
            yield _learn(channel, _running(channel, members))


def nearest_baseline(
    baselines: Sequence[Baseline], measurement: Measurement, channel: Channel
) -> Baseline | str:
    """Return the baseline to compare a channel with, or say why there is none."""
    own = [baseline for baseline in baselines if baseline["channel"] == channel]
    if not own:
        return (
            f"channel {channel!r} has no baseline" if baselines else "the machine has no baseline"
        )
    alike = [baseline for baseline in own if baseline["quantity"] == measurement.quantity]
    if not alike:
        now, then = (unit or "no unit" for unit in (measurement.quantity, own[0]["quantity"]))
        return f"the baseline has another unit ({then}, and here {now})"
    gaps = np.abs(measurement.rpm / np.array([baseline["rpm"] for baseline in alike]) - 1)
    if np.isnan(measurement.rpm) and len(alike) > 1:
        return "no speed is stated, and the baselines are for several"
    gaps = np.nan_to_num(gaps, nan=SPEED_DRIFT)
    if gaps.min() > SPEED_DRIFT:
        return f"there is no baseline at {measurement.rpm:.0f} rpm"
    return alike[gaps.argmin()]


def comparable(baseline: Baseline, measurement: Measurement, values: Values) -> Values:
    """Blank out the bands that two different sensors do not both hear in full."""
    rates = baseline["sensor_fs"], measurement.sensor_fs
    if np.isclose(*rates, rtol=0.01):
        return values
    return np.where(USABLE_BAND * min(rates) < _TOP_HZ, np.nan, values)


def is_silent(rises: Values, gap: float = _SILENT) -> bool:
    """Tell whether most bands have fallen further than any change of load explains."""
    bands = rises[IS_BAND & ~np.isnan(rises)]
    return not bands.size or median(bands.tolist()) < -gap


def _speed_ranges(measurements: list[Measurement]) -> Iterator[list[Measurement]]:
    """Group by speed, most common speed first. Each group keeps its order in time."""
    speeds = np.log([measurement.rpm for measurement in measurements])
    left = ~np.isnan(speeds)
    if not left.all():
        yield [measurements[i] for i in np.flatnonzero(~left)]
    half = SPEED_DRIFT / 2
    while left.any():
        ranked = np.sort(speeds[left])
        counts = np.searchsorted(ranked, ranked + half, "right") - np.searchsorted(
            ranked, ranked - half
        )
        members = left & (np.abs(speeds - ranked[counts.argmax()]) <= half)
        left &= ~members
        yield [measurements[i] for i in np.flatnonzero(members)]


def _stack(channel: Channel, members: list[Measurement], field: str) -> Values:
    return np.array([getattr(m.indicators, field)[m.channels.index(channel)] for m in members])


def _running(channel: Channel, members: list[Measurement]) -> list[Measurement]:
    """Leave out the recordings of a stopped machine, even if they are the most."""
    values = _stack(channel, members, "values")
    most, loudest = _quantile(values, 0.5), _quantile(values, 0.9)
    limit = np.fmax(most - _UNDER_MOST, loudest - _UNDER_LOUDEST)
    running = [m for m, row in zip(members, values, strict=True) if not is_silent(row - limit, 0)]
    return running or members


def _learn(channel: Channel, members: list[Measurement]) -> tuple[Baseline, list[Measurement]]:
    values = _stack(channel, members, "values")
    errors = np.median([m.indicators.errors for m in members], axis=0)
    least = np.array([_LEAST_RISE[kind] for kind in INDICATOR_KINDS])
    scatter = np.fmax(errors, np.minimum(_scatter(values), _MOST_MARGIN * least / _DEVIATIONS))
    margin = np.fmax(least, _DEVIATIONS * scatter)
    margin += _UNKNOWN_SCATTER * (len(members) < _FEWEST_FOR_SCATTER)
    block = _quietest_block(values, margin)
    baseline = Baseline(
        channel=channel,
        quantity=members[0].quantity,
        rpm=float(np.median([m.rpm for m in members])),
        sensor_fs=min(m.sensor_fs for m in members),
        n_recordings=len(members),
        level=_quantile(values[block], 0.5),
        reach=_quantile(_stack(channel, members[block], "reach"), 0.5),
        scatter=scatter,
        margin=margin,
        fault=None,
    )
    return baseline, members[block]


def _scatter(values: Values) -> Values:
    """Return each indicator's standard deviation, or NaN if there are too few recordings."""
    if len(values) < _FEWEST_FOR_SCATTER:
        return np.full(values.shape[1], np.nan)
    # Successive differences are blind to run-in and to growing damage. One odd recording makes
    # two large ones, which would be too many for a short baseline's quantile.
    steps = np.sort(np.abs(np.diff(values, axis=0)), axis=0)[:-2]
    return _quantile(steps, _STEP_SHARE) / _STEP_DEVIATIONS


def _quietest_block(values: Values, margin: Values) -> slice:
    """Return the run of recordings in which no indicator stands far above its best.

    Run-in lifts some indicators early on, and damage lifts some later. The run between has neither.
    """
    size = min(len(values), max(3, len(values) // _N_BLOCKS))
    starts = np.unique(np.linspace(0, len(values) - size, 4 * _N_BLOCKS).astype(int))[::-1]
    levels = np.array([_quantile(values[start : start + size], 0.5) for start in starts])
    excess = np.nan_to_num((levels - np.fmin.reduce(levels)) / margin).max(axis=1)
    start = starts[excess.argmin()]
    return slice(start, start + size)


def _quantile(values: Values, share: float) -> Values:
    """Return each column's quantile without its NaNs, and without a warning if all are."""
    ranked, counts = np.sort(values, axis=0), np.sum(~np.isnan(values), axis=0)
    position = np.maximum(counts - 1, 0) * share
    low, high = (
        np.take_along_axis(ranked, f(position).astype(np.intp)[None], 0)[0]
        for f in (np.floor, np.ceil)
    )
    return low + (high - low) * (position % 1)
