"""Many files, described by a table."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from skfd.io._reader import read_recording
from skfd.io._text import read_lines, split_cells
from skfd.recordings import ORDER_FIELDS, Bearing, Recording

_COLUMNS = (
    "path",
    "rpm",
    "fs",
    "bearing",
    "label",
    "machine",
    "time",
    "name",
    "channel",
    *ORDER_FIELDS,
)
_SYNONYMS = {"file": "path", "filename": "path", "date": "time", "timestamp": "time"}


def read_recordings(
    manifest: str | os.PathLike[str] | pd.DataFrame,
    *,
    bearings: Mapping[Any, Bearing] | None = None,
    time_format: str | None = None,
    **defaults: Any,
) -> list[Recording]:
    """Read every file that a manifest lists.

    Parameters
    ----------
    manifest : path of a CSV file, or DataFrame
        One row per file. ``path`` is required, and is relative to the manifest's folder.
        The other columns are ``rpm``, ``fs``, ``bearing``, ``label``, ``machine``, ``time``,
        ``name`` and ``channel``; any more are ignored. A bearing is a :class:`Bearing`, a key
        of ``bearings``, or its orders as text (``3.585 5.415``). Columns ``bpfo``,
        ``bpfi``, ``bsf`` and ``ftf`` do as well.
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
    """
    if isinstance(manifest, pd.DataFrame):
        folder = Path()
        rows = dict(enumerate(manifest.rename(columns=_column_name).to_dict("records")))
    else:
        folder = Path(manifest).expanduser().parent
        rows = _read_manifest(Path(manifest).expanduser(), defaults.get("encoding", "utf-8-sig"))
    recordings = []
    for number, row in rows.items():
        cells = {k: v for k, v in row.items() if k in _COLUMNS and not _is_empty(v)}
        if not cells:
            continue
        try:
            if "path" not in cells:
                raise ValueError("it has no path. Every row needs one, in a column named 'path'.")
            path = str(cells.pop("path")).replace("\\", "/")
            keywords = defaults | _keywords(cells, bearings or {}, time_format)
            keywords.setdefault("name", path)
            recordings.append(read_recording(folder / Path(path).expanduser(), **keywords))
        except (ValueError, FileNotFoundError) as error:
            raise type(error)(f"Manifest row {number}: {error}") from None
    if not recordings:
        raise ValueError("The manifest lists no files. It needs a column named 'path'.")
    return recordings


def _is_empty(cell: Any) -> bool:
    return pd.isna(cell) is True or (isinstance(cell, str) and cell.upper() in ("", "N/A", "NAN"))


def _column_name(cell: Any) -> str:
    name = re.sub(r"[(\[].*|[\s_]", "", str(cell).casefold())
    return _SYNONYMS.get(name, name)


def _read_manifest(path: Path, encoding: str) -> dict[int, dict[Any, Any]]:
    """Return the rows under the header, by line number."""
    lines = read_lines(path, encoding)
    if any("\N{REPLACEMENT CHARACTER}" in line for line in lines):  # here the text is the data
        raise ValueError(
            f"{path} is not {encoding} text. Save it as UTF-8, or pass encoding='cp1252'."
        )
    for start in range(len(lines)):
        sep = max(",;\t|", key=lines[start].count)
        header = [_column_name(cell) for cell in split_cells(lines[start], sep)]
        if "path" in header:
            break
    else:
        raise ValueError(f"{path} has no column named 'path'. A manifest lists one file per row.")
    if repeated := [name for name in _COLUMNS if header.count(name) > 1]:
        raise ValueError(f"{path} has two columns for {repeated[0]!r}. Keep one.")
    rows: dict[int, dict[Any, Any]] = {}
    reader = csv.reader(
        (f"{line}\n" for line in lines[start + 1 :]), delimiter=sep, skipinitialspace=True
    )
    for raw in reader:
        number, cells = start + 1 + reader.line_num, [cell.strip() for cell in raw]
        if any(cells[len(header) :]):
            raise ValueError(
                f"Manifest row {number} has more cells than the header. Put quotes around a "
                f"cell that holds {sep!r}."
            )
        rows[number] = dict(zip(header, cells, strict=False))
    labelled = [row for row in rows.values() if row.get("label")]
    if all(row["label"].isdecimal() for row in labelled):
        for row in labelled:
            row["label"] = int(row["label"])
    return rows


def _number(cell: Any, column: str) -> float:
    text = str(cell)
    if (
        re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)
        and column in ("rpm", "fs")
        and isinstance(cell, str)
    ):
        raise ValueError(
            f"{column}={text} may have a thousands separator or decimals. Write it without one."
        )
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(
            f"{column}={text!r} is not a number. Leave out units and thousands separators."
        ) from None


def _keywords(
    cells: dict[Any, Any], bearings: Mapping[Any, Bearing], time_format: str | None
) -> dict[str, Any]:
    orders = {name: _number(cells.pop(name), name) for name in ORDER_FIELDS if name in cells}
    if orders and not {"bpfo", "bpfi"} <= set(orders):
        raise ValueError("a bearing needs both bpfo and bpfi.")
    if orders:
        cells["bearing"] = Bearing(**orders)
    if "bearing" in cells:
        cells["bearing"] = _bearing(cells["bearing"], bearings)
    for name in {"rpm", "fs"} & set(cells):
        cells[name] = _number(cells[name], name)
    if re.fullmatch(r"\d+(\.0)?", str(cells.get("channel"))):
        cells["channel"] = int(float(cells["channel"]))
    if isinstance(time := cells.get("time"), str):
        if time_format:
            cells["time"] = datetime.strptime(time, time_format)
        elif re.fullmatch(r"\d+([.,]\d+)?", time):
            cells["time"] = _number(time, "time")
        elif re.match(r"\d{4}[-/]", time):
            cells["time"] = time.replace("/", "-")
        else:
            raise ValueError(
                f"time={time!r} is not ISO 8601. Write it like 2024-02-01 14:30, or pass "
                "time_format= (such as '%d/%m/%Y %H:%M')."
            )
    return cells


def _bearing(cell: Any, bearings: Mapping[Any, Bearing]) -> Bearing:
    if isinstance(cell, Bearing):
        return cell
    by_name = {str(name).casefold(): bearing for name, bearing in bearings.items()}
    text = str(cell).removesuffix(".0").casefold()
    if text in by_name:
        return by_name[text]
    orders = re.findall(r"\d+\.\d+|\d+(?:,\d+)?", text)
    if 2 <= len(orders) <= 4 and not re.search(r"[a-z-]", text):
        return Bearing(*(_number(order, "bearing") for order in orders))
    raise ValueError(
        f"bearing={cell!r} is unknown. Pass bearings={{{str(cell)!r}: Bearing(...)}}, or write "
        "the outer-race and inner-race orders, like 3.585 5.415."
    )
