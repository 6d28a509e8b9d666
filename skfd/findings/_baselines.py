"""A machine's past: what is usual for one channel of one point, at one speed and load."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median
from typing import TypedDict

import numpy as np

from skfd.evidence import Evidence
from skfd.recordings import Channel
from skfd.signal import BAND_EDGES, IS_BAND, SPEED_DRIFT, by_kind
from skfd.utils import Indices, Values

# The least rise that counts, in dB. A sound machine's bands can drift to about double. A fault's
# line is more specific, so less will do. A shaft's harmonics move with temperature and load.
_LEAST_RISE = by_kind(
    {"band": 7, "harmonic": 10, "line": 4, "peak": 7, "kurtosis": 5, "velocity": 7}
)
# The lowest bands hold those harmonics, and little else but drift and the neighbours' rumble. So
# they get the harmonics' limit, and count only from this many dB under the channel's whole power.
IS_LOW = np.r_[BAND_EDGES[1:] < 200, np.zeros(int(np.sum(~IS_BAND)), bool)]
_LEAST_RISE[IS_LOW], _NEGLIGIBLE = 10, 30
# dB for twice the speed. Friction and impacts grow about as the speed, and unbalance as its square.
PER_OCTAVE = by_kind(
    {"band": 6, "harmonic": 12, "line": 0, "peak": 0, "kurtosis": 0, "velocity": 6}
)
_SAME_LOAD = 0.1  # of the largest load, within which recordings make one baseline
_DEVIATIONS = 3  # of the baseline's own scatter, if that is more than the least rise
_MOST_MARGIN = 2  # times the least rise, so that an unruly baseline cannot blind the monitor
# Fewer recordings than this do not show how much a machine varies, so their limits are 1 dB wider.
FEWEST_FOR_SCATTER, _UNKNOWN_SCATTER = 5, 1
# Four in five steps between draws from a normal distribution are under this many deviations. So
# high a quantile takes in a machine's frequent knocks, and leaves out rare ones.
_STEP_SHARE, _STEP_DEVIATIONS = 0.8, 1.81
_N_BLOCKS = 4  # the reference is the quietest quarter of the baseline
# Within a baseline, the louder recordings may be damage instead. So a recording is left out only
# if it is this many dB under the median, or this many under the loudest.
_UNDER_MOST, _UNDER_LOUDEST = 18, 30


class Baseline(TypedDict):
    """Each array has one value per indicator, in dB."""

    channel: Channel | None  # None stands for any
    quantity: str
    rpm: float
    load: float
    sensor_fs: float
    n_recordings: int
    level: Values
    reach: Values  # the level, with room for the speed to drift
    margin: Values  # from there to the alert limit
    scatter: Values  # from one recording to the next, as a standard deviation
    floors: Values  # one for each band: its level without the tones, which move with the speed
    overall: float  # the RMS of the loudest channel
    impacts: float  # the kurtosis of the most impulsive one, which is not in dB
    fault: str | None  # a bearing fault that these recordings already show


def learn_baselines(history: Sequence[Evidence]) -> list[Baseline]:
    """Return one point's baselines, from its recordings in order of time."""
    sensors: dict[tuple[Channel, str], list[Evidence]] = {}
    for evidence in history:
        for number in evidence.sound:
            key = evidence.channels[number], evidence.unit.quantity
            sensors.setdefault(key, []).append(evidence)
    return [
        _learn(channel, members)
        for (channel, _), recordings in sensors.items()
        for members in _by_duty(_running(channel, recordings))
    ]


def typical_rise(rises: Values, default: float = 0) -> float:
    """Return the median rise of those bands that are known."""
    bands = rises[IS_BAND & ~np.isnan(rises)]
    return median(bands.tolist()) if bands.size else default


def _by_duty(recordings: list[Evidence]) -> Iterator[list[Evidence]]:
    """Group by speed and load. Each group keeps its order in time."""
    speeds, loads = np.array([(np.log(e.rpm), e.load) for e in recordings]).T
    span = _SAME_LOAD * np.fmax.reduce(np.abs(loads), initial=0)
    for at_speed in _ranges(speeds, SPEED_DRIFT):
        for at_load in _ranges(loads[at_speed], span):
            yield [recordings[i] for i in at_speed[at_load]]


