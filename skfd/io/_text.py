"""Tables of numbers as loggers and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from skfd.io._columns import Column, Contents, array_columns
from skfd.recordings import MAX_CHANNELS

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_TIME_OF_DAY = r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)"
_TIMESTAMP = re.compile(rf"([\d./-]+[ T])?{_TIME_OF_DAY}( ?[AP]M| ?Z| ?[-+][\d:]+)?")
_MISSING = re.compile(r"|[-+]?(nan|inf)|n/?a|null|none|#.*|-+|\?", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"-+|#(?!N/A).*")  # above a table: a rule, no unit, or a comment
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_ZERO_PADDED = re.compile(r"-0|0\d+([eE].*)?")  # no program writes a whole number like this
_SUMMARY_ROWS = 30  # cells beside the first rows only are notes, not a channel
_MAX_TITLE_LINES = 1000


def read_lines(path: Path, encoding: str) -> list[str]:
    """Return a text file's lines, with U+FFFD for bytes that the encoding lacks."""
    text = path.read_text(encoding=encoding, errors="replace")
    if "\0" in text:
        raise ValueError(
            "it is not text in this encoding. Pass encoding='utf-16' for Excel's \"Unicode "
            'text", and save a spreadsheet as CSV.'
        )
    return text.replace("\N{MINUS SIGN}", "-").replace("\xa0", " ").split("\n")


