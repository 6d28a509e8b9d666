"""How strong a line of the envelope is in real units, for its machine's speed."""

from __future__ import annotations

from skfd.evidence import Evidence
from skfd.findings._finding import Level
from skfd.signal import Line

_G = 9806.65  # mm/s²
# The amplitude in g of a line in the envelope above 1 kHz. Sound bearings' own lines stay under
# 0.015 on small machines and reach about 0.07 on loud ones. Danger lies 20 dB above an alert.
_LIMITS = {Level.DANGER: 1.0, Level.ALERT: 0.1, Level.WATCH: 0.03}
# An impact is as hard as its rolling element is fast. Between these rpm that speed changes little,
# since faster machines have smaller bearings. Outside them the limits follow the shaft's speed.
_USUAL_SPEEDS = (1500, 3600)


def amplitude_in_g(line: Line, evidence: Evidence) -> float | None:
    """Return a line's amplitude, or None if the recording's unit is not known."""
    return None if evidence.unit.derivative is None else line.amplitude * evidence.unit.scale / _G


def level_by_amplitude(line: Line, evidence: Evidence) -> Level | None:
    """Return how urgent a line is by its amplitude alone, or None if that is not known."""
    if (amplitude := amplitude_in_g(line, evidence)) is None:
        return None
    slowest, fastest = _USUAL_SPEEDS
    factor = evidence.rpm / min(max(evidence.rpm, slowest), fastest)
    return next((level for level, g in _LIMITS.items() if amplitude >= factor * g), Level.OK)


def describe(line: Line, evidence: Evidence) -> str:
    """Say where a line is, and how strong."""
    amplitude = amplitude_in_g(line, evidence)
    strength = "" if amplitude is None else f" of {amplitude:.2g} g"
    return f"an envelope line{strength} at {60 * line.hz / evidence.rpm:.2f} times the speed"
