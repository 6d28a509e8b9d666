"""One file to one recording."""

from __future__ import annotations

import csv
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import MatReadError
from soundfile import SoundFileError

from skfd.io._binary import read_audio, read_mat, read_npy
from skfd.io._clock import TIME_UNITS, rate_from_clock, split_clock
from skfd.io._columns import Channel, Contents, choose_channels
from skfd.io._text import read_table
from skfd.recordings import Bearing, Recording
from skfd.utils import check_choice, check_memory, check_number

_BINARY_READERS = {".mat": read_mat, ".npy": read_npy} | dict.fromkeys(
    (".wav", ".flac", ".ogg", ".aif", ".aiff"), read_audio
)
_DAMAGED = (OSError, EOFError, IndexError, TypeError, ValueError, zlib.error)


def read_recording(
    path: str | os.PathLike[str],
    *,
    fs: float | None = None,
    channel: Channel = None,
    rpm: float | None = None,
    bearing: Bearing | None = None,
    label: Any = None,
    name: str | None = None,
    machine: str | None = None,
    time: Any = None,
    time_unit: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int = 0,
    encoding: str = "utf-8-sig",
) -> Recording:
    """Read a text table, a .mat file, an audio file or a .npy file.

    Any extension that is not a known binary format is read as text. A missing value, a
    gap in time or an ambiguous file raises an error that says how to settle it.

    Parameters
    ----------
    path : path
        The file.
    fs : float, optional
        Sampling rate in Hz. Needed unless the file has a time column or states its
        rate, and checked against those if it does.
    channel : int, str or list, optional
        Channels by name, or by number from 0. A time column is not counted. By
        default all of them.
    rpm, bearing, label, machine, time
        As in :class:`Recording`.
    name : str, optional
        By default the file's name.
    time_unit : {"s", "ms", "us", "ns", "min"}, optional
        Unit of the time column, if its header does not say.
    sep, decimal : str, optional
        A text file's separator (``" "`` for any white space) and decimal mark. By
        default they are recognised.
    skiprows : int, default=0
        Lines to ignore at the top of a text file. Titles and headers need none.
    encoding : str, default="utf-8-sig"
        A text file's encoding. The default reads the numbers of any 8-bit encoding.

    Returns
    -------
    Recording
        With a 1-D signal for one channel, and (n_channels, n_samples) for several.
    """
    path = Path(path).expanduser()
    check_choice(time_unit, "time_unit", [None, *TIME_UNITS])
    check_choice(decimal, "decimal", [None, ".", ","])
    if fs is not None:
        check_number(fs, "fs (in Hz)", above=0)
    if path.is_dir():
        raise IsADirectoryError(
            f"{path} is a folder. Read its files one by one, or list them in a manifest."
        )
    binary_reader = _BINARY_READERS.get(path.suffix.lower())
    size = path.stat().st_size * (4 if binary_reader else 15)
    check_memory(size, f"Reading {path}", "Cut it into shorter files.")
    try:
        if binary_reader is None:
            contents = read_table(path, sep, decimal, skiprows, encoding)
        else:
            contents = _read_binary(binary_reader, path)
        signal, fs = _signal_and_rate(contents, channel, fs, time_unit)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    return Recording(signal, fs, rpm, bearing, label, name or path.name, machine, time)


def _read_binary(reader: Any, path: Path) -> Contents:
    try:
        return reader(path)
    except (*_DAMAGED, MatReadError, SoundFileError) as error:
        raise ValueError(
            f"it is damaged, or not a {path.suffix} file of numbers ({error}). Export it again."
        ) from None


def _signal_and_rate(
    contents: Contents, channel: Channel, fs: float | None, time_unit: str | None
) -> tuple[Any, float]:
    clock, signals = split_clock(contents.columns)
    chosen = choose_channels(signals, channel)
    if fs and contents.fs and not np.isclose(fs, contents.fs, rtol=1e-3):
        raise ValueError(
            f"fs={fs:g} contradicts the file's own {contents.fs:g} Hz. Leave fs out; "
            "make_windows(..., fs=) resamples."
        )
    fs = fs or contents.fs
    if clock is not None and len(clock.values) == len(chosen[0].values):
        fs = rate_from_clock(clock, fs, time_unit)
    if fs is None:
        raise ValueError("it has no time column and states no sampling rate. Pass fs= in Hz.")
    return np.stack([c.values for c in chosen]) if chosen[1:] else chosen[0].values.copy(), fs
