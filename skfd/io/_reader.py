"""One file to one recording."""

from __future__ import annotations

import codecs
import csv
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from skfd.io._choice import Channel, Choice, Key, names_and_unit
from skfd.io._columns import Column
from skfd.io._frames import read_sheets, sheet_texts
from skfd.io._roles import SECONDS
from skfd.io._text import read_large_table, read_table, read_text
from skfd.recordings import Bearing, Recording
from skfd.utils import check_choice, check_count, check_number

WORKBOOKS = (".xlsx", ".xlsm")
# Each is imported when it is first needed, since a plant uses one format or two.
READERS = {
    ".mat": "_arrays:read_mat", ".npy": "_arrays:read_npy", ".npz": "_arrays:read_npz",
    ".parquet": "_frames:read_parquet",
    ".tdms": "_instruments:read_tdms", ".lvm": "_instruments:read_lvm",
    **dict.fromkeys((".uff", ".unv", ".uff58", ".uf"), "_instruments:read_uff"),
    **dict.fromkeys((".wav", ".flac", ".ogg", ".aif", ".aiff"), "_instruments:read_audio"),
}  # fmt: skip


def read_recording(
    path: str | os.PathLike[str],
    *,
    fs: float | None = None,
    channel: Channel = None,
    rpm: Any = None,
    bearing: Bearing | None = None,
    label: Any = None,
    name: str | None = None,
    machine: str | None = None,
    time: Any = None,
    point: str | None = None,
    load: float | None = None,
    facts: Mapping[str, Any] | None = None,
    unit: str | None = None,
    pulses_per_rev: float | None = None,
    speed_column: Key | None = None,
    time_column: Key | None = None,
    time_unit: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int = 0,
    encoding: str = "utf-8-sig",
) -> Recording:
    """Read a text table, a spreadsheet, or a MATLAB, NumPy, Parquet, audio, UFF, TDMS or LVM file.

    Any extension that is not a known format is read as text. A missing value, a gap in time or
    an ambiguous file raises an error that says how to settle it.

    Parameters
    ----------
    path : path
        The file.
    fs : float, optional
        Sampling rate in Hz. Needed unless the file has a time column or states its
        rate, and checked against those if it does.
    channel : int, str or list, optional
        Channels by name, or by number from 0. Every column of numbers counts, except the time
        and a row number. By default the columns that hold vibration.
    rpm : float or array-like, optional
        As in :class:`Recording`. By default the file's speed column, if it has one.
    bearing, label, machine, time, point, load, facts
        As in :class:`Recording`.
    name, unit : str, optional
        By default the file's name, and the unit that it states.
    pulses_per_rev : float, optional
        Takes the speed from a tachometer's column, or from its pulse times.
    speed_column : int or str, optional
        The column with the speed or the pulses, named or numbered like ``channel``.
    time_column : int, str or False, optional
        The column with the time. Here a number counts every column of numbers. ``False`` ignores
        the file's times and its stated rate.
    time_unit : {"s", "ms", "us", "ns", "min", "h"}, optional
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

    See Also
    --------
    read_recordings : Reads a folder, or the files of a manifest.
    """
    path = Path(path).expanduser()
    check_choice(time_unit, "time_unit", [None, *SECONDS])
    check_choice(decimal, "decimal", [None, ".", ","])
    check_count(skiprows, "skiprows", at_least=0)
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is unknown. Try 'utf-16' or 'cp1252'.") from None
    for argument, value in ("fs (in Hz)", fs), ("pulses_per_rev", pulses_per_rev):
        if value is not None:
            check_number(value, argument, above=0)
    try:
        choice = Choice(_columns(path, sep, decimal, skiprows, encoding), time_column)
        channels = choice.channels(channel, speed_column)
        fs = choice.rate(channels[0], fs, time_unit)
        rpm = choice.speed(rpm, speed_column, pulses_per_rev, len(channels[0].values) / fs)
        signal = np.stack([column.values for column in channels])
    except (ValueError, csv.Error, MemoryError) as error:
        kind = MemoryError if isinstance(error, MemoryError) else ValueError
        raise kind(f"Cannot read {path}: {str(error).strip()}") from None
    names, stated_unit = names_and_unit(channels)
    if names == [path.stem]:  # a variable named after its file says nothing of the sensor
        names = None
    return Recording(
        signal if channels[1:] else signal[0], fs, rpm, bearing, label, name or path.name,
        machine, time, unit or stated_unit, names, point, load, facts or {},
    )  # fmt: skip


def _columns(
    path: Path, sep: str | None, decimal: str | None, skiprows: int, encoding: str
) -> list[Column]:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Pass it to read_recordings.")
    path.open("rb").close()  # so that a missing or locked file is not called damaged
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods"):
        raise ValueError(f"{suffix} workbooks are not supported. Save it as .xlsx or CSV.")
    if suffix in READERS:
        read = resolve_name(f"skfd.io.{READERS[suffix]}")
        with as_damage(path):
            return read(path)
    if suffix in WORKBOOKS:
        with as_damage(path):
            sheets = sheet_texts(path)
        return read_sheets(sheets, decimal, skiprows)
    if columns := read_large_table(path, encoding, sep, decimal, skiprows):
        return columns
    with as_damage(path, ValueError):
        text = read_text(path, encoding)
    return read_table(text, sep, decimal, skiprows)


@contextmanager
def as_damage(path: Path, *passed_on: type[Exception]) -> Iterator[None]:
    """Put a format library's error into plain words. Some of them raise a bare Exception."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (MemoryError, *passed_on)):
            raise
        raise ValueError(
            f"it is damaged, or not a {path.suffix} file of numbers ({error}). Export it again."
        ) from None