def _ranges(values: Values, span: float) -> Iterator[Indices]:
    """Yield the positions of the values in each range of this span, the fullest range first."""
    left = ~np.isnan(values)
    if not left.all():
        yield np.flatnonzero(~left)
    while left.any():
        ranked = np.sort(values[left])
        counts = np.searchsorted(ranked, ranked + span / 2, "right")
        counts -= np.searchsorted(ranked, ranked - span / 2)
        members = left & (np.abs(values - ranked[counts.argmax()]) <= span / 2)
        left &= ~members
        yield np.flatnonzero(members)


def _stack(channel: Channel, members: list[Evidence], field: str) -> Values:
    return np.array([getattr(m.indicators, field)[m.channels.index(channel)] for m in members])


def _running(channel: Channel, members: list[Evidence]) -> list[Evidence]:
    """Leave out the recordings of a stopped machine, even if they are the most."""
    # A slower machine is quieter, and may be so by twice the usual slope.
    octaves = np.log2([m.rpm for m in members])
    slower = np.nan_to_num(np.fmax.reduce(octaves) - octaves)
    values = _stack(channel, members, "values")
    # Of two middle ones the louder counts, since the other may be the stopped one.
    most = _quantile(values, (len(values) // 2) / max(1, len(values) - 1))
    loudest = _quantile(values, 0.9)
    limit = np.fmax(most - _UNDER_MOST, loudest - _UNDER_LOUDEST)
    rises = values + 2 * np.outer(slower, PER_OCTAVE) - limit
    running = [m for m, row in zip(members, rises, strict=True) if typical_rise(row) >= 0]
    return [m for m in running if not m.suspicion] or running or members


def _learn(channel: Channel, members: list[Evidence]) -> Baseline:
    values = _stack(channel, members, "values")
    errors = np.median([m.indicators.errors for m in members], axis=0)
    widest = _MOST_MARGIN * _LEAST_RISE / _DEVIATIONS
    scatter = np.fmax(errors, np.minimum(_scatter(values), widest))
    margin = np.fmax(_LEAST_RISE, _DEVIATIONS * scatter)
    margin += _UNKNOWN_SCATTER * (len(members) < FEWEST_FOR_SCATTER)
    block = _quietest_block(values, margin)
    faults = {_likeliest_fault(member, channel) for member in members[block]}
    # One odd recording among two must not lower the reference, so there the louder one counts.
    middle = 1 if len(members) == 2 else 0.5
    level = _quantile(values[block], 0.5)
    reach = _quantile(_stack(channel, members[block], "reach"), middle)
    whole = 10 * np.log10(np.nansum(10 ** (level[IS_BAND] / 10)) + 1e-30)
    reach[IS_LOW] = np.maximum(reach[IS_LOW], whole - _NEGLIGIBLE)
    return Baseline(
        channel=channel,
        quantity=members[0].unit.quantity,
        rpm=float(np.median([m.rpm for m in members])),
        load=float(np.median([m.load for m in members])),
        sensor_fs=min(m.sensor_fs for m in members),
        n_recordings=len(members),
        level=level,
        reach=reach,
        floors=_quantile(_stack(channel, members[block], "floors"), 0.5),
        scatter=scatter,
        margin=margin,
        overall=median(m.overall for m in members[block]),
        impacts=float(np.quantile([np.nanmax(m.impacts) for m in members], 0.25)),
        fault=faults.pop() if len(faults) == 1 else None,
    )


def _likeliest_fault(evidence: Evidence, channel: Channel) -> str | None:
    reading = evidence.reading
    if reading is None or evidence.channels[reading.line.channel] != channel:
        return None
    return None if reading.condition == "normal" else reading.condition


def _scatter(values: Values) -> Values:
    """Return each indicator's standard deviation, or NaN if there are too few recordings."""
    if len(values) < FEWEST_FOR_SCATTER:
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
