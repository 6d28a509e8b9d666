"""What a column holds, by its unit, its name and its form. docs/own-data.md lists the rules."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from skfd.io._columns import Column
from skfd.recordings import parse_unit
from skfd.signal import is_pulse_train

Role = Literal["vibration", "clock", "index", "speed", "tachometer", "other"]

_TIME_UNITS = {
    "s": (1.0, "s|secs?|seconds?"),
    "ms": (1e-3, r"ms|msec|millis\w*"),
    "us": (1e-6, "[uμ\ufffd]s(ec)?|micros\\w*"),  # a µ from an 8-bit encoding is read as U+FFFD
    "ns": (1e-9, r"ns|nsec|nanos\w*"),
    "min": (60.0, "mins?|minutes?"),
    "h": (3600.0, "h|hrs?|hours?"),
}
SECONDS = {unit: seconds for unit, (seconds, _) in _TIME_UNITS.items()}
RPM = dict.fromkeys(["", "rpm", "1/min", "r/min", "rev/min", "u/min", "cpm"], 1.0)
RPM |= {"hz": 60.0, "rps": 60.0, "rev/s": 60.0, "rad/s": 30 / np.pi}
_OTHER_UNITS = r"(deg ?|[°\ufffd])[cf]?|[cfk%]|m?bar|psi|[km]pa|m?a|k?w|n[ .·]?m|k?hz|revs?|rad"

_TIME = r"(date ?)?time( ?stamps?)?|stamp|elapsed|zeit|temps|tiempo|tempo"
_NAMES: dict[Role, str] = {  # any one word of the name will do, and the first role wins
    "vibration": r"acc\w*|vib\w*|velocity|displacement",
    "tachometer": r"tach\w*|key ?phasor|pulses?|encoder|trigger",
    "speed": r"rpm|speed|drehzahl",
    "other": r"temp|temperat\w*|pressure|current|torque|power|flow|humidity|battery|angle|revs?"
    r"|revolutions?|freq\w*|status|state|label|class|flag|marker|load",
}
_INDEX = r"index|idx|[in]|no|nr|row|seq\w*|samples?( n\w*| index)?|(\w+ )?counter|unnamed"
_SENSOR = r"|a? ?[xyz]( axis)?|(ch|chan|channel|ai|sensor|signal)\b.*|n?de|fe|[hva]"

_LONGEST_NAME = 4  # words. Above a single column, more are a title.
_SAMPLED = 20_000  # steps, spread over a column, show its form
_FEWEST_STEPS = 8  # fewer may go one way by chance
_ONE_WAY = 0.9  # of its moves. A vibration falls about as often as it rises.
_HELD = 0.02  # of the rows. A value that changes in fewer is a setting or a slow reading.
_POSIX = 1e9  # seconds since 1970 exceed this from 2001 on


def time_unit_of(text: str) -> str | None:
    """Return the key of ``SECONDS`` that a unit's spelling stands for."""
    spelt = (u for u, (_, form) in _TIME_UNITS.items() if re.fullmatch(form, text.casefold()))
    return next(spelt, None)


def is_unit(text: str) -> bool:
    """Tell whether a bare word is a unit. Letters such as a, h and m are more often names."""
    if len(text) == 1:
        return text in "gsV"
    known = time_unit_of(text) or re.fullmatch("m?v|volts?|rpm|hz", text.casefold())
    return bool(known) or parse_unit(text).derivative is not None


def name_and_unit(column: Column) -> tuple[str, str]:
    """Split a header such as ``x (g)``, ``x [g]``, ``x/g``, ``x_g`` or ``x in g``."""
    name, unit = column.name.strip(), column.unit.strip("()[] ")
    if match := re.fullmatch(r"(.*?)\s*[(\[（](?!\d+\W$)([^(\[（]+)[)\]）]", name):
        name, unit = match[1], unit or match[2].strip()
    elif not unit and not re.search(r" \d+ \S+$", name):  # "after 30 min" is a title
        for gap in re.finditer(r"^|(?i: in |(?<=time))|[\s_/,]+", name):
            if is_unit(name[gap.end() :]) and name[gap.end() :] not in ("V", "NS"):  # directions
                return name[: gap.start()] or name, name[gap.end() :]
    return name, "" if unit == "-" else unit


