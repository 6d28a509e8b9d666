"""Tables of numbers as loggers and spreadsheets save them."""

from __future__ import annotations

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skfd.io._columns import Column, check_size
from skfd.io._layout import MISSING, TIME_OF_DAY, TIMESTAMP, Layout, find_layout, split_cells
from skfd.recordings import MAX_CHANNELS

_NOTE_ROWS = 30  # cells beside the first rows only are notes, not a channel
_SPOILT = re.compile(r"[-+]?[\d,]*\d[.,]\d+ ?[^\d.,]+2?|(?i:nan)")  # a number, and not a text
_MOST_COLUMNS = 2000
_LARGE, _END, _FEWEST_LINES = 2**22, 2**16, 400  # bytes, those at each end, and their lines
_BLOCK = 2**26  # characters that are unpacked between two checks of the memory
_BYTES_PER_CHARACTER, _BYTES_PER_WORD = 5, 300  # as measured; a word is a cell of text


def _open_zip(path: Path, mode: str) -> Any:
    files = [name for name in zipfile.ZipFile(path).namelist() if not re.search(r"/$|/\.", name)]
    if len(files) != 1:
        raise ValueError(f"it holds {len(files)} files. Unpack it, and read them one by one.")
    return zipfile.Path(path, files[0]).open("rb")


_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def read_text(path: Path, encoding: str, *, whole: bool = True) -> str:
    """Return a file's text or its beginning, with U+FFFD for bytes that the encoding lacks."""
    blocks: list[str] = []
    opened = _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    with io.TextIOWrapper(opened, encoding, errors="replace") as file:
        while (whole or not blocks) and (block := file.read(_BLOCK if whole else 2**13)):
            if "\0" in block:
                raise ValueError(
                    "it is not text in this encoding. Pass encoding='utf-16' for Excel's "
                    '"Unicode text", or export it as CSV.'
                )
            blocks.append(block.replace("\N{MINUS SIGN}", "-").replace("\xa0", " "))
            check_size(n_bytes=_BYTES_PER_CHARACTER * sum(map(len, blocks)))
    return "".join(blocks)


def read_large_table(
    path: Path, encoding: str, sep: str | None, decimal: str | None, skiprows: int
) -> list[Column] | None:
    """Read a large, regular file straight from the disk, or return None for any other.

    Only then does pandas use every core, which is several times as fast.
    """
    size = path.stat().st_size
    if size < _LARGE or path.suffix.lower() in _OPENERS or not encoding.startswith("utf-8"):
        return None
    with path.open("rb") as file:
        head, _, tail = file.read(_END), file.seek(-_END, 2), file.read()
    whole_lines = head.rpartition(b"\n")[0] + b"\n" + tail.partition(b"\n")[2]
    ends = whole_lines.decode(encoding, "replace").replace("\r\n", "\n")
    if re.search('["\0\r\ufffd]', ends) or ends.count("\n") < skiprows + _FEWEST_LINES:
        return None
    layout = find_layout(ends, sep, decimal, skiprows)
    if ends[layout.stop :].strip():  # totals under the table
        return None
    table = _parse(path, layout, ends.count("\n") * size // len(ends))
    is_regular = all(table[i].dtype.kind in "fiu" and not table[i].hasnans for i in layout.numbers)
    return _columns(table, layout) if is_regular else None


def read_table(text: str, sep: str | None, decimal: str | None, skiprows: int) -> list[Column]:
    """Read the table under whatever title, header and units rows the text has."""
    layout = find_layout(text, sep, decimal, skiprows)
    body = text[layout.start : layout.stop]
    n_rows = body.count("\n") + 1
    if layout.width > MAX_CHANNELS >= n_rows:  # one line per channel
        check_size(n_bytes=_BYTES_PER_WORD * n_rows * layout.width)
        rows = [split_cells(line, layout.sep) for line in body.split("\n") if line.strip()]
        turned = io.StringIO()
        csv.writer(turned, "excel-tab", lineterminator="\n").writerows(zip_longest(*rows))
        return read_table(turned.getvalue(), "\t", layout.decimal, 0)
    # The empty lines keep the line numbers in pandas' errors true.
    table = _parse(io.BytesIO(b"\n" * layout.line + body.encode()), layout, n_rows)
    if layout.width > 1 or '\n""' not in body:  # which is how a single column shows a gap
        table = table.dropna(how="all")
    return _columns(table, layout)


def _parse(source: Path | io.BytesIO, layout: Layout, n_rows: int) -> pd.DataFrame:
    if layout.width > _MOST_COLUMNS:
        raise ValueError(f"it has {layout.width:,} columns. Save one recording to a file.")
    n_words = n_rows * (layout.width - len(layout.numbers))
    check_size(n_rows * layout.width, _BYTES_PER_WORD * n_words)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            source, sep=r"\s+" if layout.sep == " " else layout.sep,
            decimal=layout.decimal if layout.decimal != layout.sep else ".",
            header=None, names=range(layout.width), skiprows=layout.line, skipinitialspace=True,
            skip_blank_lines=False, keep_default_na=False, na_values=[""],
            low_memory=isinstance(source, Path),
        )  # fmt: skip


def _columns(table: pd.DataFrame, layout: Layout) -> list[Column]:
    columns = (_column(table[place], place, layout) for place in table)
    return [column for column in columns if column is not None]


def _column(cells: pd.Series, place: int, layout: Layout) -> Column | None:
    """Turn cells into numbers, or return None for a column of text."""
    name, unit = (row[place] if place < len(row) else "" for row in (layout.names, layout.units))
    middle = cells.iloc[len(cells) // 2]
    values = cells.to_numpy() if cells.dtype.kind in "fiu" else None
    if values is None:
        text = cells.astype("str").str.strip().str.replace("\N{MINUS SIGN}", "-")
        if TIMESTAMP.fullmatch(str(middle).strip()):
            values, name, unit = _seconds(text), "time", "s"
        else:
            if layout.decimal == ",":  # a point beside them marks thousands, and is refused
                text = text.str.replace(".", "?").str.replace(",", ".")
            values = pd.to_numeric(text, errors="coerce").to_numpy(float)
    column, bad = Column(values, name, unit), ~np.isfinite(values)
    if bad.all() and not (isinstance(middle, str) and _SPOILT.fullmatch(middle)):
        return None
    if bad.any():
        cell = cells.iloc[bad.argmax()]
        is_missing = pd.isna(cell) or MISSING.fullmatch(str(cell))
        found = "a missing value" if is_missing else f"'{cell}', which is not a plain number,"
        column.is_note = not bad.all() and bool(bad[min(_NOTE_ROWS, len(bad) // 2) :].all())
        column.problem = (
            f"line {layout.line + cells.index[bad.argmax()] + 1} has {found} in the column "
            f"{column.title}. Mend or cut the file there (numbers take no units or thousands "
            "separators), pass skiprows= if the table starts below it, or choose another channel=."
        )
    return column


def _seconds(timestamps: pd.Series) -> Any:
    """Return seconds from the time of day alone, so that the date's form does not matter."""
    parts = pc.extract_regex(pc.replace_substring(pa.array(timestamps), ",", "."), TIME_OF_DAY)
    hours, minutes, seconds = (
        pc.utf8_lpad(pc.struct_field(parts, i), 1, "0").cast("float64").to_numpy(False)
        for i in range(3)
    )
    return np.unwrap(3600 * hours + 60 * minutes + seconds, period=12 * 3600)  # past 12:59:59
