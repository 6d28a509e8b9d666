"""The commands and their options."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import Any

import skfd

_EXIT = """
exit status:
  0  every machine is sound
  1  a machine needs work
  2  something could not be read or judged
  3  both
"""
_DIAGNOSE = """examples:
  skfd diagnose pump1/ --rpm 1480
  skfd diagnose "data/*.csv" --rpm 1480 --fs 25600 --bearing "3.585 5.415"
  skfd diagnose route.csv --html report.html --csv verdicts.csv
"""
_MONITOR = """examples:
  skfd monitor route.csv --html report.html --csv status.csv
  skfd monitor plant/ --rpm 1480 --baseline 10
  skfd monitor fan/ --time-format %d-%m-%Y --unit g --iso-group 2 --mounting rigid
"""
_FILES = """recordings, folders, patterns, or a manifest: a CSV or Excel file with a column 'path',
and any of rpm, machine, point, time, bearing, fs, channel and unit"""


def _key(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def _time_column(text: str) -> int | str:
    return False if text.casefold() in ("none", "false") else _key(text)


# Keywords of read_recording: the type, the placeholder and the help.
READING: dict[str, tuple[Any, str, str]] = {
    "rpm": (float, "RPM", "the shaft's speed; the nameplate's will do"),
    "bearing": (str, "ORDERS", 'outer and inner race orders, such as "3.585 5.415"'),
    "fs": (float, "HZ", "the sampling rate, if the files do not give it"),
    "unit": (str, "UNIT", "of the samples, such as g or mm/s"),
    "machine": (str, "NAME", "by default a file's path without its date or running number"),
    "channel": (_key, "COLUMN", "a name, or a number from 0; repeat it for several"),
    "pulses_per_rev": (float, "N", "take the speed from a tachometer's column"),
    "speed_column": (_key, "COLUMN", "the column with the speed or the pulses"),
    "time_column": (_time_column, "COLUMN", "the column with the time; False ignores the times"),
    "time_unit": (str, "UNIT", "of that column: s, ms, us, ns, min or h"),
    "time_format": (str, "FORMAT", "of dates in a manifest or a file's name, such as %%d-%%m-%%Y"),
    "sep": (lambda text: text.replace("\\t", "\t"), "CHAR", "a text file's separator"),
    "decimal": (str, "CHAR", "its decimal mark"),
    "skiprows": (int, "N", "lines to ignore at its top"),
    "encoding": (str, "NAME", "its encoding, such as utf-16"),
}


def as_options(message: str) -> str:
    """Rewrite the Python keywords that a message advises as options."""
    keywords = "|".join([*READING, "iso_group", "velocity_limit"])
    message = re.sub(r"[Pp]ass bearings=\{.*?\}, or write", "Write", message)
    message = re.sub(r", or use make_windows\(.*?\) or more", "", message)
    return re.sub(
        rf"(?<!\d: )\b({keywords})=(\S?)",
        lambda m: f"--{m[1].replace('_', '-')}{' ' * (m[2] not in '.,')}{m[2]}",
        message,
    )


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of both commands."""
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "skfd",
        description="Find out which machine needs work, from its vibration recordings.",
        epilog=_DIAGNOSE + _MONITOR.removeprefix("examples:\n") + _EXIT,
        formatter_class=raw,
    )
    parser.add_argument("--version", action="version", version=f"skfd {skfd.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, examples: str) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", epilog=examples + _EXIT,
            usage="%(prog)s FILES [options]", prog=f"skfd {name}", formatter_class=raw,
        )  # fmt: skip
        own.add_argument("files", nargs="+", metavar="FILES", help=_FILES)
        own.add_argument("--html", type=Path, metavar="FILE", help="write a report")
        own.add_argument("--csv", type=Path, metavar="FILE", help="write one row for each file")
        facts = own.add_argument_group("about the files, where a manifest does not say")
        for keyword, (kind, placeholder, text) in READING.items():
            facts.add_argument(
                f"--{keyword.replace('_', '-')}", type=kind, metavar=placeholder, help=text,
                action="append" if keyword == "channel" else "store",
            )  # fmt: skip
        limits = own.add_argument_group("velocity limits; by default ISO 20816-3's most lenient")
        limits.add_argument("--iso-group", type=int, choices=[1, 2], help="1 is above 300 kW")
        limits.add_argument("--mounting", choices=["rigid", "flexible"], help="with --iso-group")
        limits.add_argument(
            "--velocity-limit", type=float, metavar="MM/S", help="for machines that shake by design"
        )
        running = own.add_argument_group("running")
        running.add_argument("--jobs", type=int, metavar="N", help="by default one for each core")
        running.add_argument("--cache", metavar="FOLDER", default=True, help="for earlier results")
        running.add_argument("--no-cache", dest="cache", action="store_false", help="keep none")
        running.add_argument("--quiet", action="store_true", help="print only errors")
        return own

    diagnose = command("diagnose", "find each recording's faults", _DIAGNOSE)
    diagnose.add_argument("--model", type=Path, metavar="FILE", help="a saved BearingDiagnoser")
    monitor = command("monitor", "compare each machine with its own past", _MONITOR)
    monitor.add_argument(
        "--baseline", type=int, metavar="N", help="a machine's first N files; by default a fifth"
    )
    monitor.add_argument(
        "--sensitivity", type=float, default=1.0, metavar="X",
        help="1.5 warns earlier and more often, and 0.7 later; by default 1",
    )  # fmt: skip
    return parser
