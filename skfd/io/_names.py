"""What a file's path says of its machine and its time."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath

_ISO_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)"
    r"(?:[T_ .-]?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?)?(?!\d)"
)
_OTHER_DATE = re.compile(r"(?<!\d)\d\d?[-_.]\d\d?[-_.](19|20)\d\d(?!\d)")
_RUNNING_NUMBER = re.compile(r"(^|[-_ .(]|(?<=\D)(?=0\d))\d+\)?$")
_EXTENSIONS = re.compile(r"(\.[A-Za-z]\w{0,6}){1,2}$")
_GAPS = " -_."


def time_and_machine(path: str, time_format: str | None) -> tuple[datetime | None, str]:
    """Return the time in a path, and the machine: the path without that or a running number.

    A file name with neither belongs to its folder's machine.
    """
    path = _EXTENSIONS.sub("", path)
    time, rest = _find_time(path, time_format)
    if time is None:
        file = PurePosixPath(path)
        stem, is_numbered = _RUNNING_NUMBER.subn("", file.name)
        rest = f"{file.parent}/{stem * is_numbered}"
    parts = (part.strip(_GAPS) for part in rest.split("/"))
    return time, "/".join(dict.fromkeys(filter(None, parts)))


def has_ambiguous_date(path: str) -> bool:
    """Tell whether a path holds a date whose day and month could be either way round."""
    return bool(_OTHER_DATE.search(path))


def natural_order(path: object) -> list[tuple[str, int]]:
    """Return a key that puts file 2 before file 10."""
    parts = re.findall(r"(\D*)(\d*)", str(path).casefold())
    return [(text, int(digits or -1)) for text, digits in parts]


def _find_time(path: str, time_format: str | None) -> tuple[datetime | None, str]:
    """Return the last time in a path, and the path without it."""
    fields = {"%Y": r"\d{4}", "%b": "[A-Za-z]{3}", "%B": "[A-Za-z]+", "%p": "[AaPp][Mm]"}
    stated = re.sub("%.", lambda f: fields.get(f[0], r"\d\d?"), re.escape(time_format or ""))
    for pattern in [re.compile(rf"(?<!\d){stated}")] * bool(time_format) + [_ISO_TIME]:
        for match in reversed(list(pattern.finditer(path))):
            with suppress(ValueError):  # digits that only look like a date
                if pattern is _ISO_TIME:
                    digits = "".join(d or "00" for d in match.group(1, 3, 4, 5, 6, 7))
                    time = datetime.strptime(digits, "%Y%m%d%H%M%S")
                else:
                    time = datetime.strptime(match[0], time_format or "")
                return time, path[: match.start()].rstrip(_GAPS) + path[match.end() :]
    return None, path
