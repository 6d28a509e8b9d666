"""Cutting recordings into rows that describe themselves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from skfd.recordings._recording import Recording
from skfd.utils import check_memory, check_number, is_windows

ORDER_FIELDS = ("bpfo", "bpfi", "bsf", "ftf")
_TEXT_LIMITS = {"name": 256, "machine": 64}
# What the `time` field holds: the user's own number, or POSIX seconds of a date.
_NUMBER, _LOCAL_DATE, _UTC_DATE = range(3)


def window_dtype(n_channels: int, n_samples: int) -> np.dtype[np.void]:
    """Return the fixed, aligned record of one window."""
    numbers = ("time", "start", "fs", "sensor_fs", "rpm", *ORDER_FIELDS)
    return np.dtype(
        [
            ("signal", np.float32, (n_channels, n_samples)),
            ("recording", np.int64),
            *((name, f"U{limit}") for name, limit in _TEXT_LIMITS.items()),
            *((name, np.float64) for name in numbers),
            ("time_kind", np.uint8),
        ],
        align=True,
    )


def blank_windows(n_windows: int, n_channels: int, n_samples: int) -> NDArray[np.void]:
    """Return windows of zeros about which nothing is known."""
    X = np.zeros(n_windows, window_dtype(n_channels, n_samples))
    for name in ("time", "fs", "sensor_fs", "rpm", *ORDER_FIELDS):
        X[name] = np.nan
    return X


def require_windows(X: Any, name: str) -> NDArray[np.void]:
    """Return ``X``, or raise if it is not a run of windows."""
    if not is_windows(X):
        raise TypeError(
            f"{name} must be windows, which carry their rate, speed and bearing; got "
            f"{type(X).__name__}. Use X, y = make_windows(recordings, duration=...)."
        )
    if X.ndim != 1 or not len(X):
        raise ValueError(
            f"{name} must hold one or more windows; got shape {X.shape}. For a single window, "
            "slice: X[:1]."
        )
    return X


def rows_by_recording(X: NDArray[np.void]) -> list[NDArray[np.intp]]:
    """Return the row numbers of each recording, in order of first appearance."""
    # The same samples may have been listed twice, under different names.
    keys = pd.DataFrame({name: X[name] for name in ("recording", "name", "machine", "time")})
    numbers = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def recording_times(X: NDArray[np.void], rows: Sequence[int]) -> pd.Series:
    """Return these rows' recording times as the user gave them, with zoned dates in UTC."""
    times = X["time"][rows]
    kinds = set(X["time_kind"][rows][~np.isnan(times)])
    if kinds <= {_NUMBER}:
        return pd.Series(times)
    if len(kinds) > 1:
        raise ValueError(
            "The recordings' times mix numbers, local dates and dates with a time zone. "
            "Give them all in one form."
        )
    microseconds = np.round(times * 1e6)
    return pd.Series(pd.to_datetime(microseconds, unit="us", utc=kinds == {_UTC_DATE}))


def make_windows(
    recordings: Recording | Iterable[Recording],
    *,
    duration: float,
    hop: float | None = None,
    fs: float | None = None,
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

    Returns
    -------
    X : structured ndarray of shape (n_windows,)
        ``X["signal"]`` is float32 of shape (n_windows, n_channels, n_samples). The
        other fields are ``recording`` (a hash), ``name``, ``machine``, ``time``,
        ``start`` (seconds into the recording), ``fs``, ``sensor_fs`` (before
        resampling), ``rpm``, ``bpfo``, ``bpfi``, ``bsf`` and ``ftf``.
    y : ndarray of shape (n_windows,)
        Labels, with ``None`` for unlabelled rows.

    Examples
    --------
    >>> recording = Recording(np.sin(np.arange(24_000)), fs=12_000, label="normal")
    >>> X, y = make_windows(recording, duration=0.5, hop=0.25)
    >>> X["signal"].shape, X["start"][:3]
    ((7, 1, 6000), array([0.  , 0.25, 0.5 ]))
    """
    recordings = _as_list(recordings)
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
        _check_channels(recording, title, recordings[0].n_channels)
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
    parts = [recording.split(fraction) for recording in _as_list(recordings)]
    return [first for first, _ in parts], [rest for _, rest in parts]


def _as_list(recordings: Recording | Iterable[Recording]) -> list[Recording]:
    listed = [recordings] if isinstance(recordings, Recording) else list(recordings)
    if not listed:
        raise ValueError("No recordings were given. Check the filter or folder that made the list.")
    if not all(isinstance(item, Recording) for item in listed):
        raise TypeError("Expected Recording objects. Wrap an array as Recording(signal, fs).")
    return listed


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


def _check_channels(recording: Recording, title: str, expected: int) -> None:
    if recording.n_channels != expected:
        raise ValueError(
            f"{title} has {recording.n_channels} channels and the first has {expected}. "
            "Select the same channels from each, or window them separately."
        )
    dead = np.flatnonzero(np.ptp(np.atleast_2d(recording.signal), axis=1) == 0)
    if dead.size:
        raise ValueError(
            f"{title}: channel {dead[0]} is dead (constant). Check the sensor and its cable, "
            "or leave the channel out."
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
    for name, limit in _TEXT_LIMITS.items():
        value = getattr(recording, name)
        if len(str(value)) > limit:
            raise ValueError(f"{title}: shorten its {name} to at most {limit} characters.")
        part[name] = "" if value is None else str(value)
    if recording.rpm is not None:
        part["rpm"] = recording.rpm
    if recording.bearing is not None:
        for name, order in zip(ORDER_FIELDS, recording.bearing.orders, strict=True):
            part[name] = order
    if isinstance(recording.time, pd.Timestamp):
        part["time"] = recording.time.timestamp()
        part["time_kind"] = _LOCAL_DATE if recording.time.tz is None else _UTC_DATE
    elif recording.time is not None:
        part["time"] = recording.time


def _label_array(labels: list[Any]) -> NDArray[Any]:
    """Keep numbers numeric. Text is held as objects, so that assigning cannot truncate it."""
    array = np.array(labels)
    return array if array.dtype.kind in "biuf" else np.array(labels, dtype=object)
