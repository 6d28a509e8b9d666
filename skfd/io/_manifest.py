"""A table that describes many files."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from skfd.io._frames import sheet_texts
from skfd.io._layout import is_value, split_cells
from skfd.io._reader import READERS, WORKBOOKS, as_damage
from skfd.io._text import read_text
from skfd.recordings import MAX_CHANNELS, ORDER_FIELDS, Bearing

Row = dict[str, Any]

MONITOR_COLUMNS = ("baseline", "iso_group", "mounting", "velocity_limit")
_NUMBERS = ("rpm", "fs", "load", "pulses_per_rev", "iso_group", "velocity_limit")
_TEXTS = ("path", "bearing", "label", "machine", "point", "time", "name", "channel", "unit")
_COLUMNS = {n.replace("_", ""): n for n in (*_NUMBERS, *_TEXTS, *ORDER_FIELDS, *MONITOR_COLUMNS)}
_COLUMNS |= {"file": "path", "filename": "path", "date": "time", "timestamp": "time"}
_TITLE_ROWS = 50  # of a workbook, in which a manifest's header is looked for


def is_manifest(path: Path, encoding: str) -> bool:
    """Tell a list of files from a recording, by its beginning."""
    if path.suffix.lower() in READERS:
        return False
    try:
        lines = _text(path, encoding, whole=False).split("\n")
        start, sep, header = _find_header(lines)
        rows = [split_cells(line, sep) for line in lines[start + 1 :]]
    except (ValueError, OSError, MemoryError, csv.Error):
        return False  # reading it as a recording will name the cause
    paths = [cell for row in rows for cell in row[header.index("path") :][:1] if cell]
    if any(os.path.isfile(path.parent / cell) for cell in set(paths) - {path.name}):
        return True
    # A recording may name a file too: in a line above its numbers, or in every row.
    n_numbers = sum(is_value(re.split(r"[,;\t| ]", cell)[0]) for cell in paths)
    is_repeated = len(paths) > MAX_CHANNELS and len(set(paths[:-1])) == 1  # the last may be cut
    return 2 * n_numbers <= len(paths) and not is_repeated


def manifest_rows(manifest: Path | pd.DataFrame, encoding: str) -> dict[int, Row]:
    """Return the filled cells of each row that has any, by the row's number."""
    if isinstance(manifest, pd.DataFrame):
        rows = dict(enumerate(manifest.rename(columns=_column_name).to_dict("records")))
    else:
        rows = _read_manifest(manifest, encoding)
    filled = {
        n: {k: v for k, v in row.items() if k and not _is_empty(v)} for n, row in rows.items()
    }
    return {n: row for n, row in filled.items() if row.keys() & _COLUMNS.values()}


def _is_empty(cell: Any) -> bool:
    return pd.isna(cell) is True or (isinstance(cell, str) and cell.upper() in ("", "N/A", "NAN"))


def _column_name(cell: Any) -> str:
    """Return the keyword that a header stands for, or else the header, which names a fact."""
    text = str(cell).strip()
    return _COLUMNS.get(re.sub(r"[(\[].*|[\s_]", "", text.casefold()), text)


def _text(path: Path, encoding: str, *, whole: bool) -> str:
    with as_damage(path, ValueError, OSError):
        if path.suffix.lower() in WORKBOOKS:
            return next(iter(sheet_texts(path, None if whole else _TITLE_ROWS).values()))
        return read_text(path, encoding, whole=whole)


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the header's line, its separator and its columns."""
    for start, line in enumerate(lines):
        if re.search("path|file", line, re.IGNORECASE):
            sep = max(",;\t|", key=line.count)
            if "path" in (header := [_column_name(cell) for cell in split_cells(line, sep)]):
                return start, sep, header
    raise ValueError("The manifest has no column named 'path'. It lists one file per row.")


def _read_manifest(path: Path, encoding: str) -> dict[int, Row]:
    """Return the rows under the header, by line number."""
    lines = _text(path, encoding, whole=True).split("\n")
    if any("\N{REPLACEMENT CHARACTER}" in line for line in lines):  # here the text is the data
        raise ValueError(
            f"{path} is not {encoding} text. Save it as UTF-8, or pass encoding='cp1252'."
        )
    start, sep, header = _find_header(lines)
    if repeated := [
        name for name in header if name in _COLUMNS.values() and header.count(name) > 1
    ]:
        raise ValueError(f"{path} has two columns for {repeated[0]!r}. Keep one.")
    rows: dict[int, Row] = {}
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


def row_keywords(cells: Row, bearings: Mapping[Any, Bearing], time_format: str | None) -> Row:
    """Turn a row's cells into the values that they stand for."""
    facts = {name: cell for name, cell in cells.items() if name not in _COLUMNS.values()}
    cells = {name: cell for name, cell in cells.items() if name not in facts}
    cells |= {"facts": facts} if facts else {}
    orders = {name: _number(cells.pop(name), name) for name in ORDER_FIELDS if name in cells}
    if orders and not {"bpfo", "bpfi"} <= set(orders):
        raise ValueError("a bearing needs both bpfo and bpfi.")
    if orders:
        cells["bearing"] = Bearing(**orders)
    if "bearing" in cells:
        cells["bearing"] = parse_bearing(cells["bearing"], bearings)
    for name in set(_NUMBERS) & set(cells):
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


def parse_bearing(cell: Any, bearings: Mapping[Any, Bearing]) -> Bearing:
    """Return the bearing that a cell names, or whose orders it lists."""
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
