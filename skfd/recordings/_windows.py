"""Cutting recordings into rows that describe themselves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from skfd.recordings._converter import clipped_share, count_values
from skfd.recordings._fields import (
    LOCAL_DATE,
    ORDER_FIELDS,
    TEXT_LIMITS,
    UTC_DATE,
    blank_windows,
    window_dtype,
)
from skfd.recordings._recording import Recording, as_recordings
from skfd.utils import check_memory, check_number


def make_windows(
    recordings: Recording | Iterable[Recording],
    *,
    duration: float,
    hop: float | None = None,
    fs: float | None = None,
    keep_dead: bool = False,
) -> tuple[NDArray[np.void], NDArray[Any]]:
    """Cut recordings into windows of equal length.

    Neighbouring windows resemble each other, so never split the rows at random.
    Cut the recordings first with :func:`split_recordings`, or cross-validate with
    :class:`RecordingKFold`.

    Parameters
    ----------
    recordings : Recording or iterable of Recording
        All with the same number of channels.
    duration : float
        Length of a window in seconds.
    hop : float, optional
        Seconds between the starts of two windows. By default they do not overlap.
    fs : float, optional
        Resample to this rate, with an anti-aliasing filter. By default the
        recordings' own rate, which they must then share.
    keep_dead : bool, default=False
        Accept a constant channel, which is otherwise an error. :class:`Monitor` and
        :func:`diagnose` then report it in that recording's row.

    Returns
    -------
    X : structured ndarray of shape (n_windows,)
        ``X["signal"]`` is float32 of shape (n_windows, n_channels, n_samples). The
        other fields are ``recording`` (a hash), ``name``, ``machine``, ``point``,
        ``time``, ``load``, ``start`` (seconds into the recording), ``fs``, ``sensor_fs`` (before
        resampling), ``rpm`` (the window's mean), ``pace`` (a trace's course over
        the window, relative to that), ``bpfo``, ``bpfi``, ``bsf``, ``ftf``, ``unit``,
        ``channels``, and two facts of each raw channel: ``clipped`` (the share of it at its
        limits) and ``n_values`` (how many different ones a sample of it takes).
    y : ndarray of shape (n_windows,)
        Labels, with ``None`` for unlabelled rows.

    Examples
    --------
    >>> recording = Recording(np.sin(np.arange(24_000)), fs=12_000, label="normal")
    >>> X, y = make_windows(recording, duration=0.5, hop=0.25)
    >>> X["signal"].shape, X["start"][:3]
    ((7, 1, 6000), array([0.  , 0.25, 0.5 ]))
    """
    recordings = as_recordings(recordings)
    titles = [_title(recording, i) for i, recording in enumerate(recordings)]
    check_number(duration, "duration (in seconds)", above=0)
    rate = _common_rate(recordings, titles) if fs is None else check_number(fs, "fs", above=0)
    length = round(duration * rate)
    step = length if hop is None else check_number(hop, "hop (in seconds)", above=0) * rate
    if length < 2 or step < 1 - 1e-9:
        raise ValueError(
            f"duration={duration} and hop={hop} are in seconds, and must span at least two "
            f"samples and one sample at {rate:g} Hz."
        )

    counts = []
    for recording, title in zip(recordings, titles, strict=True):
        _check_channels(recording, title, recordings[0].n_channels, keep_dead)
        spare = _resampled_length(recording, rate) - length
        if spare < 0:
            raise ValueError(
                f"{title} lasts {recording.duration:g} s, shorter than one window of "
                f"{duration:g} s. Lower duration (in seconds) or leave the recording out."
            )
        counts.append(int(spare / step + 1e-6) + 1)
    check_memory(
        sum(counts) * window_dtype(recordings[0].n_channels, length).itemsize,
        f"{sum(counts):,} windows of {length:,} samples",
        "Raise hop, or process the recordings in batches.",
    )

    X = blank_windows(sum(counts), recordings[0].n_channels, length)
    parts = np.split(X, np.cumsum(counts)[:-1])
    for recording, title, part in zip(recordings, titles, parts, strict=True):
        starts = np.round(np.arange(len(part)) * step).astype(np.intp)
        views = sliding_window_view(_resample(recording, rate), length, axis=-1).swapaxes(0, 1)
        for first in range(0, len(part), 256):
            part["signal"][first : first + 256] = views[starts[first : first + 256]]
        part["start"], part["fs"] = recording.start + starts / rate, rate
        _write_facts(part, recording, title)
        _write_speeds(part, recording, starts / rate, (length - 1) / rate)
    return X, np.repeat(_label_array([r.label for r in recordings]), counts)


def split_recordings(
    recordings: Recording | Iterable[Recording], fraction: float = 0.6
) -> tuple[list[Recording], list[Recording]]:
    """Cut every recording in time, so that no sample lands on both sides.

    Parameters
    ----------
    recordings : Recording or iterable of Recording
        The recordings to cut.
    fraction : float, default=0.6
        The share of each recording that goes to the first list.

    Returns
    -------
    first, rest : list of Recording
        The parts for fitting and for testing.
    """
    parts = [recording.split(fraction) for recording in as_recordings(recordings)]
    return [first for first, _ in parts], [rest for _, rest in parts]


def _title(recording: Recording, position: int) -> str:
    return f"Recording {f'#{position}' if recording.name is None else repr(recording.name)}"


def _common_rate(recordings: Sequence[Recording], titles: Sequence[str]) -> float:
    rate = recordings[0].fs
    for recording, title in zip(recordings, titles, strict=True):
        if not np.isclose(recording.fs, rate, rtol=1e-6):
            raise ValueError(
                f"{title} is sampled at {recording.fs:g} Hz and {titles[0]} at {rate:g} Hz. "
                "Pass fs= to resample them to one rate."
            )
    return rate


def _check_channels(recording: Recording, title: str, expected: int, keep_dead: bool) -> None:
    if recording.n_channels != expected:
        raise ValueError(
            f"{title} has {recording.n_channels} channels and the first has {expected}. "
            "Select the same channels from each, or window them separately."
        )
    dead = np.flatnonzero(np.ptp(np.atleast_2d(recording.signal), axis=1) == 0)
    if dead.size and not keep_dead:
        raise ValueError(
            f"{title}: channel {dead[0]} is dead (constant). Check the sensor and its cable, "
            "leave the channel out, or pass keep_dead=True."
        )


def _resampled_length(recording: Recording, rate: float) -> int:
    return round(recording.duration * rate)


def _resample(recording: Recording, rate: float) -> NDArray[np.floating]:
    signal = np.atleast_2d(recording.signal)
    length = _resampled_length(recording, rate)
    if length == signal.shape[1]:
        return signal
    # The filter pads with zeros, so an offset (gravity, ADC counts) would ring at the ends.
    offset = signal.mean(axis=1, keepdims=True)
    # This is librosa's resampler. Going through librosa would compile for 15 s on first use.
    resampled = soxr.resample((signal - offset).T, recording.fs, rate).T[:, :length]
    return np.pad(resampled, [(0, 0), (0, length - resampled.shape[1])]) + offset


def _write_facts(part: NDArray[np.void], recording: Recording, title: str) -> None:
    part["recording"], part["sensor_fs"] = recording.id, recording.fs
    part["load"] = np.nan if recording.load is None else recording.load
    for name, limit in TEXT_LIMITS.items():
        value = getattr(recording, name)
        texts = [] if value is None else value if name == "channels" else [str(value)]
        if any(len(text) > limit for text in texts):
            raise ValueError(f"{title}: shorten its {name} to at most {limit} characters.")
        part[name] = texts or ""
    raw = np.atleast_2d(recording.signal)
    part["clipped"], part["n_values"] = clipped_share(raw), count_values(raw)
    if recording.bearing is not None:
        for name, order in zip(ORDER_FIELDS, recording.bearing.orders, strict=True):
            part[name] = order
    if isinstance(recording.time, pd.Timestamp):
        part["time"] = recording.time.timestamp()
        part["time_kind"] = LOCAL_DATE if recording.time.tz is None else UTC_DATE
    elif recording.time is not None:
        part["time"] = recording.time


def _write_speeds(
    part: NDArray[np.void], recording: Recording, starts: NDArray[Any], span: float
) -> None:
    if not np.ndim(recording.rpm):
        part["rpm"] = np.nan if recording.rpm is None else recording.rpm
        return
    # Each point is the mean over its own stretch, so that a noisy trace is not aliased.
    count = part["pace"].shape[1]
    seconds = starts[:, None] + np.linspace(0, span, count)
    speeds = recording.speeds_at(seconds, over=span / (count - 1))
    part["rpm"] = mean = np.trapezoid(speeds, axis=1) / (count - 1)
    part["pace"][mean > 0] = speeds[mean > 0] / mean[mean > 0, None]


def _label_array(labels: list[Any]) -> NDArray[Any]:
    """Keep numbers numeric. Text is held as objects, so that assigning cannot truncate it."""
    array = np.array(labels)
    return array if array.dtype.kind in "biuf" else np.array(labels, dtype=object)
