"""What is usual at any speed and load, from baselines at some of them.

Each level is taken to wander smoothly over the logarithm of the speed and over the load, around
the slope that physics suggests. Kriging then gives its best guess and how far that may be off:
a straight line between two baselines, and limits that widen away from all of them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skfd.evidence import Evidence
from skfd.findings._baselines import IS_LOW, PER_OCTAVE, Baseline, typical_rise
from skfd.recordings import Channel
from skfd.signal import BAND_EDGES, IS_BAND, SPEED_DRIFT, USABLE_BAND, of_kind
from skfd.utils import Values

# Standard deviations in dB, for an octave of speed and for a change of load as large as the
# largest load that was seen. The first is how far a level wanders off a straight line, and the
# second how far that line's slope may differ from the one assumed.
_WANDER, _SLOPE = np.array([2.5, 2.0]), np.array([3.0, 4.0])
_REMOUNTING = 1.5  # dB by which one recording differs from the next at the same duty
_DEVIATIONS = 3  # of the guess's error, by which a limit widens
_WIDEST = 15  # dB. With more to add, a limit would let a serious fault pass.
_MATTERS = 0.1  # the weight from which a baseline's sensor counts
# The dB that a tone may gain as it moves onto a resonance, and the octaves of speed that takes.
_RESONANCE, _ONTO_A_RESONANCE = 6, 0.25
_LEAST_TONES = 0.1  # of a band's power. Weaker tones cannot be told from the noise.
# A machine has stopped, or its sensor is off, if most bands are this many dB under the baseline.
# A fault's lines suggest that something does turn, so with them the RMS must be far lower still.
_QUIET, _QUIET_WITH_FAULT = 12, 34
_SAME_RATE = 0.01  # two rates that differ by less than this share are those of one sensor
_TOP_HZ = np.r_[BAND_EDGES[1:], np.zeros(int(np.sum(~IS_BAND)))]  # of each indicator
_IS_HARMONIC = of_kind("harmonic")


class Expected(Baseline):
    """The baseline at one recording's own speed and load."""

    widening: float  # dB by which it may be off, since no recording was taken at just this duty


def expect(baselines: Sequence[Baseline], evidence: Evidence, channel: Channel) -> Expected | str:
    """Return what to compare a channel with, or say why there is nothing."""
    if evidence.rpm == 0:
        return "the machine is stopped"
    own = [baseline for baseline in baselines if baseline["channel"] in (channel, None)]
    if not own:
        whose = f"point {evidence.identity.point!r}" if evidence.identity.point else "the machine"
        return f"{f'channel {channel!r}' if baselines else whose} has no baseline"
    alike = [baseline for baseline in own if baseline["quantity"] == evidence.unit.quantity]
    if not alike:
        now, then = (unit or "no unit" for unit in (evidence.unit.quantity, own[0]["quantity"]))
        return f"the baseline has another unit ({then}, and here {now})"

    duties = np.array([(b["rpm"], b["load"]) for b in alike])
    offsets = np.column_stack([np.log2(duties[:, 0] / evidence.rpm), duties[:, 1] - evidence.load])
    offsets[:, 1] /= np.fmax.reduce(np.abs(duties[:, 1]), initial=0) or max(abs(evidence.load), 1)
    if np.isnan(evidence.rpm) and np.fmax.reduce(duties[:, 0]) > 1.1 * np.fmin.reduce(duties[:, 0]):
        return "no speed is stated, and the baselines are for several"
    offsets = np.nan_to_num(offsets)
    weights, error = _krige(offsets, np.array([b["n_recordings"] for b in alike]))
    if (widening := _DEVIATIONS * error) > _WIDEST:
        load = f" and a load of {evidence.load:g}" if offsets[:, 1].any() else ""
        return f"there is no baseline near {evidence.rpm:.0f} rpm{load}"
    return _blend(alike, weights, -offsets[:, 0], widening, evidence)


def comparable(baseline: Baseline, evidence: Evidence, values: Values) -> Values:
    """Blank out the bands that two different sensors do not both hear in full."""
    rates = baseline["sensor_fs"], evidence.sensor_fs
    if abs(rates[0] / rates[1] - 1) < _SAME_RATE:
        return values
    return np.where(USABLE_BAND * min(rates) < _TOP_HZ, np.nan, values)


def compare(usual: Expected, evidence: Evidence, number: int) -> tuple[Values, Values]:
    """Return a channel's dB over the usual levels, and over what a sound machine could reach."""
    values = comparable(usual, evidence, evidence.indicators.values[number])
    over, floors = values - usual["reach"], evidence.indicators.floors[number] - usual["floors"]
    over[IS_BAND] = np.maximum(over[IS_BAND], np.nan_to_num(floors, nan=-np.inf))
    return values - usual["level"], over


def is_too_quiet(usual: Expected, evidence: Evidence, number: int, *, faulty: bool) -> bool:
    """Tell whether a channel has fallen further than any change of duty explains."""
    rises, _ = compare(usual, evidence, number)
    overall = evidence.overall - usual["overall"]
    is_quiet = typical_rise(rises, overall) < -np.hypot(_QUIET, usual["widening"])
    return bool(is_quiet and not (faulty and overall > -_QUIET_WITH_FAULT))