def role_of(column: Column, is_first: bool) -> Role:
    """Return a column's role. ``is_first`` says whether it leads its table."""
    name, unit = name_and_unit(column)
    words = " ".join(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).casefold()
    values = column.values
    if re.fullmatch(rf"(elapsed |rel\w* )?({_TIME})", words):
        return "clock"
    named = next((role for role, form in _NAMES.items() if _has_word(words, form)), None)
    if parse_unit(unit).derivative is not None:
        named = "vibration"
    elif unit and unit.casefold() in RPM and unit.casefold() != "hz":
        named = "speed"
    elif named is None and re.fullmatch(_OTHER_UNITS, unit.casefold()):
        return "other"
    # An accelerometer on the "high speed shaft" swings about zero, which no speed does.
    if named == "speed" and words not in ("rpm", "speed", "n") and _swings(values):
        named = None
    if named != "vibration" and is_pulse_train(values):
        return "tachometer"
    if named == "speed" and unit.casefold() not in RPM:
        return "other"
    if named not in (None, "vibration"):
        return named
    role = _role_by_form(values, words, named == "vibration", is_first)
    # These also name directions, such as tangential and north-south, so the form must agree.
    return "clock" if role != "vibration" and (name == "t" or time_unit_of(unit)) else role


def _has_word(words: str, form: str) -> bool:
    return bool(re.search(rf"\b({form})\b(?! side| end)", words))  # "load side" is a place


def _role_by_form(values: NDArray[np.number], words: str, is_sensor: bool, is_first: bool) -> Role:
    places = np.arange(min(len(values) - 1, _SAMPLED))
    if len(values) > _SAMPLED:  # not evenly, which could keep step with a tone
        places = np.random.default_rng(0).integers(len(values) - 1, size=_SAMPLED)
    steps = values[places + 1].astype(float) - values[places]
    steps = steps[np.isfinite(steps)]
    if len(steps) < _FEWEST_STEPS:
        return "index" if re.fullmatch(_INDEX, words) else "vibration"
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    climbs = rises > _ONE_WAY * (rises + falls)
    if climbs and _has_word(words, _TIME):
        return "clock"
    if climbs and (np.mean(steps == 1) > _ONE_WAY or re.fullmatch(_INDEX, words)):
        return "index"
    if rises + falls < _HELD * len(steps) and not (climbs and is_first and rises > _FEWEST_STEPS):
        # A dead sensor must be reported, and not left out.
        return "vibration" if is_sensor or re.fullmatch(_SENSOR, words) else "other"
    if climbs and is_first:
        starts_as_time = values[0] <= 1.5 * steps.max() or values[0] > _POSIX
        return "clock" if starts_as_time and not words else "index"
    return "other" if climbs or falls > _ONE_WAY * (rises + falls) else "vibration"


def roles_of(columns: list[Column]) -> dict[Column, Role]:
    """Return every column's role."""
    if len(columns) == 1 and len(columns[0].name.split()) > _LONGEST_NAME:
        columns[0].name = ""
    roles: dict[Column, Role] = {}
    for i, column in enumerate(columns):
        roles[column] = role_of(column, not i or columns[i - 1].group != column.group)
    units = {column: name_and_unit(column)[1] for column in columns}
    if "H" in units.values():  # beside horizontal, A is axial and no current
        roles |= {c: "vibration" for c in columns if units[c] == "A" and _swings(c.values)}
    # Without a header, a clock in several columns is hours and minutes that stand, and then a ramp.
    for column, following in reversed(list(pairwise(columns))):
        if not column.name and roles[following] in ("other", "index") and _stands(column.values):
            roles[column] = "other"
    return roles


def _swings(values: NDArray[np.number]) -> bool:
    return bool(min(np.sum(values < 0), np.sum(values > 0)) > (1 - _ONE_WAY) * len(values))


def _stands(values: NDArray[np.number]) -> bool:
    return bool(np.count_nonzero(np.diff(values)) < _HELD * len(values))
