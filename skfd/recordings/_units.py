"""The units of vibration that skfd understands."""

from __future__ import annotations

import re
from typing import NamedTuple

_G, _INCH = 9806.65, 25.4  # in mm/s² and in mm

# By derivative of the displacement, and in millimetres.
_UNITS: list[dict[str, float]] = [
    {"m": 1000, "mm": 1, "um": 0.001, "micron": 0.001, "mil": _INCH / 1000, "mils": _INCH / 1000},
    {"m/s": 1000, "cm/s": 10, "mm/s": 1, "um/s": 0.001, "in/s": _INCH, "ips": _INCH},
    {"g": _G, "gs": _G, "mg": _G / 1000, "m/s2": 1000, "cm/s2": 10, "mm/s2": 1, "in/s2": _INCH},
]
_QUANTITIES = ("displacement", "velocity", "acceleration")
_SPELLINGS = {
    r"[\s^*'()\[\]]": "",
    "²": "2",
    "[µμ]": "u",
    "sec": "s",
    "/s/s|[·.]?s-2": "/s2",
    "[·.]?s-1": "/s",
}


class Unit(NamedTuple):
    """What a signal measures. Only signals of one quantity can be compared."""

    quantity: str  # or the user's own text, if that is not understood
    derivative: int | None  # of the displacement
    scale: float  # to millimetres and seconds


def parse_unit(text: str) -> Unit:
    """Understand a unit such as ``"m/s^2"``. Any other is left as it is, and never guessed at."""
    plain = text.casefold()
    for pattern, replacement in _SPELLINGS.items():
        plain = re.sub(pattern, replacement, plain)
    for derivative, scales in enumerate(_UNITS):
        if plain in scales:
            return Unit(_QUANTITIES[derivative], derivative, scales[plain])
    return Unit(text, None, 1)
