"""Many files: from a manifest, a folder, a pattern or a list."""

from __future__ import annotations

import glob
import inspect
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skfd.io._manifest import MONITOR_COLUMNS, is_manifest, manifest_rows, row_keywords
from skfd.io._names import natural_order, time_and_machine
from skfd.io._reader import read_recording
from skfd.recordings import Bearing, Recording

Files: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | pd.DataFrame

MAX_FILES = 10**6
# What lies beside recordings in a folder. Any other file is read, so that none is passed over.
_NOT_RECORDINGS = (
    ".html", ".htm", ".pdf", ".md", ".doc", ".docx", ".png", ".jpg", ".jpeg", ".svg", ".py",
    ".ipynb", ".json", ".xml", ".yaml", ".ini", ".db", ".skfd", ".tdms_index", "readme.txt",
)  # fmt: skip


@dataclass(frozen=True)
class Entry:
    """One file, and what is known of it before it is read."""

    path: Path
    keywords: dict[str, Any]  # of read_recording
    settings: dict[str, Any] = field(default_factory=dict)  # its manifest row's, for a monitor
    row: int | None = None  # in its manifest
    problem: str | None = None  # with that row


def read_recordings(
    manifest: Files,
    *,
    bearings: Mapping[Any, Bearing] | None = None,
    time_format: str | None = None,
    **defaults: Any,
) -> list[Recording]:
    """Read every file that a manifest lists, or that a folder holds.

    Parameters
    ----------
    manifest : path of a CSV or Excel file, DataFrame, folder, pattern, or list of paths
        A manifest has one row per file. ``path`` is required, and is relative to the manifest's
        folder. The other columns are ``rpm``, ``fs``, ``bearing``, ``label``, ``machine``,
        ``point``, ``time``, ``load``, ``name``, ``channel``, ``unit`` and ``pulses_per_rev``.
        Any more become each recording's ``facts``.
        A bearing is a :class:`Bearing`, a key of ``bearings``, or its orders as text
        (``3.585 5.415``). Columns ``bpfo``, ``bpfi``, ``bsf`` and ``ftf`` do as well. Without a
        manifest, a file's path gives its machine and its time.
    bearings : mapping, optional
        Bearings by the names that the manifest uses.
    time_format : str, optional
        How times are written, such as ``"%d/%m/%Y %H:%M"``. ISO 8601 needs none.
    **defaults
        Keywords of :func:`read_recording`, for whatever a row leaves empty.

    Returns
    -------
    list of Recording
        In the manifest's order, named by their paths.

    See Also
    --------
    read_recording : Reads one file.
    """
    recordings = []
    for entry in list_files(manifest, bearings, time_format, defaults):
        try:
            if entry.problem:
                raise ValueError(entry.problem)
            recordings.append(read_recording(entry.path, **entry.keywords))
        except (ValueError, FileNotFoundError) as error:
            where = "" if entry.row is None else f"Manifest row {entry.row}: "
            raise type(error)(f"{where}{error}") from None
    return recordings


def list_files(
    files: Files,
    bearings: Mapping[Any, Bearing] | None,
    time_format: str | None,
    defaults: dict[str, Any],
    *,
    by_paths: bool = False,
) -> list[Entry]:
    """Return an entry for every file, without reading any.

    With ``by_paths``, a path gives the machine and the time where a manifest's row does not.
    """
    inspect.signature(read_recording).bind("path", **defaults)  # so that a misspelling fails now
    encoding, entries, unlisted = defaults.get("encoding", "utf-8-sig"), [], []
    for source in [files] if isinstance(files, str | os.PathLike | pd.DataFrame) else files:
        path = Path() if isinstance(source, pd.DataFrame) else Path(source).expanduser()
        if isinstance(source, pd.DataFrame) or (path.is_file() and is_manifest(path, encoding)):
            rows = manifest_rows(source if isinstance(source, pd.DataFrame) else path, encoding)
            if not rows:
                raise ValueError("The manifest lists no files. It needs a column named 'path'.")
            entries += [
                _from_row(path.parent, number, row, bearings or {}, time_format, defaults)
                for number, row in rows.items()
            ]
        else:
            unlisted += _expand(path, encoding)
    if by_paths:
        entries = [_with_path_facts(entry, time_format) for entry in entries]
    for name, path in _named(unlisted).items():
        entries.append(_with_path_facts(Entry(path, {"name": name} | defaults), time_format))
    if not 0 < len(entries) <= MAX_FILES:
        raise ValueError(f"Got {len(entries):,} files. Give between 1 and {MAX_FILES:,} at a time.")
    return entries


def _with_path_facts(entry: Entry, time_format: str | None) -> Entry:
    """Take the machine and the time from the path, where they are not stated."""
    time, machine = time_and_machine(entry.keywords["name"], time_format)
    facts = {"time": time, "machine": machine or entry.path.absolute().parent.name}
    stated = {key: value for key, value in entry.keywords.items() if value is not None}
    return replace(entry, keywords=facts | stated)


def _expand(source: Path, encoding: str) -> list[Path]:
    """Return the recordings in a folder and those below it, or those that match a pattern."""
    if source.is_dir():
        pattern = os.path.join(glob.escape(str(source)), "**")
    elif glob.has_magic(str(source)) and not source.exists():
        pattern = str(source)
    else:
        return [source]
    paths = [
        path
        for path in map(Path, glob.iglob(pattern, recursive=True))  # which skips hidden files
        if (path.is_file() or not path.exists())  # a broken link is to be reported
        and not path.name.startswith("~$")  # Excel's lock
        and not (path.name.lower().endswith(_NOT_RECORDINGS) or is_manifest(path, encoding))
    ]
    if not paths:
        raise FileNotFoundError(f"{source} holds no recordings. Check the path.")
    return sorted(paths, key=natural_order)


def _named(paths: list[Path]) -> dict[str, Path]:
    """Name each file by its path, from the deepest folder on that holds them all."""
    whole = {Path(os.path.abspath(path)): path for path in paths}
    drives = {path.anchor for path in whole}
    root = Path(os.path.commonpath([p.parent for p in whole])) if len(drives) == 1 else None
    if root is None:
        return {path.as_posix(): given for path, given in whole.items()}
    # That folder is the machine, unless it only holds the machines' own folders.
    root = root.parent if any(path.parent == root for path in whole) else root
    return {path.relative_to(root).as_posix(): given for path, given in whole.items()}


def _from_row(
    folder: Path,
    number: int,
    row: dict[str, Any],
    bearings: Mapping[Any, Bearing],
    time_format: str | None,
    defaults: dict[str, Any],
) -> Entry:
    name = str(row.pop("path", "")).replace("\\", "/")
    path, keywords = folder / Path(name).expanduser(), {"name": name} | defaults
    try:
        if not name:
            raise ValueError("it has no path. Every row needs one, in a column named 'path'.")
        keywords |= row_keywords(row, bearings, time_format)
    except ValueError as error:
        return Entry(
            path, keywords | {k: row.get(k) for k in ("machine", "point")}, {}, number, str(error)
        )
    settings = {key: keywords.pop(key) for key in MONITOR_COLUMNS if key in keywords}
    return Entry(path, keywords, settings, number)
