"""Running a command."""

from __future__ import annotations

import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import skfd
from skfd.cli._arguments import READING, as_options, make_parser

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
    from skfd.cli._outputs import REPORT, TABLE, check_outputs, write
    from skfd.io import parse_bearing

    stated = {key: value for key in READING if (value := getattr(options, key)) is not None}
    if "bearing" in stated:
        stated["bearing"] = parse_bearing(stated["bearing"], {})
    entries = routes.route_entries(options.files, None, stated.pop("time_format", None), stated)
    outputs = {kind: path for kind, path in [(TABLE, options.csv), (REPORT, options.html)] if path}
    check_outputs(outputs, [*map(Path, options.files), *(entry.path for entry in entries)])
    work = routes.Work(options.cache, options.jobs, not options.quiet)
    limits = options.iso_group, options.mounting, options.velocity_limit
    if options.command == "diagnose":
        route = routes.diagnosed_route(
            entries, options.model and skfd.load(options.model), limits, work
        )
    else:
        settings = options.baseline, limits, options.sensitivity
        route = routes.monitored_route(entries, *settings, work)

    for column in "reason", "error":
        route.table[column] = route.table[column].map(as_options)
    if options.csv:
        write(TABLE, options.csv, _tables.as_csv(route.table))
    if options.html:
        from skfd.cli._report import report

        write(REPORT, options.html, report(route, options.jobs))
    if not options.quiet:
        where = f"\nThe report is in {options.html.resolve()}" if options.html else ""
        _tables.show(_tables.summary(route) + where, sys.stdout)
    if not route.unread.empty:
        _tables.show(_tables.errors(route), sys.stderr)
    return _NEEDS_WORK * route.needs_work + _INCOMPLETE * (not route.is_complete)
