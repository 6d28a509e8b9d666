"""Running a command."""

from __future__ import annotations

import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import skfd
from skfd.cli._arguments import READING, as_options, make_parser
from skfd.utils import write_whole

# The exit status is their sum. 2 is also what argparse gives for a wrong option.
_NEEDS_WORK, _INCOMPLETE = 1, 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run ``skfd`` with these arguments, or the process's own, and return the exit status."""
    options = make_parser().parse_args(arguments)
    try:
        return _run(options)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, OSError, MemoryError) as error:
        print(f"skfd: {as_options(str(error))}", file=sys.stderr)
    except Exception:  # Python's own status would be 1, which means an alert
        traceback.print_exc()
    return _INCOMPLETE


def _run(options: Namespace) -> int:
    # These take a second to import, which --help should not wait for.
    from skfd import routes
    from skfd.cli import _tables
    from skfd.io import parse_bearing

    stated = {key: value for key in READING if (value := getattr(options, key)) is not None}
    if "bearing" in stated:
        stated["bearing"] = parse_bearing(stated["bearing"], {})
    entries = routes.route_entries(options.files, None, stated.pop("time_format", None), stated)
    _check_outputs(options, [*map(Path, options.files), *(entry.path for entry in entries)])
    how: dict[str, Any] = {
        "cache": options.cache, "n_jobs": options.jobs, "progress": not options.quiet,
    }  # fmt: skip
    if options.command == "diagnose":
        route = routes.diagnosed_route(entries, options.model and skfd.load(options.model), **how)
    else:
        settings = options.baseline, options.iso_group, options.mounting
        route = routes.monitored_route(entries, *settings, **how)

    for column in "reason", "error":
        route.table[column] = route.table[column].map(as_options)
    if options.csv:
        _write(options.csv, _tables.as_csv(route.table), "utf-8-sig")  # Excel needs the mark
    if options.html:
        from skfd.cli._report import report

        _write(options.html, report(route, options.jobs), "utf-8")
    if not options.quiet:
        where = f"\nThe report is in {options.html.resolve()}" if options.html else ""
        _tables.show(_tables.summary(route) + where, sys.stdout)
    if not route.unread.empty:
        _tables.show(_tables.errors(route), sys.stderr)
    return _NEEDS_WORK * route.needs_work + _INCOMPLETE * (not route.is_complete)


def _check_outputs(options: Namespace, inputs: list[Path]) -> None:
    """Refuse before the work, and never write over a recording or a manifest."""
    taken = {path.resolve() for path in [*inputs, *filter(None, [vars(options).get("model")])]}
    for path in filter(None, [options.csv, options.html]):
        if path.resolve() in taken:
            raise ValueError(f"{path} is an input or the other output. Choose another name.")
        if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
            raise OSError(f"{path} cannot be written. Name a file in a writable folder.")
        taken.add(path.resolve())
    if options.csv and options.csv.is_file():
        with options.csv.open(encoding="utf-8-sig", errors="replace") as earlier:
            header = earlier.readline(1000)
        if header and not ("status" in header and "error" in header):
            raise ValueError(f"{options.csv} is not an earlier result. Choose another name.")


def _write(path: Path, text: str, encoding: str) -> None:
    data = text.encode(encoding, "replace")
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(data)
    else:
        write_whole(path.resolve(), data, "the results")
