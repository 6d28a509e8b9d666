"""Labelled recordings of one simulated machine."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from skfd.recordings import CONDITIONS, Bearing, Recording
from skfd.signal import stretch_pace
from skfd.simulation._forces import fault_impacts
from skfd.simulation._machine import draw_machine, log_uniform, shaft_turns
from skfd.simulation._vibration import vibrate
from skfd.utils import check_choice, check_count, check_memory, check_number

_TRACE_HZ = 50  # points per second of a changing speed


def simulate_recordings(
    *,
    labels: str | Iterable[str] = ("normal", "inner", "outer"),
    n_recordings: int = 4,
    duration: float = 5.0,
    fs: float = 12_000,
    rpm: float | Sequence[float] | None = None,
    wander: float = 0.0,
    bearing: Bearing | None = None,
    resonances: Sequence[float] | None = None,
    severity: float | tuple[float, float] = (1.0, 3.0),
    noise: float | None = None,
    harmonics: float = 1.0,
    n_channels: int = 1,
    machine: str | None = None,
    random_state: int | Generator | None = None,
) -> list[Recording]:
    """Simulate labelled recordings of one machine.

    A defect strikes at its fault frequency, with slip and jitter. The load zone
    modulates inner-race and ball impacts. The impacts and the running noise ring the
    machine's resonances, and shaft harmonics, a gear mesh and sensor noise are added.
    Whatever is not given is drawn at random, so each seed is another machine.

    Parameters
    ----------
    labels : str or list of {"normal", "inner", "outer", "ball"}
        The conditions to record. By default all but ``"ball"``.
    n_recordings : int, default=4
        Recordings per label.
    duration : float, default=5.0
        Seconds per recording.
    fs : float, default=12000
        Sampling rate in Hz.
    rpm : float or sequence of float, optional
        Shaft speed. By default between 700 and 3,000. Several speeds are spread evenly over each
        recording, so ``(900, 1500)`` is a run-up.
    wander : float, default=0
        Standard deviation of a slow random change in the speed, as a share of it. A recording
        whose speed changes carries the true trace as its ``rpm``.
    bearing : Bearing, optional
        By default one with 7 to 16 balls.
    resonances : sequence of float, optional
        Natural frequencies in Hz, below ``fs / 2``.
    severity : float or (low, high), default=(1.0, 3.0)
        RMS of the impacts relative to the running noise, or a range to draw it from
        for each recording. 0.3 is light damage.
    noise : float, optional
        RMS of the white sensor noise, on the same scale. By default 0.05 to 1.
    harmonics : float, default=1.0
        Multiplies the shaft and gear tones.
    n_channels : int, default=1
        Sensors, each with its own path from the bearing.
    machine : str, optional
        The machine's name.
    random_state : int or numpy.random.Generator, optional
        Seed.

    Returns
    -------
    list of Recording
        Ordered by label.

    Examples
    --------
    >>> recordings = simulate_recordings(n_recordings=1, rpm=1500, random_state=0)
    >>> [recording.label for recording in recordings]
    ['normal', 'inner', 'outer']
    """
    labels = [labels] if isinstance(labels, str) else list(labels)
    for label in labels:
        check_choice(label, "label", CONDITIONS)
    check_count(n_recordings, "n_recordings")
    check_count(n_channels, "n_channels")
    n = round(check_number(duration, "duration", above=0) * check_number(fs, "fs", above=0))
    low, high = (check_number(s, "severity", at_least=0) for s in np.broadcast_to(severity, 2))
    for frequency in () if resonances is None else resonances:
        check_number(frequency, "A resonance (in Hz, below fs / 2)", above=0, below=fs / 2)
    speeds = [] if rpm is None else [check_number(s, "rpm", above=0) for s in np.atleast_1d(rpm)]
    check_number(wander, "wander (a share of the speed)", at_least=0, at_most=0.5)
    size = 4 * n * (len(labels) * n_recordings * n_channels + 30)
    check_memory(size, "These recordings", "Lower duration or n_recordings.")

    rng = np.random.default_rng(random_state)
    model = draw_machine(
        rng, fs / 2, float(np.mean(speeds)) if speeds else None, bearing, resonances
    )
    model = replace(
        model,
        tone_levels=model.tone_levels * check_number(harmonics, "harmonics", at_least=0),
        sensor_noise=model.sensor_noise if noise is None else check_number(noise, "noise"),
    )
    paths = [model] + [
        replace(model, impact_gains=log_uniform(rng, 0.1, 1, len(model.resonances)))
        for _ in range(n_channels - 1)
    ]
    recordings = []
    for label in labels:
        for number in range(n_recordings):
            level = 0.0 if label == "normal" else rng.uniform(low, high)
            turns = shaft_turns(rng, speeds or model.rpm, n, fs, wander)
            force = fault_impacts(rng, model, label, turns)
            signal = np.stack([vibrate(rng, path, force, level, turns, fs) for path in paths])
            trace = stretch_pace(60 * fs * np.diff(turns)[None], 2 + int(_TRACE_HZ * duration))[0]
            recordings.append(
                Recording(
                    signal[0] if n_channels == 1 else signal,
                    fs, trace if wander or len(speeds) > 1 else model.rpm, model.bearing,
                    label, f"{label}-{number}", machine,
                )
            )  # fmt: skip
    return recordings
