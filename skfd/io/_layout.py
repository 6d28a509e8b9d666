"""Where a text's table lies, how its cells are parted, and which row names them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skfd.io._roles import is_unit
from skfd.recordings import MAX_CHANNELS

TIME_OF_DAY = r"(?:(?P<h>\d{1,2}):)?(?P<m>\d\d):(?P<s>\d\d(?:[.,]\d+)?)"
# Without hours it needs a fraction, as in Excel's 15:30.2, or it would be a title's time of day.
TIMESTAMP = re.compile(
    rf"([\d./-]+[ T]|\d+ days? )?(?=\d+:\d+[:.,]){TIME_OF_DAY}( ?[AP]M| ?Z| ?[-+][\d:]+)?"
)
_NUMBER = re.compile(r"[-+]?(\d+(?:[.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
MISSING = re.compile(r"[-+]?(nan|inf)|n/?a|null|none|#[A-Z/0]+[!?]?|\?|\"\"", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_ZERO_PADDED = re.compile(r"-0|0\d+([eE].*)?")  # no program writes a whole number like this
_MARGIN = 1000  # lines at either end in which titles and totals may stand
_SAMPLED, _SAMPLED_CHARACTERS = 100, 10**5  # enough lines to show the table's form


class NoTableError(ValueError):
    """A text holds no table of numbers."""


class Layout(NamedTuple):
    """How to parse ``text[start:stop]``, above which lie ``line`` lines."""

    start: int
    stop: int
    line: int
    sep: str
    decimal: str
    width: int
    numbers: list[int]  # the columns that hold plain numbers
    names: list[str]
    units: list[str]


def split_cells(line: str, sep: str) -> list[str]:
    """Return a line's cells without surrounding spaces or trailing empty cells."""
    line = " ".join(line.split()) if sep == " " else line
    cells = [
        cell.strip() for cell in next(csv.reader([line], delimiter=sep, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_value(cell: str) -> bool:
    """Tell whether a cell is a number or a time."""
    return bool(_NUMBER.fullmatch(cell) or TIMESTAMP.fullmatch(cell))


def find_layout(text: str, sep: str | None, decimal: str | None, skiprows: int) -> Layout:
    """Find the table from the text's first and last lines, without parsing the rest."""
    head = text.split("\n", skiprows + 3 * _MARGIN)[: skiprows + 3 * _MARGIN]
    filled = [i for i in range(skiprows, len(head)) if head[i].strip(" \t,;|")]
    top = [head[i] for i in filled]
    # Titles are at the top and totals at the bottom, so the middle shows the table's form.
    body = top[len(top) // 2 : len(top) * 9 // 10 + 1]
    body = body[:: max(1, len(body) // _SAMPLED, sum(map(len, body)) // _SAMPLED_CHARACTERS)]
    sep = sep or _find_separator(body, top[:_MARGIN], decimal)
    sample = [split_cells(line, sep) for line in body]
    votes = Counter(i for cells in sample for i, cell in enumerate(cells) if is_value(cell))
    places = sorted(i for i, count in votes.items() if count > len(sample) / 2)
    if not places:
        raise NoTableError(
            "it holds no table of numbers. Check the file, remove units and thousands separators "
            "from its cells, or pass sep= and decimal=. A manifest needs a column named 'path'."
        )
    above = _rows_above((split_cells(line, sep) for line in [*top, ""]), sample, places)
    line, stop = filled[len(above)], len(text)
    for _ in range(_MARGIN):
        cut = text.rfind("\n", 0, stop)
        cells = split_cells(text[cut + 1 : stop], sep)
        if cut < 0 or _is_data(cells, places):
            break
        stop = cut
    first = top[len(above) :][:_SAMPLED]
    width = max(len(r.split(None if sep == " " else sep)) for r in [*first, *body])
    names, units = _header(above, places, width if sep == " " else None)
    decimal = decimal or _find_decimal(sample, places)
    start, width = sum(map(len, head[:line])) + line, max(width, len(names))
    numbers = [i for i in places if _NUMBER.fullmatch("".join(sample[0][i : i + 1]))]
    return Layout(start, stop, line, sep, decimal, width, numbers, names, units)


def _find_separator(body: list[str], top: list[str], decimal: str | None) -> str:
    def most(test: str) -> bool:
        return sum(bool(re.search(test, line.strip())) for line in body) > len(body) / 2

    for sep in ";\t|":
        if most(re.escape(sep)):
            return sep
    shares = [
        np.mean([is_value(c) for r in body for c in split_cells(r[:1000], s)] or 0) for s in " ,"
    ]
    if shares[0] > shares[1]:
        return " "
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


def _is_data(row: list[str], places: list[int]) -> bool:
    """Tell a row of the table from a title or a total. A damaged one must be reported."""
    cells = [row[i] for i in places if i < len(row) and row[i]]
    if not cells:
        return row == ['""']
    # A title may start with a date or a count, and a sample may have a unit stuck to it.
    starts_as_number = re.fullmatch(r"[-+]?[.,]?\d[\d,]*(\.\d*)? ?[^\s.]{0,4}", cells[0])
    is_spoilt = re.search(r"\d\.\d", cells[0]) and 0 < sum(map(is_value, cells)) == len(places) - 1
    return bool(is_value(cells[0]) or MISSING.fullmatch(cells[0]) or starts_as_number or is_spoilt)


def _rows_above(
    rows: Iterable[list[str]], sample: list[list[str]], places: list[int]
) -> list[list[str]]:
    """Return the titles, settings and header rows."""
    # Where each row starts with the same word, a lone row with another is a setting.
    tags = {row[0] for row in sample if row} if places[0] and len(sample) > 1 else set()
    above: list[list[str]] = []
    for row, following in pairwise(rows):
        is_full = len(row) > places[-1] and all(is_value(row[i]) for i in places)
        if is_full and (len(tags) != 1 or row[0] in (*tags, *following[:1])):
            break
        above.append(row)
    else:
        raise ValueError("its first lines hold no full row of numbers. Pass skiprows=.")
    counted = [str(i) for i in range(len(row))]  # pandas names its columns 0, 1, 2
    if not above and row == counted == ["0", "1"]:
        raise ValueError("its first line, 0 and 1, may be a header. If so, pass skiprows=1.")
    if (not above and len(row) > 2 and row == counted) or above[-1:] == [["", *counted[:-1]]]:
        return [*above[:-1], []]
    while above and len(tags) != 1 and _is_data(above[-1], places):
        above.pop()
    last = above[-1] if len(above) > 1 and _fits(above[-2], places) else []
    if len(last) == len(row) and any(map(is_value, last[1:])):
        above.pop()  # numbers under a header are data, whatever their first cell holds
    return above


def _fits(row: list[str], places: list[int]) -> bool:
    """Tell whether a row could name the columns. pandas gives its index no name."""
    cells = [row[i] for i in places if i < len(row) and row[i]]
    return len(row) > places[-1] and len(cells) >= len(places) - 1 and not any(map(is_value, cells))


def _header(rows: list[list[str]], places: list[int], width: int | None) -> list[list[str]]:
    """Return the names and the units: the row just above the table, or the two."""
    rows = [[r[0].lstrip("#% "), *r[1:]] for r in rows if re.search(r"[^-= ]", "".join(r))][-2:]
    if width:  # parted by spaces, where "time (s) x (g)" names two columns
        rows = [re.findall(r"\S+(?: [(\[]\S+)?", " ".join(r)) if r[width:] else r for r in rows]
        rows = [row if len(row) == width else [] for row in rows]
    before, last = [[], [], *rows][-2:]
    cells = [last[i] for i in places if i < len(last) and last[i]]
    n_units = sum(is_unit(cell) or cell[0] in "([" for cell in cells)
    has_name = any(re.fullmatch(r"t|time|[xyz]", cell, re.IGNORECASE) for cell in cells)
    if _fits(before, places) and 2 * n_units >= len(cells) > 0 and not has_name:
        return [before, last]
    return [last if _fits(last, places) else [], []]
