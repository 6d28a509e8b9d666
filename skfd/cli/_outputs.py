"""Writing the command's results, without ever losing another file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skfd.utils import write_whole

_INSPECTED_BYTES = 4096  # at each end of a file, which hold a table's header and a report's footer


class Output(NamedTuple):
    """One kind of result, and how a file of that kind is recognised."""

    option: str
    encoding: str
    signature: re.Pattern[bytes]  # matches the file's first bytes followed by its last


# Excel needs the byte order mark. It drops the quotes when it saves, so a table that someone has
# worked on no longer counts as a result.
TABLE = Output(
    "--csv", "utf-8-sig", re.compile(rb'\xef\xbb\xbf"name","machine",[\w",]*"error","path"[,\n]')
)
REPORT = Output(
    "--html", "utf-8", re.compile(rb'<!doctype html>.*<p class="note">Written by skfd ', re.DOTALL)
)


def check_outputs(outputs: dict[Output, Path], inputs: Iterable[Path]) -> None:
    """Raise unless each output is a new file, an empty one, or an earlier result of its kind."""
    taken = {path.resolve() for path in inputs}
    for output, path in outputs.items():
        if path.resolve() in taken:
            raise ValueError(f"{path} is an input or the other output. Choose another name.")
        if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
            raise OSError(f"{path} cannot be written. Name a file in a writable folder.")
        if path.is_file() and (ends := _ends(path)) and not output.signature.match(ends):
            raise ValueError(
                f"{path} is not an earlier result of {output.option}, so it is left as it is. "
                f"Put the result's own name after {output.option}."
            )
        taken.add(path.resolve())


def write(output: Output, path: Path, text: str) -> None:
    """Write a result whole or not at all."""
    data = text.encode(output.encoding, "replace")
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(data)
    else:
        write_whole(path.resolve(), data, "the results")


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        first = file.read(_INSPECTED_BYTES)
        file.seek(max(len(first), path.stat().st_size - _INSPECTED_BYTES))
        return first + file.read()