def split_cells(line: str, sep: str) -> list[str]:
    """Return a line's cells without surrounding spaces or trailing empty cells."""
    line = " ".join(line.split()) if sep == " " else line
    cells = [
        cell.strip() for cell in next(csv.reader([line], delimiter=sep, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _TIMESTAMP.fullmatch(cell))


def read_table(
    path: Path, sep: str | None, decimal: str | None, skiprows: int, encoding: str
) -> Contents:
    """Read the table under whatever title, header and units rows the file has."""
    everything = read_lines(path, encoding)
    numbers = [i for i in range(skiprows, len(everything)) if everything[i].strip(" \t,;|")]
    lines = [everything[i] for i in numbers]
    # Titles are at the top and totals at the bottom, so the middle shows the table's form.
    body = lines[len(lines) // 2 : len(lines) * 9 // 10 + 1]
    body = body[:: max(1, len(body) // 200)]
    sep = sep or _find_separator(body, lines[:_MAX_TITLE_LINES], decimal)
    sample = [split_cells(line, sep) for line in body]
    votes = Counter(i for cells in sample for i, cell in enumerate(cells) if _is_value(cell))
    places = sorted(i for i, count in votes.items() if count > len(sample) / 2)
    if not places:
        raise ValueError(
            "it holds no table of numbers. Check the file, remove units and thousands separators "
            "from its cells, or pass sep= and decimal=."
        )
    decimal = decimal or _find_decimal(sample, places)

    first, labels = _find_start(lines, sep, places)
    end = len(lines)
    while end > first + 1 and _is_note(split_cells(lines[end - 1], sep), places):
        end -= 1
    table = _parse(lines[first:end], sep, decimal, max(map(len, [*labels, *sample])))
    columns = []
    for place in table:
        names = tuple(row[place] for row in labels if place < len(row) and row[place])
        if column := _column(table[place], names, decimal, numbers[first:end], place in places):
            columns.append(column)
    if len(columns) > MAX_CHANNELS >= len(table) and not any(c.problem for c in columns):
        columns = array_columns(np.array([column.values for column in columns]))  # one per line
    return Contents(columns)


def _find_separator(body: list[str], top: list[str], decimal: str | None) -> str:
    def most(test: str) -> bool:
        return sum(bool(re.search(test, line.strip())) for line in body) > len(body) / 2

    for sep in ";\t|":
        if most(re.escape(sep)):
            return sep
    if most(r"^[^ ,]+(,\S+)? +[^ ,]") and not most(r"^\S+ \d+:\d\d:[^ ,]+ ?\w* ?,"):
        return " " if not most(r", | ,") else ","
    if (decimal == "," and not most('"')) or not most(","):
        return ";"  # a single column
    cells = [split_cells(line, ",") for line in body]
    whole = all(re.fullmatch(r"[-+]?\d+([eE][-+]?\d+)?", cell) for row in cells for cell in row)
    if not whole or decimal == ".":
        return ","

    # Whole numbers between commas: columns, or the two halves of a decimal number?
    padded = any(_ZERO_PADDED.fullmatch(cell) for row in cells for cell in row)
    width = max(map(len, cells))
    if width == 2 and padded:
        return ";"
    header = [split_cells(line, ",") for line in top if re.search("[a-df-z]", line, re.IGNORECASE)]
    signed = any(cell.startswith("-") for row in cells for cell in row[1::2])
    if not padded and (
        signed or width % 2 or width > MAX_CHANNELS or (header and len(header[-1]) == width)
    ):
        return ","
    if header and len(header[-1]) == 1 and width == 2:
        return ";"
    raise ValueError(
        f"in a line like {body[0]!r}, a comma may part columns or decimals. Pass decimal='.' for "
        "columns or decimal=',' for a single column, or export it with semicolons."
    )


def _find_decimal(sample: list[list[str]], places: list[int]) -> str:
    cells = [row[i] for row in sample for i in places if i < len(row) and _NUMBER.fullmatch(row[i])]
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and all(_THOUSANDS.fullmatch(cell) for cell in with_comma):
        raise ValueError(
            f"in {with_comma[0]!r}, the comma may mark thousands or decimals. Pass decimal=',', "
            "or export it without thousands separators."
        )
    return "," if with_comma else "."


def _is_note(cells: list[str], places: list[int]) -> bool:
    """Tell whether a line starts with words where the table has numbers."""
    lead = next((cell for cell in cells[places[0] :] or cells if cell), "")
    if lead.startswith("# "):
        return True
    # Beside other numbers, a number with a word on it is a spoilt cell.
    is_spoilt = re.search(r"\d", lead) and sum(map(_is_value, cells)) >= max(len(places) - 1, 1)
    starts_as_number = re.match(r"[-+]?[.,]?\d+(?!\w* [^\W\d])", lead)
    return not (_MISSING.fullmatch(lead) or starts_as_number or is_spoilt)


def _is_damaged(row: list[str], places: list[int]) -> bool:
    """Tell a row of data with a hole in it, which must be reported, from a title."""
    cells = [row[i] if i < len(row) else "" for i in places]
    if any(map(_is_value, cells)):
        return not _is_note(row, places)
    return all(_MISSING.fullmatch(cell) and not _PLACEHOLDER.fullmatch(cell) for cell in cells)


def _header_cells(row: list[str], sep: str, places: list[int], width: int) -> list[str] | None:
    """Return a row's cells if they can be the columns' names or units."""
    row = [row[0].lstrip("#% "), *row[1:]] if row else row
    if sep == " " and len(row) > width:  # "# time (s) x (g)" names two columns
        row = re.findall(r"\S+(?: [(\[]\S+)?", " ".join(row))
    fits = len(row) == width if sep == " " else len(row) > places[-1]
    filled = sum(map(bool, row)) >= len(places) - 1
    return row if fits and filled and not any(map(_is_value, row)) else None


def _find_start(lines: list[str], sep: str, places: list[int]) -> tuple[int, list[list[str]]]:
    """Return the first line of data, and the header rows above it."""
    rows = []
    for line in lines[:_MAX_TITLE_LINES]:
        cells = split_cells(line, sep)
        if len(cells) > places[-1] and all(_is_value(cells[i]) for i in places):
            break
        rows.append(cells)
    else:
        raise ValueError(f"its first {len(rows)} lines hold no full row. Pass skiprows=.")
    # pandas names columns 0, 1, 2, with nothing above its index.
    counted = [str(i) for i in range(len(cells))]
    if not rows and len(cells) > 1 and cells == counted:
        if len(cells) == 2:
            raise ValueError("its first line, 0 and 1, may be a header. If so, pass skiprows=1.")
        return 1, [cells]
    if rows and rows[-1] == ["", *counted[:-1]]:
        return len(rows), [rows[-1]]

    def header(row: list[str]) -> list[str] | None:
        return _header_cells(row, sep, places, len(cells))

    while rows and _is_damaged(rows[-1], places):
        rows.pop()
    if len(rows) > 1 and header(rows[-2]) and any(map(_is_value, rows[-1][places[0] + 1 :])):
        rows.pop()  # numbers under a header are data, whatever their first cell holds
    labels = [names for names in map(header, rows[-3:]) if names]
    return len(rows), labels


def _parse(lines: list[str], sep: str, decimal: str, width: int) -> pd.DataFrame:
    if sep != " ":
        width = max(width, max(line.count(sep) for line in lines) + 1)
    else:
        width = max(width, *(len(line.split()) for line in lines[:_SUMMARY_ROWS]))
    return pd.read_csv(
        io.StringIO("\n".join(lines)),
        sep=r"\s+" if sep == " " else sep,
        decimal=decimal if decimal != sep else ".",
        header=None,
        names=range(width),
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )


def _column(
    cells: pd.Series, names: tuple[str, ...], decimal: str, line_numbers: list[int], is_full: bool
) -> Column | None:
    """Turn cells into numbers, or return None for a column of text or notes."""
    values, is_timestamp = cells, False
    if cells.dtype.kind not in "fiu":
        text = cells.astype("str").str.strip()
        is_timestamp = is_full and bool(_TIMESTAMP.fullmatch(str(text.iloc[len(text) // 2])))
        if is_timestamp:
            values = _seconds(text)
        else:
            if decimal == ",":  # a point beside decimal commas marks thousands, and is refused
                text = text.str.replace(".", "?").str.replace(",", ".")
            values = pd.to_numeric(text, errors="coerce")
    bad = ~np.isfinite(values.to_numpy(float))
    if not is_full and bad[min(_SUMMARY_ROWS, len(bad) // 2) :].all():
        return None
    column = Column(values.to_numpy(), names, is_timestamp=is_timestamp)
    if bad.any():
        cell = cells.iloc[bad.argmax()]
        found = "a missing value" if pd.isna(cell) else f"'{cell}', which is not a plain number,"
        column.problem = (
            f"line {line_numbers[bad.argmax()] + 1} has {found} in the column {column.title}. "
            "Mend or cut the file there (numbers take no units or thousands separators), or "
            "choose another channel=."
        )
    return column


def _seconds(timestamps: pd.Series) -> pd.Series:
    """Return seconds from the time of day alone, so that the date's form does not matter."""
    parts = timestamps.str.extract(_TIME_OF_DAY).replace(",", ".", regex=True).astype(float)
    seconds = (parts[0] * 3600 + parts[1] * 60 + parts[2]).to_numpy()
    return pd.Series(np.unwrap(seconds, period=12 * 3600))  # across noon and midnight
