"""Parquet files and spreadsheets."""

from __future__ import annotations

import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pyarrow import parquet

from skfd.io._columns import SHORTEST_SIGNAL, Column, check_size, typed_column
from skfd.io._layout import NoTableError
from skfd.io._text import read_table

_BYTES_PER_XML_BYTE = 8  # of a workbook, as measured


def read_parquet(path: Path) -> list[Column]:
    """Read the numeric columns and the times, also from the index."""
    shape = parquet.read_metadata(path)
    check_size(shape.num_rows * shape.num_columns)
    table = pd.read_parquet(path)
    series = [column for _, column in table.items()]
    if not isinstance(table.index, pd.RangeIndex):
        series.insert(0, table.index)
    columns = (typed_column(s, s.name if isinstance(s.name, str) else "") for s in series)
    return [column for column in columns if column is not None]


def sheet_texts(path: Path, n_rows: int | None = None) -> dict[str, str]:
    """Return each sheet of a workbook as text parted by tabs."""
    with zipfile.ZipFile(path) as archive:
        check_size(n_bytes=_BYTES_PER_XML_BYTE * sum(part.file_size for part in archive.infolist()))
    sheets = pd.read_excel(path, None, header=None, dtype=object, nrows=n_rows, na_filter=False)
    return {
        name: sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
        for name, sheet in sheets.items()
    }


def read_sheets(sheets: dict[str, str], decimal: str | None, skiprows: int) -> list[Column]:
    """Read a workbook's tables. Each sheet is a group, and a short one holds settings."""
    long = {name: text for name, text in sheets.items() if text.count("\n") > SHORTEST_SIGNAL}
    tables = {}
    for name, text in long.items():
        with suppress(NoTableError):
            tables[name] = read_table(text, "\t", decimal, skiprows)
    if len(tables) < 2:
        return next(iter(tables.values()), []) or read_table(
            max(sheets.values(), key=len), "\t", decimal, skiprows
        )
    return [replace(column, group=name) for name, table in tables.items() for column in table]