def _krige(offsets: Values, counts: Values) -> tuple[Values, float]:
    """Return each baseline's weight, and the error in dB beyond that at the nearest of them."""
    if len(counts) == 1:
        return np.ones(1), float(np.sqrt(2 * _half_variance(offsets[0])))
    system = np.ones((len(counts) + 1,) * 2)
    system[:-1, :-1] = _half_variance(offsets[:, None] - offsets) - np.diag(_REMOUNTING**2 / counts)
    system[-1, -1] = 0
    here = np.r_[_half_variance(offsets), 1]
    nearest = np.r_[_half_variance(offsets - offsets[here[:-1].argmin()]), 1]
    weights = np.linalg.solve(system, np.column_stack([here, nearest]))
    return weights[:-1, 0], float(np.sqrt(max(weights[:, 0] @ here - weights[:, 1] @ nearest, 0)))


def _half_variance(offsets: Values) -> Values:
    """Return half the variance of a level's change between duties that lie so far apart."""
    return (np.abs(offsets) @ _WANDER**2 + offsets**2 @ _SLOPE**2) / 2


def _blend(
    baselines: list[Baseline], weights: Values, octaves: Values, widening: float, evidence: Evidence
) -> Expected:
    """Weigh the baselines, each after moving it up by its ``octaves`` of speed."""

    def stack(field: str) -> Values:
        return np.array([baseline[field] for baseline in baselines])  # type: ignore[literal-required]

    shifts, positive = np.outer(octaves, PER_OCTAVE), np.maximum(weights, 0)
    level, reach = (_mean(stack(field) + shifts, weights) for field in ("level", "reach"))
    near = np.flatnonzero(weights >= min(_MATTERS, weights.max()))
    floors = np.full(IS_BAND.sum(), np.nan)
    # A baseline's own reach allows for a small change of speed, and holds the tones as they are.
    is_close = np.abs(octaves) <= np.log2(1 + SPEED_DRIFT)
    if is_close.any() and not is_close.all():
        reach = np.maximum(reach, _mean(stack("reach") + shifts, is_close * stack("n_recordings")))
    if not is_close[near].all():
        bands = stack("level")[:, IS_BAND]
        share = 1 - np.nan_to_num(10 ** ((stack("floors") - bands) / 10))
        tones = bands + 10 * np.log10(np.maximum(share, _LEAST_TONES))
        moved = _mean(np.array(list(map(_moved_tones, tones, octaves))), positive)
        moved += _RESONANCE * min(np.abs(octaves).min() / _ONTO_A_RESONANCE, 1)
        reach[IS_BAND] = np.maximum(reach[IS_BAND], np.nan_to_num(moved, nan=-np.inf))
        # That leaves much room, so the floors, which stay where they are, are compared too.
        floors = _mean(stack("floors") + shifts[:, IS_BAND], weights)
        floors[IS_LOW[IS_BAND]] = np.nan
    # A band that holds one of the shaft's harmonics may be as high as that harmonic.
    places = np.searchsorted(BAND_EDGES, evidence.rpm / 60 * np.arange(1, 4)) - 1
    for band, harmonic in zip(places, level[_IS_HARMONIC], strict=True):
        if 0 <= band < len(floors) and harmonic > level[band]:
            level[band], reach[band] = harmonic, max(harmonic, reach[band])
    main = baselines[weights.argmax()]
    return Expected(
        channel=main["channel"],
        quantity=main["quantity"],
        rpm=evidence.rpm,
        load=evidence.load,
        sensor_fs=min(baselines[i]["sensor_fs"] for i in near),
        n_recordings=sum(baseline["n_recordings"] for baseline in baselines),
        level=level,
        reach=reach,
        margin=np.hypot(_mean(stack("margin"), positive), widening),
        scatter=np.hypot(_mean(stack("scatter"), positive), widening / _DEVIATIONS),
        floors=floors,
        overall=float(_mean(stack("overall") + shifts[:, 0], weights)),
        impacts=float(_mean(stack("impacts"), positive)),
        fault=main["fault"],
        widening=widening,
    )


def _moved_tones(tones: Values, octaves: float) -> Values:
    """Return how high each band could be from the tones that a change of speed moves into it."""
    moved = BAND_EDGES * 2**octaves
    overlaps = (moved[:-1] < 0.99 * BAND_EDGES[1:, None]) & (
        moved[1:] > 1.01 * BAND_EDGES[:-1, None]
    )
    return np.fmax.reduce(np.where(overlaps, tones, np.nan), axis=1) + PER_OCTAVE[0] * octaves


def _mean(values: Values, weights: Values) -> Values:
    """Weigh the rows. A column is NaN where most of the weight has no value."""
    known = weights @ ~np.isnan(values)
    return weights @ np.nan_to_num(values) / np.where(known >= weights.sum() / 2, known, np.nan)
