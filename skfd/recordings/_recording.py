"""One continuous measurement."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from skfd.recordings._bearing import Bearing
from skfd.utils import check_number

MAX_CHANNELS = 64


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """One continuous measurement and the facts about it.

    Recordings are immutable; :func:`dataclasses.replace` makes a changed copy.

    Parameters
    ----------
    signal : array-like of shape (n_samples,) or (n_channels, n_samples)
        The samples, in any unit. At most 64 channels.
    fs : float
        Sampling rate in Hz.
    rpm : float or array-like of shape (n_speeds,), optional
        Shaft speed in revolutions per minute. A nameplate's will do for :func:`diagnose`, which
        measures the true one. A changing speed is a trace of any length, spread evenly from the
        first sample to the last.
    bearing : Bearing, optional
        Fault orders of the bearing that the sensor watches.
    label : str or int, optional
        The known condition.
    name, machine : str, optional
        Shown in verdicts and error messages.
    time : datetime, ISO 8601 text or float, optional
        When it was taken. A number (running hours, say) is kept as a number.
    unit : str, optional
        Of the samples, such as ``"g"``, ``"m/s²"`` or ``"mm/s"``.
    channels : sequence of str, optional
        A name for each channel, by which verdicts refer to it.
    point : str, optional
        Where on the machine it was measured, such as ``"motor DE"``. Each point has its own
        speed, bearing and history.
    load : float, optional
        Any number that says how hard the machine was working, such as its current or its flow.
    facts : mapping, optional
        Anything else that is known, by name. Each becomes a column of the results. Windows do
        not carry them.

    Attributes
    ----------
    id : int
        A hash of the content. The parts from :meth:`split` keep it.
    start : float
        Seconds between the start of the whole recording and this part.

    Examples
    --------
    >>> recording = Recording(np.sin(np.arange(10_000)), fs=1_000, name="pump")
    >>> fit, test = recording.split(0.6)
    >>> fit.duration, test.start, fit.id == test.id
    (6.0, 6.0, True)
    """

    signal: NDArray[np.floating]
    fs: float
    rpm: Any = None
    bearing: Bearing | None = None
    label: Any = None
    name: str | None = None
    machine: str | None = None
    time: Any = None
    unit: str | None = None
    channels: Sequence[str] | None = None
    point: str | None = None
    load: float | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    id: int = field(init=False)
    start: float = field(init=False, default=0.0)

    def __post_init__(self) -> None:
        try:
            self._set(fs=check_number(self.fs, "fs (in Hz)", above=0))
            self._set(signal=_as_signal(self.signal, self.fs), time=as_time(self.time))
            self._set(rpm=_as_speed(self.rpm), channels=_as_names(self.channels, self.n_channels))
            load = None if pd.isna(self.load) is True else check_number(self.load, "load")
            self._set(load=load, facts=_as_facts(self.facts))
            if not isinstance(self.unit, str | None):
                raise ValueError(f"unit must be one text for all channels; got {self.unit!r}.")
            if not isinstance(self.bearing, Bearing | None):
                raise ValueError(f"bearing must be a Bearing(bpfo, bpfi); got {self.bearing!r}.")
        except ValueError as error:
            title = "Recording" if self.name is None else f"Recording {self.name!r}"
            raise ValueError(f"{title}: {error}") from None
        digest = hashlib.sha256(np.ascontiguousarray(self.signal).data).digest()
        self._set(id=int.from_bytes(digest[:8], "little") >> 1)

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A recording that an earlier skfd pickled has no facts.
        self._set(**{"facts": {}} | state)

    def __repr__(self) -> str:
        facts = ("name", "label", "machine", "point", "fs", "unit")
        known = [f"{fact}={v!r}" for fact in facts if (v := getattr(self, fact)) is not None]
        if np.ndim(self.rpm):
            known.append(f"rpm={self.rpm.min():g} to {self.rpm.max():g}")
        elif self.rpm is not None:
            known.append(f"rpm={self.rpm!r}")
        return f"Recording({', '.join(known)}, {self.n_channels} ch, {self.duration:g} s)"

    @property
    def n_channels(self) -> int:
        """Number of channels."""
        return 1 if self.signal.ndim == 1 else len(self.signal)

    @property
    def duration(self) -> float:
        """Length in seconds."""
        return self.signal.shape[-1] / self.fs

    def split(self, fraction: float) -> tuple[Recording, Recording]:
        """Cut the recording in time.

        Parameters
        ----------
        fraction : float
            The share of the samples that goes to the first part.

        Returns
        -------
        first, rest : Recording
            The two parts, with the same facts.
        """
        check_number(fraction, "fraction", above=0, below=1)
        cut = round(fraction * self.signal.shape[-1])
        return self._part(0, cut), self._part(cut, self.signal.shape[-1])

    def _part(self, first: int, stop: int) -> Recording:
        rpm = self.rpm
        if np.ndim(rpm):
            rpm = self.speeds_at(np.linspace(first, stop - 1, len(rpm)) / self.fs)
        part = replace(self, signal=self.signal[..., first:stop], rpm=rpm)
        part._set(id=self.id, start=self.start + first / self.fs)
        return part

    def speeds_at(self, seconds: NDArray[Any], over: float = 0) -> NDArray[np.float64]:
        """Look up the stated speed.

        Parameters
        ----------
        seconds : ndarray
            Times from the first sample.
        over : float, default=0
            Each speed is the mean over this many seconds.

        Returns
        -------
        ndarray
            The rpm at each time, or NaN if none is stated.
        """
        trace = np.atleast_1d(np.nan if self.rpm is None else self.rpm)
        trace = uniform_filter1d(trace, int(len(trace) * over / self.duration) | 1, mode="nearest")
        return np.interp(seconds, np.linspace(0, self.duration - 1 / self.fs, len(trace)), trace)


def as_recordings(recordings: Recording | Iterable[Recording]) -> list[Recording]:
    """Return one recording or several as a list, or raise if they are anything else."""
    listed = [recordings] if isinstance(recordings, Recording) else list(recordings)
    if not listed:
        raise ValueError("No recordings were given. Check the filter or folder that made the list.")
    if not all(isinstance(item, Recording) for item in listed):
        raise TypeError("Expected Recording objects. Wrap an array as Recording(signal, fs).")
    return listed


def _as_facts(facts: Any) -> dict[str, Any]:
    if not isinstance(facts, Mapping | None):
        raise ValueError(f"facts must be a dictionary such as {{'area': 'north'}}; got {facts!r}.")
    if "load" in (facts or {}):
        raise ValueError("pass load= as an argument of its own, and not among the facts.")
    return dict(facts or {})


def _as_signal(values: Any, fs: float) -> NDArray[np.floating]:
    signal = np.asarray(values)
    if signal.dtype.kind not in "fiu":
        raise ValueError(f"the signal must hold real numbers, not {signal.dtype}.")
    if signal.ndim not in (1, 2) or signal.size == 0:
        raise ValueError(
            f"the signal must be (n_samples,) or (n_channels, n_samples); got {signal.shape}."
        )
    if signal.ndim == 2 and len(signal) > min(MAX_CHANNELS, signal.shape[1]):
        raise ValueError(
            f"a signal of shape {signal.shape} would have {len(signal)} channels (the limit is "
            f"{MAX_CHANNELS}). Channels come first: pass signal.T."
        )
    if signal.dtype not in (np.float32, np.float64):
        signal = signal.astype(np.float64)
    invalid = ~np.isfinite(np.atleast_2d(signal)).all(axis=0)
    if invalid.any():
        raise ValueError(
            f"{invalid.sum()} samples are NaN or infinite, the first at "
            f"{invalid.argmax() / fs:g} s. Cut the recording around them or export it again."
        )
    return signal


def _as_speed(rpm: Any) -> float | NDArray[np.float64] | None:
    if not np.ndim(rpm):
        return None if rpm is None else check_number(rpm, "rpm", at_least=0)
    trace = np.asarray(rpm)
    if trace.ndim != 1 or not trace.size or trace.dtype.kind not in "fiu":
        raise ValueError(
            f"rpm must be a number or one row of speeds; got {trace.dtype} of shape {trace.shape}."
        )
    if (bad := ~(np.isfinite(trace) & (trace >= 0))).any():
        raise ValueError(
            f"the speed trace holds {trace[bad.argmax()]} at position {bad.argmax()}. Fill its "
            "gaps, and give speeds without a sign."
        )
    return trace.astype(float) if np.ptp(trace) else float(trace[0])


def _as_names(channels: Any, n_channels: int) -> tuple[str, ...] | None:
    if channels is None:
        return None
    names = (channels,) if isinstance(channels, str) else tuple(map(str, channels))
    if len(set(names)) != n_channels or len(names) != n_channels:
        raise ValueError(f"channels must hold {n_channels} different name(s); got {list(names)}.")
    return names


def as_time(time: Any) -> pd.Timestamp | float | None:
    """Return a recording's time as it is kept: a number, a timestamp or None."""
    if time is None or pd.isna(time):
        return None
    if isinstance(time, Real):
        return float(time)
    try:
        # Only ISO text is taken, since 01/02/2024 is a different day in different countries.
        return pd.Timestamp(datetime.fromisoformat(time) if isinstance(time, str) else time)
    except (TypeError, ValueError):
        raise ValueError(
            f"time={time!r} is not a datetime, a number or ISO text like '2024-02-01 14:30'."
        ) from None
