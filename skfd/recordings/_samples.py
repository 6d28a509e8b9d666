"""One view of a recording, whether it was given whole or as windows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skfd.recordings._bearing import Bearing
from skfd.recordings._converter import clipped_share, count_values
from skfd.recordings._fields import (
    ORDER_FIELDS,
    SAMPLES_PER_PACE,
    recording_times,
    require_windows,
    rows_by_recording,
    stated_pace,
    upgrade_windows,
)
from skfd.recordings._identity import Identity
from skfd.recordings._recording import Recording, as_recordings
from skfd.utils import Indices, Values, describe_row, is_windows

Channel = str | int  # its name, or else its number from 0


@dataclass(frozen=True)
class Run:
    """Samples that follow each other without a gap."""

    start: float  # seconds into the recording
    n_samples: int
    rpm: Values  # as stated, spread evenly over the run. One NaN if it is not known.
    read: Callable[[int, int], NDArray[np.floating]]  # (channels, samples) between two positions


@dataclass(frozen=True)
class Samples:
    """A recording's signal, and what is needed to measure it."""

    identity: Identity
    runs: list[Run]
    fs: float
    sensor_fs: float  # the lower of that rate and the one before any resampling
    unit: str
    channels: list[Channel]
    orders: Values  # the bearing's four, or NaN
    clipped: Values  # each raw channel's share of samples at its limits, or NaN
    n_values: Values  # how many different values each raw channel takes, or NaN
    n_windows: int  # that it came in, or 0 if it came whole


def as_samples(X: Any, rpm: float | None = None, bearing: Bearing | None = None) -> list[Samples]:
    """Return each recording in a list of them, or in windows, in order of appearance.

    ``rpm`` and ``bearing`` stand in where a recording states none.
    """
    if not is_windows(X):
        if isinstance(X, np.ndarray) or not isinstance(X, Recording | Iterable):
            raise TypeError(
                f"X must be recordings or windows, which carry their rate, speed and bearing; got "
                f"{type(X).__name__}. Use Recording(signal, fs, rpm), or make_windows."
            )
        return [_from_recording(recording, rpm, bearing) for recording in as_recordings(X)]
    groups = rows_by_recording(require_windows(X, "X"))
    times = recording_times(X, [rows[0] for rows in groups]).tolist()
    return [
        _from_windows(X, rows, time, rpm, bearing) for rows, time in zip(groups, times, strict=True)
    ]


def _from_recording(recording: Recording, rpm: float | None, bearing: Bearing | None) -> Samples:
    signal = np.atleast_2d(recording.signal)
    trace = np.array([recording.rpm if recording.rpm is not None else rpm], float).ravel()
    if len(trace) > 1:
        # Each point is the mean over its own part, so that a noisy trace is not aliased.
        seconds = np.linspace(0, recording.duration, 2 + signal.shape[1] // SAMPLES_PER_PACE)
        trace = recording.speeds_at(seconds, over=seconds[1])
    run = Run(recording.start, signal.shape[1], trace, lambda first, stop: signal[:, first:stop])
    return Samples(
        identity=Identity.of(vars(recording)),
        runs=[run],
        fs=recording.fs,
        sensor_fs=recording.fs,
        unit=recording.unit or "",
        channels=list(recording.channels or range(len(signal))),
        orders=_orders(recording.bearing or bearing),
        clipped=clipped_share(signal),
        n_values=np.array(count_values(signal), float),
        n_windows=0,
    )


def _from_windows(
    X: NDArray[np.void], rows: Indices, time: Any, rpm: float | None, bearing: Bearing | None
) -> Samples:
    first = upgrade_windows(X[rows[0] : rows[0] + 1])[0]
    fs, orders = float(first["fs"]), np.array([first[name] for name in ORDER_FIELDS])
    in_order = rows[np.argsort(X["start"][rows], kind="stable")]
    offsets = np.rint((X["start"][in_order] - X["start"][in_order[0]]) * fs).astype(np.intp)
    gaps = np.flatnonzero(np.diff(offsets) > X["signal"].shape[2]) + 1
    runs = zip(np.split(in_order, gaps), np.split(offsets, gaps), strict=True)
    stated = {name: first[name].item() for name in ("name", "machine", "point", "load")}
    return Samples(
        identity=Identity.of(stated | {"time": time}),
        runs=[_join(X, own, places - places[0], rpm) for own, places in runs],
        fs=fs,
        sensor_fs=float(np.fmin(fs, first["sensor_fs"])),
        unit=str(first["unit"]),
        channels=[str(name) or number for number, name in enumerate(first["channels"])],
        orders=_orders(bearing) if np.isnan(orders).any() else orders,
        clipped=first["clipped"].astype(float),
        n_values=first["n_values"].astype(float),
        n_windows=len(rows),
    )


def _orders(bearing: Bearing | None) -> Values:
    return np.full(len(ORDER_FIELDS), np.nan) if bearing is None else np.array(bearing.orders)


def _join(X: NDArray[np.void], rows: Indices, offsets: Indices, rpm: float | None) -> Run:
    """Return the run of windows that touch or overlap, and begin at these samples."""
    length = X["signal"].shape[2]
    total, speeds = int(offsets[-1] + length), X["rpm"][rows]
    speeds = np.where(np.isnan(speeds), np.array(rpm, float), speeds)
    if np.ptp(speeds) > 0 or stated_pace(X[rows[0] : rows[0] + 1]) is not None:
        pace = np.nan_to_num(X["pace"][rows], nan=1) if "pace" in (X.dtype.names or ()) else [[1]]
        speeds = speeds[:, None] * pace
        places = (offsets[:, None] + np.linspace(0, length, speeds.shape[1])).ravel()
        order, even = np.argsort(places), np.linspace(0, total, 2 + total // SAMPLES_PER_PACE)
        speeds = np.interp(even, places[order], speeds.ravel()[order])
    else:
        speeds = speeds[:1]
    return Run(float(X["start"][rows[0]]), total, speeds, partial(_read, X, rows, offsets))


def _read(
    X: NDArray[np.void], rows: Indices, offsets: Indices, first: int, stop: int
) -> NDArray[np.float32]:
    joined = np.empty((X["signal"].shape[1], stop - first), np.float32)
    # Each window gives its samples up to the start of the next.
    edges = np.clip(np.r_[offsets, stop], first, stop)
    for i in np.flatnonzero(np.diff(edges)):
        part = X["signal"][rows[i], :, edges[i] - offsets[i] : edges[i + 1] - offsets[i]]
        if not np.isfinite(part).all():
            raise ValueError(f"{describe_row(X, rows[i])} holds NaN or infinity. Leave it out.")
        joined[:, edges[i] - first : edges[i + 1] - first] = part
    return joined
