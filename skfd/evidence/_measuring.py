"""From a recording to its evidence."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.evidence._evidence import Evidence
from skfd.evidence._network import Network
from skfd.evidence._readings import Reading, read_envelope
from skfd.evidence._sensors import channel_problems, suspicion
from skfd.evidence._stretches import FEWEST_SAMPLES, Stretch, stretches
from skfd.features import Facts, impact_orders
from skfd.recordings import Samples, Unit, as_samples, parse_unit
from skfd.signal import (
    INDICATORS,
    IS_BAND,
    IS_LEVEL,
    N_HARMONICS,
    EnvelopeRecipe,
    Floats,
    Indicators,
    Line,
    LineMeter,
    Moments,
    Power,
    Shaking,
    analyse,
    analysis_settings,
    impact_kurtosis,
    measure_indicators,
    measure_shaking,
    power_spectra,
    steady_kurtosis,
    velocity_gap,
)
from skfd.utils import Indices, Values, map_in_threads

_ODD_SHARE = 0.1  # of a long recording's stretches, among which one will look faulty by chance
_FEWEST_TRACKED_TURNS = 12  # shorter signals hold too few spectra to follow the speed in
_USUAL_SHAFT = 25.0  # Hz, as on most motors. It lays the envelope out if it cannot be read.
_ENVELOPE_SECONDS, _ENVELOPE_RATE = 0.4, 3000  # the least in which an unknown line would show
_STEADY_FIELDS = (
    "indicators.values", "indicators.reach", "indicators.floors", "shaking.velocity",
    "shaking.harmonics",
)  # fmt: skip


@dataclass
class _Measured:
    """What one stretch shows. Channels that could not be measured are NaN."""

    start: float
    seconds: float
    rpm: Values  # spread evenly over the stretch
    problems: list[str]
    moments: Moments
    impacts: Values
    indicators: Indicators
    shaking: Shaking
    lines: list[Line | None]
    knocks: list[Line | None]
    envelope: NDArray[np.float16]
    envelope_hz: float = np.nan
    suspicion: str = ""
    readings: list[Reading] = field(default_factory=list)
    unread: tuple[str, str] | None = None
    velocity_gap: str = ""


def gather_evidence(X: Any, network: Network, n_jobs: int | None = None) -> list[Evidence]:
    """Measure recordings, or those in windows. A list of evidence is passed on as it is."""
    if isinstance(X, list) and X and isinstance(X[0], Evidence):
        return X
    return map_in_threads(lambda samples: measure(samples, network), as_samples(X), n_jobs)


def measure(samples: Samples, network: Network | None) -> Evidence:
    """Return a recording's evidence. Without a network, its envelope is left out."""
    if (longest := max(run.n_samples for run in samples.runs)) < FEWEST_SAMPLES:
        raise ValueError(
            f"{samples.identity.name or 'A recording'} has only {longest} samples in a row, too "
            f"few to show a spectrum. Record, and window, at least "
            f"{FEWEST_SAMPLES / samples.fs:.3g} s."
        )
    unit, orders = parse_unit(samples.unit), impact_orders(samples.orders)
    parts = [
        _measure_stretch(stretch, samples, unit, orders, network)
        for stretch in stretches(samples)
        if stretch.signal.shape[1] >= FEWEST_SAMPLES
    ]
    parts = [part for part in parts if part.rpm.any()] or parts
    read = [part for part in parts if part.readings]
    ranked = sorted(read, key=lambda part: part.readings[0].proba["normal"])
    shown = ranked[int(_ODD_SHARE * len(ranked))] if ranked else parts[len(parts) // 2]

    seconds = np.array([part.seconds for part in parts])
    second, fourth = np.average(
        [(p.moments.second.mean(axis=1), p.moments.fourth.mean(axis=1)) for p in parts], 0, seconds
    )
    # A channel that drops out in any stretch stays NaN.
    values, reach, floors, velocity, harmonics = (
        _median([attrgetter(name)(part) for part in parts]) for name in _STEADY_FIELDS
    )
    gain = 20 * np.log10(unit.scale)
    courses = [(p.start + np.linspace(0, p.seconds, len(p.rpm)), p.rpm) for p in read]
    suspicions = [part.suspicion for part in parts]
    return Evidence(
        identity=samples.identity,
        channels=samples.channels,
        unit=unit,
        sensor_fs=samples.sensor_fs,
        orders=orders,
        n_pieces=samples.n_windows or len(parts),
        problems=[max(codes) for codes in zip(*(part.problems for part in parts), strict=True)],
        suspicion=max(suspicions, key=suspicions.count),
        rpm=float(np.average([part.rpm.mean() for part in parts], weights=seconds)),
        course=np.hstack([np.empty((2, 0)), *courses]),
        rms=np.sqrt(second),
        kurtosis=fourth / np.where(second > 0, second, np.nan) ** 2,
        impacts=_median([part.impacts for part in parts]),
        indicators=Indicators(
            values + gain * IS_LEVEL,
            reach + gain * IS_LEVEL,
            floors + gain,
            shown.indicators.errors,
        ),
        shaking=replace(
            shown.shaking, velocity=velocity * unit.scale, harmonics=harmonics * unit.scale**2
        ),
        velocity_gap=shown.velocity_gap,
        lines=shown.lines,
        knocks=shown.knocks,
        envelope=shown.envelope,
        envelope_hz=shown.envelope_hz,
        reading=shown.readings[0] if read else None,
        by_channel=shown.readings[1:],
        features=np.array([part.readings[0].features for part in read], np.float32),
        seconds=np.array([part.seconds for part in read]),
        unread=shown.unread,
    )


def _median(arrays: list[Values]) -> Values:
    return arrays[0] if len(arrays) == 1 else np.median(arrays, axis=0)


def _measure_stretch(
    stretch: Stretch, samples: Samples, unit: Unit, orders: Values, network: Network | None
) -> _Measured:
    n_channels, n_samples = stretch.signal.shape
    problems = channel_problems(stretch.signal, samples, stretch.shaft.mean())

    def unknown(*shape: int) -> Values:
        return np.full((n_channels, *shape), np.nan)

    size = len(INDICATORS)
    found = _Measured(
        start=stretch.start,
        seconds=n_samples / samples.fs,
        rpm=60 * np.resize(stretch.shaft, max(2, len(stretch.shaft))),
        problems=problems,
        moments=Moments.of(stretch.signal, 1),
        impacts=unknown(),
        indicators=Indicators(
            unknown(size), unknown(size), unknown(int(IS_BAND.sum())), unknown(size)[0]
        ),
        shaking=Shaking(unknown(), unknown(N_HARMONICS), unknown(), unknown()),
        lines=[None] * n_channels,
        knocks=[None] * n_channels,
        envelope=unknown(0).astype(np.float16),
    )
    # Clipped channels are measured only if there are no others, to give a best guess.
    numbers = np.flatnonzero(np.equal(problems, "" if "" in problems else "clipped"))
    if numbers.size:
        signal, ratios = stretch.signal[numbers], {}
        if network is not None:
            fs, sensor_fs, shaft = np.c_[[samples.fs, samples.sensor_fs, stretch.shaft.mean()]]
            stated = Facts(fs, sensor_fs, shaft, orders[None])
            ratios = _measure_envelope(found, signal, numbers, stated, unit, network)
        _measure_levels(found, signal, numbers, samples, unit, ratios)
    return found


def _measure_levels(
    found: _Measured,
    signal: Floats,
    numbers: Indices,
    samples: Samples,
    unit: Unit,
    of_envelope: dict[str, Values],
) -> None:
    """Note what the spectrum and the samples show, at the speed that the envelope gave."""
    shaft, sensor_fs = found.rpm.mean() / 60, samples.sensor_fs
    is_confirmed = bool(found.readings and found.readings[0].confirmed)
    is_changing = bool(np.ptp(found.rpm) > 0)
    whole, frames = (Power.of(signal, samples.fs, in_frames=framed) for framed in (False, True))
    shaking = measure_shaking(
        whole, sensor_fs, shaft, is_confirmed and not is_changing, unit.derivative
    )
    found.velocity_gap = velocity_gap(whole, sensor_fs, shaft)
    if unit.derivative is None:
        text = (
            f"the unit {samples.unit!r} is not understood" if samples.unit else "no unit is stated"
        )
        found.velocity_gap = text

    powers = of_envelope | {"kurtosis": steady_kurtosis(signal)[:, None]}
    if not found.velocity_gap:
        powers["velocity"] = shaking.velocity[:, None] ** 2
    indicators = measure_indicators(whole, frames, powers, sensor_fs, shaft)
    for own, wider in (indicators, found.indicators), (shaking, found.shaking):
        for name, values in vars(own).items():
            getattr(wider, name)[slice(None) if name == "errors" else numbers] = values
    found.impacts[numbers] = impact_kurtosis(signal, samples.fs)
    # A changing speed smears the shaft's tones, but to have followed it shows that it turns.
    spectra = power_spectra(whole, sensor_fs, unit.derivative)
    found.suspicion = suspicion(spectra, shaft, is_turning=is_confirmed and is_changing)


def _measure_envelope(
    found: _Measured, signal: Floats, numbers: Indices, stated: Facts, unit: Unit, network: Network
) -> dict[str, Values]:
    """Note the envelope, its readings and the true speed. Return its indicators' powers."""
    n_samples, recipe = signal.shape[1], EnvelopeRecipe(**network.recipe)
    found.unread = stated.why_unreadable(n_samples)
    shows_a_peak = found.seconds >= _ENVELOPE_SECONDS and stated.sensor_fs[0] >= _ENVELOPE_RATE
    if found.unread and not shows_a_peak:
        return {}

    shaft = np.array([_USUAL_SHAFT]) if found.unread else stated.shaft
    (settings,) = analysis_settings(
        n_samples, stated.fs, stated.sensor_fs, shaft, stated.orders, recipe
    )
    pace = (found.rpm / found.rpm.mean()).astype(np.float32)[None]
    track = not found.unread and shaft[0] * found.seconds >= _FEWEST_TRACKED_TURNS
    analysis = analyse(signal[None], settings, shaft, recipe, pace, track=track)
    meter = LineMeter(analysis, unit.derivative)
    found.envelope = np.full((len(found.problems), meter.depths.shape[2]), np.nan, np.float16)
    found.envelope[numbers], found.envelope_hz = meter.depths[:, 0], meter.spectra.hz

    powers = {"peak": meter.peak_levels()[:, None]} if shows_a_peak else {}
    if not found.unread:
        found.readings = list(read_envelope(network, meter, shaft[0], stated.orders[0], numbers))
        found.rpm = found.readings[0].rpm * analysis.pace[0] / analysis.pace.mean(dtype=float)
        measured, orders = found.readings[0].rpm / 60, stated.orders[0]
        for row, number in enumerate(numbers):
            found.lines[number], found.knocks[number] = meter.sort_lines(row, measured, orders)
        if not np.isnan(orders).any():
            powers["line"] = meter.fault_levels(measured, orders)
    return powers
